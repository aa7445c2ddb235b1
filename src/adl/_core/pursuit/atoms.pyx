"""What the pursuits need to know of a dictionary: its atoms' lengths and their Gram matrix."""

from libc.math cimport INFINITY
from libc.string cimport memcmp

from adl._core.pursuit.dictionary cimport fill_gram, unscale_code
from adl._core.pursuit.omp.coarse cimport coarse_stride, coarsen_gram
from adl._core.simd.peaks cimport row_stride
from adl._core.simd.rows cimport length, normalise
from adl._core.simd.vector cimport epsilon, real


def lengths(const real[:, ::1] rows, double[::1] out):
    """Returns the greatest, or infinity after a NaN, and whether all are one or zero."""
    cdef Py_ssize_t i
    cdef double longest = 0
    cdef bint unit = True
    with nogil:
        for i in range(rows.shape[0]):
            out[i] = length(&rows[i, 0], rows.shape[1])
            longest = max(longest, out[i]) if out[i] == out[i] else INFINITY
            unit &= out[i] == 0 or abs(out[i] - 1) <= 4 * epsilon(&rows[0, 0])
    return longest, unit


def to_unit(const real[:, ::1] atoms, const double[::1] lengths, real[:, ::1] out):
    cdef Py_ssize_t i
    with nogil:
        for i in range(atoms.shape[0]):
            normalise(&atoms[i, 0], atoms.shape[1], lengths[i], &out[i, 0])


def from_unit(
    real[::1] values, const int[::1] indices, const int[::1] counts, const double[::1] lengths
):
    """Divide packed codes by their atoms' lengths. False if one overflows."""
    cdef Py_ssize_t i, size = 0
    for i in range(counts.shape[0]):
        size += counts[i]
    return unscale_code[real, double](&values[0], &indices[0], size, &lengths[0])


def same(const real[:, ::1] atoms, const real[:, ::1] others):
    """Whether two matrices of one shape have the same bits."""
    cdef size_t size = atoms.shape[0] * atoms.shape[1] * sizeof(real)
    return memcmp(&atoms[0, 0], &others[0, 0], size) == 0


def strides(Py_ssize_t n_atoms):
    """The row lengths of the Gram matrix and of its 16-bit copy."""
    return row_stride(n_atoms), coarse_stride(n_atoms)


def gram_band(const real[:, ::1] atoms, Py_ssize_t first, Py_ssize_t last, real[:, ::1] gram):
    """Write one band of the matrix and its mirror image; different bands share no entry."""
    with nogil:
        fill_gram(&atoms[0, 0], atoms.shape[0], atoms.shape[1], first, last, &gram[0, 0])


def coarsen(const real[:, ::1] gram, short[:, ::1] coarse):
    with nogil:
        coarsen_gram(&gram[0, 0], gram.shape[0], &coarse[0, 0])
