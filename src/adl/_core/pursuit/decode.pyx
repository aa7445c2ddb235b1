"""Codes times atoms, for one chunk of rows. Each returns False if the result is not finite."""

from libc.math cimport INFINITY
from libc.string cimport memset

from adl._core.simd.blas cimport gemm
from adl._core.simd.rows cimport length
from adl._core.simd.thin_products cimport combine_rows, row_index
from adl._core.simd.vector cimport broadcast, compress, lanes, load, magnitude, real

import numpy as np


cdef inline bint is_finite(const real* x, Py_ssize_t n) noexcept nogil:
    return length(x, n) < INFINITY


def sparse(
    const real[::1] values, const row_index[::1] indices, const row_index[::1] starts,
    const real[:, ::1] atoms, real[:, ::1] out,
):
    """Decode the CSR rows that `starts` bounds."""
    cdef Py_ssize_t i, j, checked = 0, size = min(values.shape[0], indices.shape[0])
    cdef const row_index* all_indices = &indices[0] if size else <const row_index*>NULL
    cdef const real* all_values = &values[0] if size else <const real*>NULL
    cdef size_t greatest = 0
    cdef bint finite = True
    with nogil:
        for i in range(out.shape[0]):
            if not 0 <= starts[i] <= starts[i + 1] <= size:
                greatest = atoms.shape[0]
                break
            for j in range(starts[i], starts[i + 1]):
                greatest = max(greatest, <size_t>indices[j])
            if greatest >= <size_t>atoms.shape[0]:
                break
            j = starts[i]
            combine_rows(&atoms[0, 0], atoms.shape[1], all_indices + j, all_values + j,
                         starts[i + 1] - j, &out[i, 0])
            if (i + 1 - checked) * out.shape[1] >= 2048 or i + 1 == out.shape[0]:
                finite &= is_finite(&out[checked, 0], (i + 1 - checked) * out.shape[1])
                checked = i + 1
    if greatest >= <size_t>atoms.shape[0]:
        raise ValueError("X is not a valid sparse array: an index is out of range.")
    return finite


cdef inline Py_ssize_t gather_non_zeros(
    const real* code, Py_ssize_t n,  # in: (n,)
    int* indices, real* values,  # out: (n,)
) noexcept nogil:
    cdef Py_ssize_t j, i = 0, count = 0
    while i + lanes(code) <= n:
        count += compress(magnitude(load(code + i)) > broadcast(<real>0), i, indices + count)
        i += lanes(code)
    for j in range(i, n):
        indices[count] = j
        count += code[j] != 0
    for j in range(count):
        values[j] = code[indices[j]]
    return count


def dense(const real[:, ::1] codes, const real[:, ::1] atoms, double entry_cost, real[:, ::1] out):
    """Decode from the non-zeros alone while they are few, and the remaining rows by GEMM.

    A multiply-add of the first kind costs `entry_cost` of the second.
    """
    cdef Py_ssize_t count, i = 0, n = codes.shape[0], m = atoms.shape[0], d = atoms.shape[1]
    cdef real[::1] values = np.empty(m, out.base.dtype)
    cdef int[::1] indices = np.empty(m, np.intc)
    cdef bint finite = True
    cdef double saved = entry_cost * m * d  # multiply-adds; a full row may come before a change
    with nogil:
        while i < n and saved > 0:
            count = gather_non_zeros(&codes[i, 0], m, &indices[0], &values[0])
            combine_rows(&atoms[0, 0], d, <const int*>&indices[0], <const real*>&values[0], count,
                         &out[i, 0])
            finite &= is_finite(&out[i, 0], d)
            saved += m * d - entry_cost * count * d
            i += 1
        if i < n:
            gemm[real](False, False, n - i, d, m, 1, &codes[i, 0], m, &atoms[0, 0], d,
                       0, &out[i, 0], d)
            finite &= is_finite(&out[i, 0], (n - i) * d)
    return finite


def scatter(
    const real[::1] values, const int[::1] indices, const int[::1] counts, real[:, ::1] out
):
    """Overwrite `out` with the rows, of which row i has the next counts[i] entries."""
    cdef Py_ssize_t i, j, start = 0
    with nogil:
        for i in range(out.shape[0]):
            memset(&out[i, 0], 0, out.shape[1] * sizeof(real))
            for j in range(start, start + counts[i]):
                out[i, indices[j]] = values[j]
            start += counts[i]
