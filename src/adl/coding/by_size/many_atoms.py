"""Block encoders of unit rows over very many unit atoms, whose Gram matrix is slow to read."""

import numpy as np
from scipy.sparse import csr_array

from adl._core import kernels
from adl._core.threads.parallel import stop_if_asked
from adl.coding.dictionary import Dictionary
from adl.coding.omp import OMP
from adl.coding.search import warn_unfinished

_GROWTH = 20  # atoms offered to a row in a round, or as many as the codes have if more
_FEW_ROWS = 2  # do not repay a single-precision copy of the atoms
_RESOLVED = 1e-4  # a residual's energy, below which float32 cannot tell the best atom
_BATCH_ENTRIES = 2**17


class WorkingSetLasso:
    """The lasso, without a Gram matrix.

    Each round, one single-precision GEMM finds the atoms that break the optimality conditions
    of any row, and each such row is solved again over its support and the worst of them.
    """

    def __init__(self, atoms: np.ndarray, alpha: float, n_rows: int) -> None:
        self.atoms, self.alpha = atoms, alpha
        self.rough_atoms = atoms if n_rows <= _FEW_ROWS else atoms.astype(np.float32, copy=False)

    def __call__(self, X: np.ndarray) -> csr_array:
        n_atoms, shape = len(self.atoms), (len(X), min(self.atoms.shape))
        values, indices = np.empty(shape, X.dtype), np.empty(shape, np.intc)
        counts, costs = np.zeros(len(X), np.intc), np.full(len(X), np.inf)
        residuals, rows = X.astype(np.float32), np.arange(len(X))
        room = np.empty((len(X), n_atoms), np.float32)
        while len(rows):
            stop_if_asked()
            growth = min(max(_GROWTH, int(counts[rows].mean())), n_atoms)
            scores = np.matmul(residuals[rows], self.rough_atoms.T, out=room[: len(rows)])
            improved, widest = np.empty(len(rows), np.uint8), growth + counts[rows].max()
            state = values, indices, counts, costs, residuals
            unfinished = kernels.working_set.improve(
                X, self.atoms, self.alpha, growth, widest, rows, scores, *state, improved
            )
            warn_unfinished(unfinished, X.dtype)
            rows = rows[improved > 0]
        used = np.arange(shape[1]) < counts[:, None]
        starts = np.append(0, np.cumsum(counts))
        codes = csr_array((values[used], indices[used], starts), shape=(len(X), n_atoms))
        codes.sort_indices()
        return codes


class RoughOMP:
    """OMP of float64 rows: atoms are chosen in single precision, and refitted in double.

    A row that this leaves almost no residual is coded again in double precision.
    """

    def __init__(self, atoms: np.ndarray, limit: int, n_rows: int, n_jobs: int | None) -> None:
        self.exact, self.limit = Dictionary(atoms, np.float64), min(limit, *atoms.shape)
        self.rough = OMP(self.limit).for_blocks(Dictionary(atoms, np.float32), n_rows, n_jobs)

    def __call__(self, X: np.ndarray) -> csr_array:
        rough = self.rough(X.astype(np.float32))
        full = np.flatnonzero(np.diff(rough.indptr) == self.limit)
        indices, values = np.zeros((len(X), self.limit), np.int32), np.zeros((len(X), self.limit))
        indices[full] = rough.indices[rough.indptr[full, None] + np.arange(self.limit)]
        energies, step = np.zeros(len(X)), max(1, _BATCH_ENTRIES // (self.limit * X.shape[1]))
        for start in range(0, len(full), step):
            rows = full[start : start + step]
            chosen = self.exact.atoms[indices[rows]]
            products = chosen @ X[rows, :, None]
            values[rows] = np.linalg.solve(chosen @ chosen.mT, products)[..., 0]
            energies[rows] = 1 - np.vecdot(values[rows], products[..., 0])
        doubtful = np.flatnonzero(energies < _RESOLVED)
        if len(doubtful):
            again = OMP(self.limit).encode(X[doubtful], self.exact, n_jobs=1)
            for row, start, stop in zip(doubtful, again.indptr, again.indptr[1:], strict=False):
                values[row] = 0
                values[row, : stop - start] = again.data[start:stop]
                indices[row, : stop - start] = again.indices[start:stop]
        starts = np.arange(len(X) + 1) * self.limit
        codes = csr_array((values.ravel(), indices.ravel(), starts), shape=rough.shape)
        codes.eliminate_zeros()
        return codes
