"""Analysis coding of one chunk of rows."""

from adl._core.analysis.analysis_coding cimport analysis_encode, analysis_work_size, threshold_rows
from adl._core.analysis.threshold cimport threshold_work_size
from adl._core.simd.blas cimport correlate
from adl._core.simd.vector cimport real

import numpy as np


def encode(
    const real[:, :] X, const real[:, ::1] W, Py_ssize_t k, real alpha,
    real[::1] values, int[::1] indices, int[::1] counts, bint by_columns=False,
):
    """Write packed codes (top-k, or soft if k is 0); return False if a score is not finite.

    X is C-ordered or, if `by_columns`, has contiguous columns.
    """
    cdef Py_ssize_t total, column_stride = X.strides[1] // sizeof(real) if by_columns else 0
    cdef real[::1] work = np.empty(analysis_work_size(X.shape[0], W.shape[0]), values.base.dtype)
    with nogil:
        total = analysis_encode(&X[0, 0], X.shape[0], X.shape[1], &W[0, 0], W.shape[0], k, alpha,
                                &values[0], &indices[0], &counts[0], &work[0], column_stride)
    return total >= 0


def score_atoms(
    const real[:, ::1] X, const real[:, ::1] W, Py_ssize_t first, Py_ssize_t last,
    real[:, ::1] scores,
):
    """Fill the columns of X W' from `first` up to `last`."""
    with nogil:
        correlate(&X[0, 0], X.shape[0], X.shape[1], &W[first, 0], last - first,
                  &scores[0, first], scores.shape[1])


def encode_scores(
    const real[:, ::1] scores, Py_ssize_t k, real alpha,
    real[::1] values, int[::1] indices, int[::1] counts,
):
    """As `encode`, given X W'."""
    cdef Py_ssize_t total
    cdef real[::1] work = np.empty(threshold_work_size(scores.shape[1]), values.base.dtype)
    with nogil:
        total = threshold_rows(&scores[0, 0], scores.shape[0], scores.shape[1], k, alpha,
                               &values[0], &indices[0], &counts[0], &work[0])
    return total >= 0
