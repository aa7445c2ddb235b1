"""Grouping similar patches in a box of three axes."""

from libc.string cimport memcpy, memset

from adl._core.analysis.threshold cimport threshold_work_size, top_k
from adl._core.image.stacks cimport Patch, list_pixels, patch_in
from adl._core.simd.arena cimport Arena, allocate, carve, measuring
from adl._core.simd.vector cimport Vec, broadcast, lanes, load, store

import numpy as np

cdef enum:
    TILE = 8  # vectors of candidates scored at once
    WIDEST = 16  # lanes

# A window's corners are scored in strips: one vector of neighbours along the last axis.
cdef struct Search:
    Patch patch
    Py_ssize_t size, n_box
    Py_ssize_t window[3]
    Py_ssize_t across, n_strips  # strips in a row of the window, and in all, up to whole tiles
    float* box  # a copy, with room for a strip to run over its end
    int* strips  # where each starts, from the window's first corner
    int* penalty_strips  # the same in the table of penalties
    float* inside  # for each candidate: 1, or 0 if it only fills up a strip or a tile
    float* scores
    float* best
    int* found
    float* selection


cdef void lay_out(Search* s, Arena* arena) noexcept:
    cdef Py_ssize_t n_scores = s.n_strips * lanes(<float*>NULL)
    carve(arena, &s.patch.pixels, s.patch.n_pixels)
    carve(arena, &s.box, s.n_box + WIDEST)
    carve(arena, &s.strips, s.n_strips)
    carve(arena, &s.penalty_strips, s.n_strips)
    carve(arena, &s.inside, n_scores)
    carve(arena, &s.scores, n_scores)
    carve(arena, &s.best, s.size)
    carve(arena, &s.found, s.size)
    carve(arena, &s.selection, threshold_work_size(n_scores))


cdef void list_strips(Search* s, const float[:, :, ::1] penalties) noexcept nogil:
    cdef Py_ssize_t i, j, z, y, x, n = lanes(s.box)
    cdef bint real
    for i in range(s.n_strips):
        z, y, x = i // s.across // s.window[1], i // s.across % s.window[1], i % s.across * n
        real = z < s.window[0]
        s.strips[i] = real * (z * s.patch.steps[0] + y * s.patch.steps[1] + x)
        s.penalty_strips[i] = real * ((z * penalties.shape[1] + y) * penalties.shape[2] + x)
        for j in range(n):
            s.inside[i * n + j] = real and x + j < s.window[2]


cdef inline void score_tile(
    Search* s, Py_ssize_t first, const float* window, const float* leader, const float* penalties
) noexcept nogil:
    """1 / (|candidate - leader|^2 + penalty) for TILE strips."""
    cdef Py_ssize_t i, t, at
    cdef const float* strips[TILE]
    cdef Vec[float] totals[TILE]
    cdef Vec[float] pixel, difference
    for t in range(TILE):
        strips[t] = window + s.strips[first + t]
        totals[t] = load(penalties + s.penalty_strips[first + t]) + broadcast(<float>1e-20)
    for i in range(s.patch.n_pixels):
        at = s.patch.pixels[i]
        pixel = broadcast(<float>leader[at])
        for t in range(TILE):
            difference = load(strips[t] + at) - pixel
            totals[t] = totals[t] + difference * difference
    for t in range(TILE):
        at = (first + t) * lanes(window)
        store(s.scores + at, load(s.inside + at) / totals[t])


def holding(const unsigned char[:, :, ::1] wanted, const int[::1] corners, tuple sides):
    """Whether each patch holds a wanted pixel."""
    cdef Py_ssize_t g, z, y, x, depth, height, width
    cdef unsigned char[::1] found = np.zeros(corners.shape[0], np.uint8)
    cdef const unsigned char* row
    cdef unsigned char seen
    depth, height, width = sides
    with nogil:
        for g in range(corners.shape[0]):
            seen = 0
            for z in range(depth):
                for y in range(height):
                    row = &wanted[z, y, 0] + corners[g]
                    for x in range(0 if seen else width):
                        seen |= row[x]
            found[g] = seen != 0
    return found.base.view(bool)


def match(
    const float[:, :, ::1] box, const int[::1] leaders, tuple sides, tuple window, Py_ssize_t size,
    const float[:, :, ::1] penalties,
):
    """Each leader's corner, then those of the nearest patches around it: (leaders, size).

    The search covers a `window` of corners, moved to fit in the box, whose values must be of order
    one. penalties[window + offset] is added to the squared distance of a patch at that offset
    from its leader; the table is twice the window, and 16 more along the last axis.
    """
    cdef Search s
    s.patch, s.size, s.n_box = patch_in(box, sides), size, np.size(box)
    s.window[0], s.window[1], s.window[2] = window
    cdef int n = lanes(&box[0, 0, 0])
    s.across = (s.window[2] + n - 1) // n
    s.n_strips = (s.window[0] * s.window[1] * s.across + TILE - 1) // TILE * TILE
    cdef Arena arena = measuring()
    lay_out(&s, &arena)
    _room = allocate(&arena)
    lay_out(&s, &arena)

    cdef int[:, ::1] corners = np.empty((leaders.shape[0], size), np.intc)
    cdef Py_ssize_t g, axis, first, at
    cdef Py_ssize_t within[3]  # the leader's place in its window
    cdef const float* table
    cdef int i, j, rank, others = size - 1
    with nogil:
        memcpy(s.box, &box[0, 0, 0], s.n_box * sizeof(float))
        memset(s.box + s.n_box, 0, WIDEST * sizeof(float))
        list_pixels(&s.patch)
        list_strips(&s, penalties)
        for g in range(leaders.shape[0]):
            first = leaders[g]
            for axis in range(3):
                at = leaders[g] // s.patch.steps[axis] % box.shape[axis]
                within[axis] = max(min(at, s.window[axis] // 2),
                                   at + s.window[axis] + s.patch.sides[axis] - 1 - box.shape[axis])
                first -= within[axis] * s.patch.steps[axis]
            table = &penalties[s.window[0] - within[0], s.window[1] - within[1],
                               s.window[2] - within[2]]
            for i in range(s.n_strips // TILE):
                score_tile(&s, i * TILE, s.box + first, s.box + leaders[g], table)
            s.scores[(within[0] * s.window[1] + within[1]) * s.across * n + within[2]] = 0
            corners[g, 0] = leaders[g]
            if others and top_k[float](
                s.scores, s.n_strips * n, others, s.best, s.found, s.selection
            ) != others:
                with gil:
                    raise FloatingPointError("Patch distances are not finite.")
            for i in range(others):
                rank = 1
                for j in range(others):
                    rank += (s.best[j] > s.best[i]) | (s.best[j] >= s.best[i]) & (j < i)
                corners[g, rank] = first + s.strips[s.found[i] // n] + s.found[i] % n
    return corners.base
