"""Rows measured from a centre, in double precision whatever their own."""

from adl._core.simd.blas cimport axpy, dot
from adl._core.simd.vector cimport real

import numpy as np

ctypedef fused given:
    float
    double


def moments(
    const real[:, ::1] X, const double[::1] shares,  # in (n, d) and (n,)
    double[::1] shift,  # in and out (d,)
):
    """With offsets from the first row, add their mean to `shift`.

    Return their mean square and their greatest.
    """
    cdef Py_ssize_t i, j, d = X.shape[1]
    cdef double[::1] work = np.empty(d)
    cdef double* offsets = &work[0]
    cdef const real* first = &X[0, 0]
    cdef const real* row
    cdef double square, total = 0, greatest = 0
    with nogil:
        for i in range(X.shape[0]):
            row = &X[i, 0]
            for j in range(d):
                offsets[j] = <double>row[j] - <double>first[j]
            axpy[double](shares[i], offsets, &shift[0], d)
            square = dot[double](offsets, offsets, d)
            total += shares[i] * square
            greatest = max(greatest, square)
    return total, greatest


def standardise(
    const given[:, ::1] X, const double[::1] centre, double scale,  # in (n, d) and (d,)
    real[:, ::1] out, real[::1] halves,  # out (n, d) and (n,)
):
    """Write (X - centre) * scale and half its rows' squared lengths; return the greatest half."""
    cdef Py_ssize_t i, j, d = X.shape[1]
    cdef const double* origin = &centre[0]
    cdef const given* row
    cdef real* target
    cdef double greatest = 0
    with nogil:
        for i in range(X.shape[0]):
            row, target = &X[i, 0], &out[i, 0]
            for j in range(d):
                target[j] = <real>((row[j] - origin[j]) * scale)
            halves[i] = dot[real](target, target, d) / 2
            if halves[i] > greatest or halves[i] != halves[i]:  # a NaN stays
                greatest = halves[i]
    return greatest
