"""Analysis coding of one chunk of rows."""

from adl._core.analysis_coding cimport analysis_encode, analysis_work_size
from adl._core.vector cimport real

import numpy as np


def encode(
    const real[:, ::1] X, const real[:, ::1] W, Py_ssize_t k, real alpha,
    real[::1] values, int[::1] indices, int[::1] counts,
):
    """Write packed codes (top-k, or soft if k is 0); return False if a score is not finite."""
    cdef Py_ssize_t total
    cdef real[::1] work = np.empty(
        analysis_work_size(X.shape[0], W.shape[0]), np.float32 if real is float else np.float64
    )
    with nogil:
        total = analysis_encode(&X[0, 0], X.shape[0], X.shape[1], &W[0, 0], W.shape[0], k, alpha,
                                &values[0], &indices[0], &counts[0], &work[0])
    return total >= 0
