# Analysis coding of many rows: one GEMM a block, then one thresholding pass over it.

from adl._core.blas cimport correlate
from adl._core.threshold cimport threshold, threshold_work_size
from adl._core.vector cimport real

cdef enum:
    BLOCK_ROWS = 512  # GEMM copies the atoms once a block, which costs as much as about 20 rows


cdef inline Py_ssize_t analysis_work_size(Py_ssize_t n_rows, Py_ssize_t n_atoms) noexcept nogil:
    return threshold_work_size(n_atoms) + min(n_rows, <Py_ssize_t>BLOCK_ROWS) * n_atoms


cdef inline Py_ssize_t analysis_encode(
    const real* X, Py_ssize_t n_rows, Py_ssize_t n_features, const real* W, Py_ssize_t n_atoms,
    Py_ssize_t k, real alpha,
    real* values, int* indices, int* counts,  # out: packed rows, and the length of each
    real* work,
) noexcept nogil:
    """Return the number of non-zeros, or -1 if a score is not finite."""
    cdef real* scores = work + threshold_work_size(n_atoms)
    cdef Py_ssize_t i, count, total = 0
    for i in range(n_rows):
        if i % BLOCK_ROWS == 0:
            correlate(X + i * n_features, min(n_rows - i, <Py_ssize_t>BLOCK_ROWS), n_features,
                      W, n_atoms, scores, n_atoms)
        count = threshold(scores + i % BLOCK_ROWS * n_atoms, n_atoms, k, alpha,
                          values + total, indices + total, work)
        if count < 0:
            return -1
        counts[i] = count
        total += count
    return total
