"""OMP of float64 unit rows over very many unit atoms, whose Gram matrix is held in float32."""

import numpy as np
from scipy.sparse import csr_array

from adl.coding.dictionary import Dictionary
from adl.coding.omp import OMP

_RESOLVED = 1e-4  # a residual's energy, below which float32 cannot tell the best atom
_BATCH_ENTRIES = 2**17


class RoughOMP:
    """Atoms are chosen in single precision and their coefficients refitted in double.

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
