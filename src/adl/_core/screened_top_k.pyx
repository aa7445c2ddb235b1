"""Top-k analysis coding of float64 rows, with the atoms shortlisted in single precision.

That product takes half as long. Every atom within its worst error of the k-th is then scored in
double precision, so the choice is exact. Rows and atoms are first scaled to lengths of at most one.
"""

from libc.float cimport DBL_MAX, FLT_EPSILON
from libc.math cimport sqrt

from adl._core.analysis_coding cimport BLOCK_ROWS, analysis_encode, analysis_work_size
from adl._core.blas cimport correlate
from adl._core.dictionary cimport length
from adl._core.thin_products cimport chosen_products
from adl._core.threshold cimport indices_near_top, threshold_work_size, top_k

import numpy as np


def is_faster(Py_ssize_t n_rows, Py_ssize_t n_features, Py_ssize_t n_atoms, Py_ssize_t k):
    """Whether it repays converting both sides, and redoing k products of each row."""
    cdef double saved = n_atoms * (n_features * (0.5 - 24.0 / n_rows) + 10)
    cdef double spent = 16 * n_features + k * (3.5 * n_features + 120) + 600
    return k > 0 and n_features <= 32768 and saved > spent


cdef inline void to_single(const double* x, Py_ssize_t n, double size, float* out) noexcept nogil:
    """x / size, without the entries whose products would be subnormal, which is slow.

    All zeros if the size is zero or not finite.
    """
    cdef Py_ssize_t i
    # In two halves, since 1 / size may overflow.
    cdef double entry, half = 1 / sqrt(size) if 0 < size <= DBL_MAX else 0
    for i in range(n):
        entry = x[i] * half * half
        out[i] = entry if abs(entry) > 1e-18 else 0


def convert(const double[:, ::1] W, double longest, float[:, ::1] singles):
    with nogil:
        to_single(&W[0, 0], W.shape[0] * W.shape[1], longest, &singles[0, 0])


def encode(
    const double[:, ::1] X, const double[:, ::1] W, const float[:, ::1] singles, Py_ssize_t k,
    double[::1] values, int[::1] indices, int[::1] counts,
):
    """Write packed codes; return False if a score is not finite.

    A row with too many scores near its k-th is coded in full. Once that is common, all are.
    """
    cdef Py_ssize_t n = X.shape[0], d = X.shape[1], m = W.shape[0]
    cdef Py_ssize_t size = 1 + (n - 1) // ((n + BLOCK_ROWS - 1) // BLOCK_ROWS)
    cdef Py_ssize_t one_row = m + analysis_work_size(1, m)
    cdef Py_ssize_t shortlists = (size * (m + d) + threshold_work_size(m) + m + 17) // 2
    cdef double[::1] room = np.empty(max(one_row + shortlists, analysis_work_size(n, m)))
    cdef double* work = &room[0]
    cdef float* scores = <float*>(work + one_row)
    cdef float* rows = scores + size * m
    cdef float* ranking = rows + size * d
    cdef int* found = <int*>(ranking + threshold_work_size(m))
    cdef float margin = 1.02 * (d + 8) * FLT_EPSILON  # the errors of two products
    cdef Py_ssize_t j, count, i = 0, total = 0, in_full = 0
    with nogil:
        while i < n and in_full <= 8 + i // 8 and total >= 0:
            if i % size == 0:
                for j in range(min(size, n - i)):
                    to_single(&X[i + j, 0], d, length(&X[i + j, 0], d), rows + j * d)
                correlate[float](rows, min(size, n - i), d, &singles[0, 0], m, scores, m)
            count = indices_near_top[float](scores + i % size * m, m, k, margin, found, ranking)
            if count <= 2 * k + 8:
                chosen_products[double](&W[0, 0], d, found, count, &X[i, 0], work)
                count = top_k[double](work, count, k, &values[total], &indices[total], work + m)
                for j in range(total, total + count):
                    indices[j] = found[indices[j]]
                counts[i] = count
            else:
                in_full += 1
                count = analysis_encode[double](&X[i, 0], 1, d, &W[0, 0], m, k, 0, &values[total],
                                                &indices[total], &counts[i], work)
            total = total + count if count >= 0 else -1
            i += 1
        if i < n and total >= 0:
            total = analysis_encode[double](&X[i, 0], n - i, d, &W[0, 0], m, k, 0, &values[total],
                                            &indices[total], &counts[i], work)
    return total >= 0
