"""Patches on a grid: number k has its corner at tops[k // len(lefts)], lefts[k % len(lefts)]."""

from adl._core.image.patch_moves cimport add_patch, copy_patch
from adl._core.simd.vector cimport real


def extract(
    const unsigned char[:, ::1] image, const Py_ssize_t[::1] tops, const Py_ssize_t[::1] lefts,
    Py_ssize_t first, unsigned char[:, :, ::1] out,
):
    """Copy patches from number `first` on. Columns count bytes, so any dtype will do."""
    cdef Py_ssize_t k, row = first // lefts.shape[0], column = first % lefts.shape[0]
    with nogil:
        for k in range(out.shape[0]):
            copy_patch(&image[tops[row], lefts[column]], image.shape[1], out.shape[1],
                       out.shape[2], &out[k, 0, 0], out.shape[2])
            column += 1
            if column == lefts.shape[0]:
                row, column = row + 1, 0


def accumulate(
    const real[:, :, ::1] patches, const Py_ssize_t[::1] tops, const Py_ssize_t[::1] lefts,
    Py_ssize_t first, real[:, ::1] sums,
):
    """Add patches, from number `first` on, to `sums`."""
    cdef Py_ssize_t k, row = first // lefts.shape[0], column = first % lefts.shape[0]
    with nogil:
        for k in range(patches.shape[0]):
            add_patch(&patches[k, 0, 0], patches.shape[1], patches.shape[2],
                      &sums[tops[row], lefts[column]], sums.shape[1])
            column += 1
            if column == lefts.shape[0]:
                row, column = row + 1, 0
