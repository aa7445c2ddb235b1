"""Patches on a grid of three axes, numbered in reading order. A pixel takes `per_pixel` entries."""

from adl._core.image.patch_moves cimport add_patch, copy_patch
from adl._core.simd.vector cimport real

cdef struct Place:
    Py_ssize_t layer, row, column


cdef inline Place place_of(Py_ssize_t number, Py_ssize_t n_rows, Py_ssize_t n_columns) noexcept:
    return Place(number // n_columns // n_rows, number // n_columns % n_rows, number % n_columns)


cdef inline void step(Place* at, Py_ssize_t n_rows, Py_ssize_t n_columns) noexcept nogil:
    at.column += 1
    if at.column == n_columns:
        at.row, at.column = at.row + 1, 0
        if at.row == n_rows:
            at.layer, at.row = at.layer + 1, 0


def extract(
    const unsigned char[:, :, ::1] image,
    unsigned char[:, :, :, ::1] patches,  # out
    const Py_ssize_t[::1] fronts, const Py_ssize_t[::1] tops, const Py_ssize_t[::1] lefts,
    Py_ssize_t per_pixel, Py_ssize_t first,
):
    """Copy patches from number `first` on. Entries are bytes, so any dtype will do."""
    cdef Py_ssize_t k, z, height = patches.shape[2], width = patches.shape[3]
    cdef Place at = place_of(first, tops.shape[0], lefts.shape[0])
    with nogil:
        for k in range(patches.shape[0]):
            for z in range(patches.shape[1]):
                copy_patch(&image[fronts[at.layer] + z, tops[at.row], lefts[at.column] * per_pixel],
                           image.shape[2], height, width, &patches[k, z, 0, 0], width)
            step(&at, tops.shape[0], lefts.shape[0])


def accumulate(
    real[:, :, ::1] sums,  # in and out
    const real[:, :, :, ::1] patches,
    const Py_ssize_t[::1] fronts, const Py_ssize_t[::1] tops, const Py_ssize_t[::1] lefts,
    Py_ssize_t per_pixel, Py_ssize_t first,
):
    """Add patches, from number `first` on, to `sums`."""
    cdef Py_ssize_t k, z
    cdef Place at = place_of(first, tops.shape[0], lefts.shape[0])
    with nogil:
        for k in range(patches.shape[0]):
            for z in range(patches.shape[1]):
                add_patch(&patches[k, z, 0, 0], patches.shape[2], patches.shape[3],
                          &sums[fronts[at.layer] + z, tops[at.row], lefts[at.column] * per_pixel],
                          sums.shape[2])
            step(&at, tops.shape[0], lefts.shape[0])
