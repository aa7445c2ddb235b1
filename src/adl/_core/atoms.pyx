"""What the pursuits need to know of a dictionary: its atoms' lengths and their Gram matrix."""

from adl._core.dictionary cimport fill_gram, length
from adl._core.peaks cimport row_stride
from adl._core.screening cimport coarse_stride, coarsen_gram
from adl._core.vector cimport real


def lengths(const real[:, ::1] rows, double[::1] out):
    cdef Py_ssize_t i
    with nogil:
        for i in range(rows.shape[0]):
            out[i] = length(&rows[i, 0], rows.shape[1])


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
