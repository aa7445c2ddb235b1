"""Dense linear algebra on our own threads, with the same bits at any thread count."""

import numpy as np

from adl._core.threads import for_each, interruptible, row_chunks


def matmul(A: np.ndarray, B: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """``A @ B``, threaded over the rows of A."""
    out = np.empty((len(A), B.shape[1]), np.result_type(A, B))
    chunks = row_chunks(len(A), B.size, least_rows=192)
    for_each(lambda rows: np.matmul(A[rows], B, out=out[rows]), chunks, n_jobs)
    return out


def row_norms(A: np.ndarray) -> np.ndarray:
    """Lengths of the rows, in float64, so that float32 rows of any scale are safe."""
    return np.sqrt(np.einsum("ij,ij->i", A, A, dtype=np.float64))


def orthonormalised(A: np.ndarray) -> np.ndarray:
    """Gram-Schmidt on the rows, or on the columns if they are fewer."""
    tall = A.shape[0] > A.shape[1]
    Q, R = interruptible(np.linalg.qr, A if tall else A.T)
    Q *= np.copysign(1, R.diagonal())
    return Q if tall else Q.T


def unit_rows(A: np.ndarray) -> np.ndarray:
    """A copy whose rows have length one, whatever their scale; zero rows stay zero."""
    norms = row_norms(A)
    least = np.finfo(A.dtype).tiny ** 0.4
    extreme = (norms < least) | (norms > 1 / least)
    if extreme.any() and A[extreme].any():
        A = np.ldexp(A, -np.frexp(abs(A).max(axis=1, keepdims=True))[1])  # exact; peaks near 1
        norms = row_norms(A)
    norms[norms == 0] = 1
    return A / norms.astype(A.dtype)[:, None]
