# Moving stacks of patches between a box of pixels and rows. A box has three axes, of which the
# first two may have length one. A patch is named by its corner, a flat index into the box.

from libc.string cimport memcpy

from adl._core.image.patch_moves cimport add_run
from adl._core.image.stack_algebra cimport Matrix
from adl._core.simd.vector cimport Vec, broadcast, lanes, load, store

cdef extern from *:
    ctypedef float* Unshared "float* __restrict__"

cdef struct Patch:
    Py_ssize_t sides[3]
    Py_ssize_t steps[3]  # between neighbours in the box, along each axis
    Py_ssize_t n_pixels
    int* pixels  # (n_pixels,): where each lies, from the corner


cdef inline Patch patch_in(const float[:, :, ::1] box, tuple sides):
    """All but `pixels`, which `list_pixels` fills once it has its memory."""
    cdef Patch patch
    patch.sides[0], patch.sides[1], patch.sides[2] = sides
    patch.steps[0], patch.steps[1], patch.steps[2] = box.shape[1] * box.shape[2], box.shape[2], 1
    patch.n_pixels = patch.sides[0] * patch.sides[1] * patch.sides[2]
    patch.pixels = NULL
    return patch


cdef inline void list_pixels(Patch* patch) noexcept nogil:
    cdef Py_ssize_t z, y, x, count = 0
    for z in range(patch.sides[0]):
        for y in range(patch.sides[1]):
            for x in range(patch.sides[2]):
                patch.pixels[count] = z * patch.steps[0] + y * patch.steps[1] + x
                count += 1


cdef inline void move_runs(
    float* corner, const Patch* patch, float* row, Py_ssize_t run, bint adding
) noexcept nogil:
    cdef Py_ssize_t i, n = patch.n_pixels
    cdef const int* pixels = patch.pixels
    for i in range(n // run):
        if adding:
            add_run(<const float*>row + i * run, corner + pixels[i * run], run)
        else:
            memcpy(row + i * run, corner + pixels[i * run], run * sizeof(float))


cdef inline void move_patch(
    float* corner, const Patch* patch, float* row, bint adding
) noexcept nogil:
    """Copy a patch to a row, or add the row to it. Runs of a constant length become vectors."""
    if patch.sides[2] % 8 == 0:
        move_runs(corner, patch, row, 8, adding)
    elif patch.sides[2] % 4 == 0:
        move_runs(corner, patch, row, 4, adding)
    elif patch.sides[2] % 2 == 0:
        move_runs(corner, patch, row, 2, adding)
    else:
        move_runs(corner, patch, row, 1, adding)


cdef inline void read_patches(
    const float* box, const Patch* patch, const int* corners, Py_ssize_t size,
    float* rows, Py_ssize_t ld,  # out, (size, ld)
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        move_patch(<float*>box + corners[i], patch, rows + i * ld, False)


cdef inline void haar(Matrix stack, Py_ssize_t size, bint inverse) noexcept nogil:
    """Across the rows, in place; row 0 takes the scaled mean."""
    cdef float* rows = stack.values
    cdef Py_ssize_t i, j, ld = stack.ld, gap = size // 2 if inverse else 1
    cdef Vec[float] a, b, half_root = broadcast(<float>0.70710678)
    while 0 < gap < size:
        i = 0
        while i < size:
            j = i * ld
            while j < i * ld + stack.width:
                a, b = load(rows + j) * half_root, load(rows + j + gap * ld) * half_root
                store(rows + j, a + b)
                store(rows + j + gap * ld, a - b)
                j += lanes(rows)
            i += 2 * gap
        gap = gap // 2 if inverse else gap * 2


cdef inline void fold(Unshared front, Unshared last, Py_ssize_t half) noexcept nogil:
    """Replace opposite pixels by their scaled sum and difference. Its own inverse."""
    cdef Py_ssize_t i
    cdef float a, b
    for i in range(half):
        a, b = front[i] * <float>0.70710678, last[-i] * <float>0.70710678
        front[i], last[-i] = a + b, a - b


cdef inline void fold_rows(
    float* rows, Py_ssize_t size, Py_ssize_t ld, Py_ssize_t n_pixels
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        fold(rows + i * ld, rows + i * ld + n_pixels - 1, n_pixels // 2)
