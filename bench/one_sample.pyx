# cython: boundscheck=False, wraparound=False
"""Rows coded one call at a time through the Cython API, and the bare GEMVs that needs."""

from scipy.linalg.cython_blas cimport dgemv, sgemv

from adl.cython_api cimport OK, analysis_encode, analysis_work_size, real

import numpy as np


def encode(real[:, ::1] X, real[:, ::1] W, int k):
    cdef real[::1] values = np.empty(k, X.base.dtype)
    cdef real[::1] work = np.empty(analysis_work_size(1, len(W)), X.base.dtype)
    cdef int[::1] indices = np.empty(k, np.intc)
    cdef int i, count
    for i in range(X.shape[0]):
        if analysis_encode(&X[i, 0], 1, X.shape[1], &W[0, 0], W.shape[0], k, 0,
                           &values[0], &indices[0], &count, &work[0], work.shape[0]) != OK:
            raise ValueError
    return values


def multiply(real[:, ::1] X, real[:, ::1] W):
    cdef real[::1] out = np.empty(len(W), X.base.dtype)
    cdef int i, d = X.shape[1], m = W.shape[0], step = 1
    cdef real one = 1, zero = 0
    for i in range(X.shape[0]):
        if real is float:
            sgemv("T", &d, &m, &one, &W[0, 0], &d, &X[i, 0], &step, &zero, &out[0], &step)
        else:
            dgemv("T", &d, &m, &one, &W[0, 0], &d, &X[i, 0], &step, &zero, &out[0], &step)
    return out
