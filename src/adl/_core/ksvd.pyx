"""The steps of K-SVD other than sparse coding and the atom update."""

from libc.string cimport memcpy

from adl._core.blas cimport axpy, correlate
from adl._core.dictionary cimport length, observe
from adl._core.four_rows cimport add_four
from adl._core.vector cimport Mask, Vec, broadcast, lanes, largest, load, real, store, where

import numpy as np

cdef enum:
    BLOCK = 128  # rows, and centres, scored at once; a multiple of every vector width


def residuals(
    const real[:, ::1] X, const unsigned char[:, ::1] mask, const real[:, ::1] atoms,
    const real[::1] values, const int[::1] indices, const int[::1] counts, real[:, ::1] out,
    double[::1] lengths,
):
    """out = X - codes @ atoms, and zero where the mask is. The codes are packed rows."""
    cdef Py_ssize_t i, j, last, start = 0, d = X.shape[1]
    cdef const real* source
    cdef const real* rows[4]
    cdef real weights[4]
    with nogil:
        for i in range(X.shape[0]):
            source, last = &X[i, 0], start + counts[i] - 1
            if last < start:
                memcpy(&out[i, 0], source, d * sizeof(real))
            while start <= last:
                for j in range(4):
                    rows[j] = &atoms[indices[min(start + j, last)], 0]
                    weights[j] = -values[start + j] if start + j <= last else 0
                add_four[real](weights, rows, d, source, &out[i, 0])
                source, start = &out[i, 0], min(start + 4, last + 1)
            if mask is not None:
                observe[real](&out[i, 0], &mask[i, 0], d, &out[i, 0])
            lengths[i] = length(&out[i, 0], d)


def by_atom(
    const real[::1] values, const int[::1] indices, const int[::1] counts, Py_ssize_t n_atoms
):
    """Packed rows as (coefs, rows, starts): atom k has entries starts[k] to starts[k + 1] - 1."""
    cdef Py_ssize_t i, j, at, start = 0
    cdef real[::1] coefs = np.empty(len(values), np.float32 if real is float else np.float64)
    cdef int[::1] rows = np.empty(len(values), np.intc)
    cdef Py_ssize_t[::1] starts = np.zeros(n_atoms + 2, np.intp)
    with nogil:
        for j in range(indices.shape[0]):
            starts[indices[j] + 2] += 1
        for j in range(n_atoms):
            starts[j + 2] += starts[j + 1]
        for i in range(counts.shape[0]):
            for j in range(start, start + counts[i]):
                at = starts[indices[j] + 1]
                coefs[at], rows[at], starts[indices[j] + 1] = values[j], i, at + 1
            start += counts[i]
    return coefs.base, rows.base, starts.base[: n_atoms + 1]


def nearest(
    const real[:, ::1] X, const real[:, ::1] atoms, const real[::1] offsets, int[::1] indices
):
    """For each row, the atom with the largest x . atom + offset. False if that is not finite.

    Rows lie along the vectors, so nothing is compared across lanes.
    """
    cdef Py_ssize_t row = 0, first, i, j, n_rows, count, d = X.shape[1]
    cdef real[:, ::1] work = np.zeros((min(atoms.shape[0], <Py_ssize_t>BLOCK) + 2, BLOCK),
                                      offsets.base.dtype)
    cdef real* tops = &work[0, 0]
    cdef real* places = &work[1, 0]
    cdef Py_ssize_t width = lanes(tops)
    cdef Vec[real] score
    cdef Mask[real] higher
    cdef bint finite = True
    with nogil:
        while row < X.shape[0]:
            n_rows, first = min(X.shape[0] - row, <Py_ssize_t>BLOCK), 0
            for i in range(BLOCK):
                tops[i] = -largest(tops)
            while first < atoms.shape[0]:
                count = min(atoms.shape[0] - first, <Py_ssize_t>BLOCK)
                correlate[real](&atoms[first, 0], count, d, &X[row, 0], n_rows, &work[2, 0], BLOCK)
                for i in range(BLOCK):
                    places[i] = -1
                for j in range(count):
                    for i in range((n_rows + width - 1) // width):
                        score = load(&work[2 + j, i * width]) + broadcast(offsets[first + j])
                        higher = score > load(tops + i * width)
                        store(tops + i * width, where(higher, score, load(tops + i * width)))
                        store(places + i * width,
                              where(higher, broadcast(<real>j), load(places + i * width)))
                for i in range(n_rows):
                    if places[i] >= 0:
                        indices[row + i] = first + <int>places[i]
                first += count
            for i in range(n_rows):
                finite &= abs(tops[i]) < largest(tops)
            row += n_rows
    return finite


def pull(
    const real[:, ::1] X, const real[:, ::1] centres, const int[::1] labels, double[::1] distances
):
    """Each row's distance from its centre. Returns the sum of the differences for each centre."""
    cdef Py_ssize_t i, f, d = X.shape[1]
    cdef real[:, ::1] sums = np.zeros((len(centres) + 1, d), centres.base.dtype)
    cdef real* gap = &sums[centres.shape[0], 0]
    with nogil:
        for i in range(X.shape[0]):
            for f in range(d):
                gap[f] = X[i, f] - centres[labels[i], f]
            distances[i] = length(gap, d)
            axpy[real](1, gap, &sums[labels[i], 0], d)
    return sums.base[: len(centres)]
