"""The lasso of unit rows over very many unit atoms, without their Gram matrix."""

import numpy as np
from scipy.sparse import csr_array

from adl._core import kernels
from adl._core.threads.parallel import stop_if_asked
from adl.coding.search import warn_unfinished

_GROWTH = 20  # atoms offered to a row in a round, or as many as the codes have if more
_FEW_ROWS = 2  # do not repay a single-precision copy of the atoms


class WorkingSetLasso:
    """Each round, one single-precision GEMM finds the atoms that break the optimality conditions
    of any row, and each such row is solved again over its support and the worst of them."""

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
