"""Grouping similar patches. A patch is named by its corner: (row, column)."""

from adl._core.analysis.threshold cimport threshold_work_size, top_k
from adl._core.image.patch_moves cimport copy_patch
from adl._core.simd.vector cimport Vec, broadcast, lanes, largest, load, store

import numpy as np

cdef enum:
    MOST = 32  # corners searched, and pixels of a patch, along an axis
    STRIDE = 2 * MOST  # between the rows of the copied window
    TILE = 8  # rows of corners scored at once


cdef inline Vec[float] add_square(Vec[float] total, Vec[float] a) noexcept nogil:
    return total + a * a


cdef inline void score_tile(
    const float* window, const float* patch, Py_ssize_t height, Py_ssize_t width,
    float* scores, Py_ssize_t ld,
) noexcept nogil:
    """1 / |candidate - patch|^2 at TILE rows of one vector of corners."""
    cdef Py_ssize_t i, j, t
    cdef Vec[float] totals[TILE]
    cdef Vec[float] pixel
    for t in range(TILE):
        totals[t] = broadcast(<float>1e-20)
    for i in range(height):
        for j in range(width):
            pixel = broadcast(<float>patch[i * STRIDE + j])
            for t in range(TILE):
                totals[t] = add_square(totals[t], load(window + (i + t) * STRIDE + j) - pixel)
    for t in range(TILE):
        store(scores + t * ld, broadcast(<float>1) / totals[t])


def lay_out(
    const Py_ssize_t[::1] tops, const Py_ssize_t[::1] lefts, const unsigned char[:, ::1] wanted,
    Py_ssize_t height, Py_ssize_t width, Py_ssize_t size,
):
    """Room for groups, led by the patches of a grid that hold a wanted pixel; all, if None."""
    cdef Py_ssize_t i, j, y, x, count = 0
    cdef int[:, :, ::1] corners = np.empty((len(tops) * len(lefts), size, 2), np.intc)
    cdef unsigned char found
    cdef bint everything = wanted is None
    with nogil:
        for i in range(tops.shape[0]):
            for j in range(lefts.shape[0]):
                found, y = everything, 0
                while y < height and not found:
                    for x in range(width):
                        found |= wanted[tops[i] + y, lefts[j] + x]
                    y += 1
                corners[count, 0, 0], corners[count, 0, 1] = tops[i], lefts[j]
                count += found != 0
    return corners.base[:count]


def match(
    const float[:, ::1] plane, Py_ssize_t height, Py_ssize_t width, Py_ssize_t reach,
    int[:, :, ::1] corners,
):
    """Follow each corners[g, 0] with the corners of the nearest patches around it, nearest first.

    The search covers reach x reach corners, which must be enough. Neither that nor a patch's side
    may exceed 32, and the plane's values must be of order one.
    """
    cdef Py_ssize_t g, top, left, y, x, size = corners.shape[1]
    cdef Py_ssize_t n_tops = plane.shape[0] - height + 1, n_lefts = plane.shape[1] - width + 1
    cdef Py_ssize_t rows = min(n_tops, reach), columns = min(n_lefts, reach)
    cdef Py_ssize_t n = lanes(&plane[0, 0]), ld = (columns + n - 1) // n * n
    cdef float[:, ::1] window = np.zeros((STRIDE, STRIDE), np.float32)
    cdef float[::1] work = np.empty(threshold_work_size(MOST * MOST), np.float32)
    cdef int i, j, rank
    cdef float scores[MOST * MOST]
    cdef float best[MOST * MOST]
    cdef int found[MOST * MOST]
    with nogil:
        for g in range(corners.shape[0]):
            y, x = corners[g, 0, 0], corners[g, 0, 1]
            top = min(max(y - reach // 2, 0), n_tops - rows)
            left = min(max(x - reach // 2, 0), n_lefts - columns)
            copy_patch(&plane[top, left], 4 * plane.shape[1], rows + height - 1,
                       4 * (columns + width - 1), &window[0, 0], 4 * STRIDE)
            for i in range((rows + TILE - 1) // TILE):
                for j in range(ld // n):
                    score_tile(&window[i * TILE, j * n], &window[y - top, x - left], height, width,
                               scores + i * TILE * ld + j * n, ld)
            for j in range(columns, ld):
                for i in range(rows):
                    scores[i * ld + j] = 0
            scores[(y - top) * ld + x - left] = largest(&work[0])
            if top_k[float](scores, rows * ld, size, best, found, &work[0]) != size:
                with gil:
                    raise FloatingPointError("Patch distances are not finite.")
            for i in range(size):
                rank = 0
                for j in range(<int>size):
                    rank += (best[j] > best[i]) | (best[j] >= best[i]) & (j < i)
                corners[g, rank, 0] = top + found[i] // <int>ld
                corners[g, rank, 1] = left + found[i] % <int>ld
