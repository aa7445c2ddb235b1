"""The steps of K-SVD other than sparse coding and the atom update."""

from libc.string cimport memmove

from adl._core.blas cimport axpy
from adl._core.dictionary cimport Dictionary, block_rows, correlations, describe, observe
from adl._core.peaks cimport highest, mark_peaks
from adl._core.vector cimport largest, real

import numpy as np


def residuals(
    const real[:, ::1] X, const unsigned char[:, ::1] mask, const real[:, ::1] atoms,
    const real[::1] values, const int[::1] indices, const int[::1] counts, real[:, ::1] out,
):
    """out = X - codes @ atoms, and zero where the mask is. The codes are packed rows."""
    cdef Py_ssize_t i, j, start = 0, d = X.shape[1]
    with nogil:
        for i in range(X.shape[0]):
            memmove(&out[i, 0], &X[i, 0], d * sizeof(real))
            for j in range(start, start + counts[i]):
                axpy[real](-values[j], &atoms[indices[j], 0], &out[i, 0], d)
            start += counts[i]
            if mask is not None:
                observe[real](&out[i, 0], &mask[i, 0], d, &out[i, 0])


def nearest(
    const real[:, ::1] X, const real[:, ::1] atoms, const real[::1] offsets, int[::1] indices
):
    """For each row, the atom with the largest x . atom + offset. False if that is not finite."""
    cdef Dictionary[real] D
    cdef Py_ssize_t i, j, n = X.shape[0], n_atoms = atoms.shape[0]
    cdef bint finite = True
    cdef real* scores
    describe[real](&D, &atoms[0, 0], n_atoms, X.shape[1], NULL)
    cdef real[::1] work = np.empty((1 + block_rows(n, n_atoms, X.shape[1])) * D.stride,
                                   offsets.base.dtype)
    with nogil:
        for i in range(n):
            scores = correlations[real](&D, &X[0, 0], n, i, &work[D.stride])
            axpy[real](1, &offsets[0], scores, n_atoms)
            for j in range(n_atoms, D.stride):
                scores[j] = -largest(scores)
            mark_peaks[real](scores, n_atoms, False, &work[0])
            indices[i] = highest[real](scores, n_atoms, False, &work[0])
            finite &= indices[i] >= 0 and scores[indices[i]] <= largest(scores)
    return finite
