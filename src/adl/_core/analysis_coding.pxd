# Analysis coding of many rows: one GEMM a block, then one thresholding pass over it.

from adl._core.blas cimport correlate
from adl._core.threshold cimport threshold, threshold_work_size
from adl._core.vector cimport real

cdef enum:
    BLOCK_ROWS = 512  # GEMM copies the atoms once a block, which costs as much as about 20 rows


cdef inline Py_ssize_t analysis_work_size(Py_ssize_t n_rows, Py_ssize_t n_atoms) noexcept nogil:
    return threshold_work_size(n_atoms) + min(n_rows, <Py_ssize_t>BLOCK_ROWS) * n_atoms


cdef inline Py_ssize_t threshold_rows(
    const real* scores, Py_ssize_t n_rows, Py_ssize_t n_atoms, Py_ssize_t k, real alpha,
    real* values, int* indices, int* counts,  # out: packed rows, and the length of each
    real* work,
) noexcept nogil:
    """Return the number of non-zeros, or -1 if a score is not finite."""
    cdef Py_ssize_t i, total = 0
    for i in range(n_rows):
        counts[i] = threshold(scores + i * n_atoms, n_atoms, k, alpha,
                              values + total, indices + total, work)
        if counts[i] < 0:
            return -1
        total += counts[i]
    return total


cdef inline Py_ssize_t analysis_encode(
    const real* X, Py_ssize_t n_rows, Py_ssize_t n_features, const real* W, Py_ssize_t n_atoms,
    Py_ssize_t k, real alpha, real* values, int* indices, int* counts, real* work,
) noexcept nogil:
    """threshold_rows of X W'."""
    cdef real* scores = work + threshold_work_size(n_atoms)
    cdef Py_ssize_t start = 0, size, count, total = 0
    while start < n_rows:
        size = min(n_rows - start, <Py_ssize_t>BLOCK_ROWS)
        correlate(X + start * n_features, size, n_features, W, n_atoms, scores, n_atoms)
        count = threshold_rows(<const real*>scores, size, n_atoms, k, alpha,
                               values + total, indices + total, counts + start, work)
        if count < 0:
            return -1
        total += count
        start += size
    return total
