"""Dense linear algebra on our own threads, with the same bits at any thread count."""

import numpy as np

from adl._core import kernels
from adl._core.threads.parallel import for_each, interruptible, row_chunks


def matmul(A: np.ndarray, B: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """``A @ B``, threaded over the rows of A."""
    out = np.empty((len(A), B.shape[1]), np.result_type(A, B))
    chunks = row_chunks(len(A), B.size, least_rows=192)
    for_each(lambda rows: np.matmul(A[rows], B, out=out[rows]), chunks, n_jobs)
    return out


def row_norms(A: np.ndarray) -> np.ndarray:
    """Lengths of float rows, in float64, safe from overflow and underflow."""
    norms = np.empty(len(A))
    kernels.atoms.lengths(np.ascontiguousarray(A), norms)
    return norms


def orthonormalised(A: np.ndarray) -> np.ndarray:
    """Gram-Schmidt on the rows, or on the columns if they are fewer."""
    tall = A.shape[0] > A.shape[1]
    Q, R = interruptible(np.linalg.qr, A if tall else A.T)
    Q *= np.copysign(1, R.diagonal())
    return Q if tall else Q.T


def unit_rows(A: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """The rows at length one, whatever their scale; zero rows stay zero."""
    A, out = np.ascontiguousarray(A), np.empty(A.shape, A.dtype) if out is None else out
    kernels.atoms.to_unit(A, row_norms(A), out)
    return out
