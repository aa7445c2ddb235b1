"""Shrinking groups of similar patches: a Haar transform across a group, an analysis
dictionary within each row. Group sizes are powers of two, and atom 0 is constant.

A dictionary may come in two halves, of atoms that a half turn keeps and that it negates. They act
on a folded patch, the sums and then the differences of opposite pixels, at half the cost.
"""

from libc.math cimport M_PI, atan2
from libc.string cimport memcpy, memset

from adl._core.image.patch_moves cimport add_patch, copy_patch
from adl._core.simd.arena cimport Arena, allocate, carve, measuring
from adl._core.simd.blas cimport axpy, dot, gemm

import numpy as np

cdef extern from *:
    ctypedef float* Unshared "float* __restrict__"

cdef enum:
    BATCH = 256  # rows in a product

cdef struct Stack:
    Py_ssize_t size, height, width  # patches, and the sides of one
    bint folded

cdef struct Work:
    float* rows  # a batch's patches, then the pilot's
    float* codes  # the same, in atoms
    float* taper  # (pixels,)
    float* pooled  # (atoms,)


cdef void lay_out(Work* work, Arena* arena, Py_ssize_t n_rows, Py_ssize_t n, Py_ssize_t n_atoms):
    carve(arena, &work.rows, n_rows * n)
    carve(arena, &work.codes, n_rows * n_atoms)
    carve(arena, &work.taper, n)
    carve(arena, &work.pooled, n_atoms)


cdef inline void butterfly(Unshared a, Unshared b, Py_ssize_t n, Py_ssize_t step) noexcept nogil:
    """Its own inverse. b runs backwards if step is -1."""
    cdef Py_ssize_t i
    cdef float x, y
    for i in range(n):
        x, y = a[i] * <float>0.70710678, b[step * i] * <float>0.70710678
        a[i], b[step * i] = x + y, x - y


cdef inline void haar(float* rows, Py_ssize_t size, Py_ssize_t n, bint inverse) noexcept nogil:
    """In place; row 0 takes the scaled mean."""
    cdef Py_ssize_t i, gap = size // 2 if inverse else 1
    while 0 < gap < size:
        i = 0
        while i < size:
            butterfly(rows + i * n, rows + (i + gap) * n, n, 1)
            i += 2 * gap
        gap = gap // 2 if inverse else gap * 2


cdef inline void fold(float* rows, Py_ssize_t size, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        butterfly(rows + i * n, rows + i * n + n - 1, n // 2, -1)


cdef inline void read_group(
    const float[:, ::1] plane, const int* corners, Stack stack,
    float* rows,  # out, (size, pixels)
) noexcept nogil:
    cdef Py_ssize_t i, n = stack.height * stack.width
    for i in range(stack.size):
        copy_patch(&plane[corners[2 * i], corners[2 * i + 1]], plane.strides[0], stack.height,
                   4 * stack.width, rows + i * n, 4 * stack.width)
    haar(rows, stack.size, n, False)
    fold(rows, stack.size * stack.folded, n)


cdef inline void add_group(
    float* rows,  # in, (size, pixels); spoiled
    const int* corners, Stack stack, const float* taper, int top, int left,
    float[:, :, ::1] totals,  # in and out: sums and weights, from (top, left) on
) noexcept nogil:
    """Undo read_group, adding each patch times the taper to sums, and the taper to weights."""
    cdef Py_ssize_t i, j, y, x, n = stack.height * stack.width, stride = totals.shape[2]
    fold(rows, stack.size * stack.folded, n)
    haar(rows, stack.size, n, True)
    for i in range(stack.size):
        for j in range(n):
            rows[i * n + j] *= taper[j]
    for i in range(stack.size):
        y, x = corners[2 * i] - top, corners[2 * i + 1] - left
        add_patch(<const float*>rows + i * n, stack.height, stack.width, &totals[0, y, x], stride)
        add_patch(taper, stack.height, stack.width, &totals[1, y, x], stride)


cdef inline void apply(
    const float* rows, Py_ssize_t count, const float* parts, Py_ssize_t n_parts,
    Py_ssize_t n_in, Py_ssize_t n_out, float* out,
) noexcept nogil:
    """Multiply rows by a block-diagonal matrix."""
    cdef Py_ssize_t part
    for part in range(n_parts):
        gemm[float](False, False, count, n_out, n_in, 1, rows + part * n_in, n_parts * n_in,
                    parts + part * n_in * n_out, n_out, 0, out + part * n_out, n_parts * n_out)


cdef inline void scale_row(
    float* codes, float* gains, Py_ssize_t n, float unit, const float* pooled
) noexcept nogil:
    cdef Py_ssize_t j
    cdef float energy, one = 1  # a literal would be a double
    for j in range(n):
        energy = unit * codes[j] * codes[j] + pooled[j]
        gains[j] = one - one / (energy * energy + one)
        codes[j] *= gains[j]


cdef inline void pooled_threshold(
    float* codes, Py_ssize_t size, Py_ssize_t n_atoms, float level, float* pooled, float* gains
) noexcept nogil:
    """Scale all but the mean by e^2 / (e^2 + 1).

    e is (code / level)^2, in the rows after the first averaged with its column's mean there.
    """
    cdef Py_ssize_t i, j
    cdef float mean = codes[0], unit = 1 / (level * level)
    cdef float* row
    for j in range(n_atoms):
        pooled[j] = 0
    scale_row(codes, gains, n_atoms, unit, pooled)
    for i in range(1, size):
        row = codes + i * n_atoms
        for j in range(n_atoms):
            pooled[j] += row[j] * row[j] * (unit / (2 * size - 2))
    for i in range(1, size):
        scale_row(codes + i * n_atoms, gains + i * n_atoms, n_atoms, unit / 2, pooled)
    codes[0], gains[0] = mean, 1


cdef inline void wiener(float* codes, float* pilot, Py_ssize_t n, float level) noexcept nogil:
    """Scale all but the mean by p^2 / (p^2 + level^2), which replaces the pilot."""
    cdef Py_ssize_t i
    cdef float mean = codes[0]
    for i in range(n):
        pilot[i] = <float>1 - level * level / (pilot[i] * pilot[i] + level * level)
        codes[i] *= pilot[i]
    codes[0], pilot[0] = mean, 1


def read(
    const float[:, ::1] plane, const int[:, :, ::1] corners, Py_ssize_t height, Py_ssize_t width
):
    """Each group's patches, Haar transformed, folded and less their means, as rows."""
    cdef Py_ssize_t g, i, size = corners.shape[1], half = height * width // 2
    cdef float[::1] ones = np.ones(half, np.float32)
    cdef float[:, ::1] rows = np.empty((corners.shape[0] * size, height * width), np.float32)
    with nogil:
        for g in range(corners.shape[0]):
            read_group(plane, &corners[g, 0, 0], Stack(size, height, width, True),
                       &rows[g * size, 0])
            for i in range(g * size, (g + 1) * size):
                axpy[float](-dot(&rows[i, 0], &ones[0], half) / half, &ones[0], &rows[i, 0], half)
    return rows.base


def classify(
    const float[:, ::1] plane, const int[:, :, ::1] corners, Py_ssize_t height, Py_ssize_t width,
    int n_classes, unsigned char[::1] labels,
):
    """Label each group by the main direction of its mean patch's diagonal differences."""
    cdef Py_ssize_t g, i, j, n = height * width, n_squares = max(n - width - 1, 0)
    cdef float cosine, sine  # of twice the angle
    cdef float[:, ::1] work = np.zeros((5, n), np.float32)
    cdef float* total = &work[0, 0]
    cdef float* patch = &work[1, 0]
    cdef float* a = &work[2, 0]
    cdef float* b = &work[3, 0]
    cdef float* inside = &work[4, 0]
    with nogil:
        for j in range(n):
            inside[j] = j % width < width - 1
        for g in range(corners.shape[0]):
            for j in range(n):
                total[j] = 0
            for i in range(corners.shape[1]):
                read_group(plane, &corners[g, i, 0], Stack(1, height, width, False), patch)
                for j in range(n):
                    total[j] += patch[j]
            for j in range(n_squares):
                a[j] = inside[j] * (total[j + width + 1] - total[j])
                b[j] = inside[j] * (total[j + width] - total[j + 1])
            cosine, sine = dot(a, a, n) - dot(b, b, n), 2 * dot(a, b, n)
            labels[g] = <int>((atan2(sine, cosine) / (2 * M_PI) + 1) * n_classes + 0.5) % n_classes


def shrink(
    const float[:, ::1] plane, const float[:, ::1] pilot, const int[:, :, ::1] corners,
    const unsigned char[::1] labels,
    const float[:, :, :, ::1] analysis, const float[:, :, :, ::1] synthesis,
    const float[:, ::1] window, float level, bint favour_sparse,
):
    """Return (top, left, totals): the sums of the shrunken patches, and of their weights.

    Group g uses analysis[labels[g]], of shape (1 or 2 parts, pixels a part, atoms a part), and
    synthesis[labels[g]], with the last two swapped. With a pilot the shrinkage is Wiener's, else a
    smooth threshold.
    """
    cdef Py_ssize_t size = corners.shape[1], height = window.shape[0], width = window.shape[1]
    cdef Py_ssize_t n = height * width, n_parts = analysis.shape[1]
    cdef Py_ssize_t n_in = analysis.shape[2], n_out = analysis.shape[3], n_atoms = n_parts * n_out
    cdef Py_ssize_t label, g, b, i, j, count, n_codes = size * n_atoms
    cdef Py_ssize_t batch = max(BATCH // size, 1)
    cdef int top = corners[0, 0, 0], left = corners[0, 0, 1], bottom = top, right = left
    for g in range(corners.shape[0]):
        for i in range(size):
            top, bottom = min(top, corners[g, i, 0]), max(bottom, corners[g, i, 0])
            left, right = min(left, corners[g, i, 1]), max(right, corners[g, i, 1])
    cdef float[:, :, ::1] totals = np.zeros(
        (2, bottom - top + height, right - left + width), np.float32
    )
    cdef bint guided = pilot is not None
    cdef Stack stack = Stack(size, height, width, folded=n_parts == 2)
    cdef Work work
    cdef Arena arena = measuring()
    lay_out(&work, &arena, 2 * batch * size, n, n_atoms)
    _room = allocate(&arena)
    lay_out(&work, &arena, 2 * batch * size, n, n_atoms)
    cdef float* rows = work.rows
    cdef float* codes = work.codes
    cdef const float* bell = &window[0, 0]
    cdef float* gains
    cdef const int* members[BATCH]
    cdef float weights[BATCH]
    with nogil:
        for label in range(analysis.shape[0]):
            g = 0
            while True:
                count = 0
                while g < corners.shape[0] and count < batch:
                    members[count] = &corners[g, 0, 0]
                    count += labels[g] == label
                    g += 1
                if count == 0:
                    break

                for b in range(count):
                    read_group(plane, members[b], stack, rows + b * size * n)
                    if guided:
                        read_group(pilot, members[b], stack, rows + (count + b) * size * n)
                apply(rows, (1 + guided) * count * size, &analysis[label, 0, 0, 0], n_parts, n_in,
                      n_out, codes)
                for b in range(count):
                    gains = codes + (count + b * guided) * n_codes
                    if guided:
                        wiener(codes + b * n_codes, gains, n_codes, level)
                    else:
                        pooled_threshold(codes + b * n_codes, size, n_atoms, level, work.pooled,
                                         gains)
                    weights[b] = 1 / dot(gains, gains, n_codes) if favour_sparse else 1
                apply(codes, count * size, &synthesis[label, 0, 0, 0], n_parts, n_out, n_in, rows)

                for b in range(count):
                    for j in range(n):
                        work.taper[j] = weights[b] * bell[j]
                    add_group(rows + b * size * n, members[b], stack, work.taper, top, left, totals)
    return top, left, totals.base


def average(float[:, :, ::1] totals, const float[:, ::1] plane, float[:, ::1] out):
    """out = sums / weights, or the plane where there is no weight. Clears the totals."""
    cdef Py_ssize_t x, y, width = plane.shape[1]
    cdef float* sums
    cdef float* weights
    cdef const float* row
    cdef float kept
    with nogil:
        for y in range(plane.shape[0]):
            sums, weights, row = &totals[0, y, 0], &totals[1, y, 0], &plane[y, 0]
            for x in range(width):
                kept = row[x]
                sums[x] = sums[x] / weights[x] if weights[x] > 0 else kept
            memcpy(&out[y, 0], sums, 4 * width)
            memset(sums, 0, 4 * width)
            memset(weights, 0, 4 * width)
