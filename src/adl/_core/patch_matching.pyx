"""Grouping similar patches. A patch is named by its corner: (row, column)."""

from adl._core.patch_moves cimport copy_patch
from adl._core.threshold cimport threshold_work_size, top_k
from adl._core.vector cimport Vec, broadcast, lanes, largest, load, store

import numpy as np

cdef enum:
    REACH = 32  # corners searched along each axis; a multiple of two vectors

SEARCH_SIDE = REACH


cdef inline Vec[float] add_square(Vec[float] total, Vec[float] a) noexcept nogil:
    return total + a * a


cdef inline void store_closeness(float* target, Vec[float] distance) noexcept nogil:
    store(target, broadcast(<float>1) / (distance + broadcast(<float>1e-20)))


cdef void score_window(
    const float* window, Py_ssize_t stride, const float* patch,
    Py_ssize_t height, Py_ssize_t width, float* scores,
) noexcept nogil:
    """1 / |candidate - patch|^2 at every corner, four rows of two vectors at a time."""
    cdef Py_ssize_t block, i, j, top, left, n = lanes(window)
    cdef Vec[float] a, b, c, d, e, f, g, h, pixel
    cdef const float* at
    cdef float* out
    for block in range(REACH * REACH // (8 * n)):
        top, left = block * 2 * n // REACH * 4, block * 2 * n % REACH
        a = broadcast(<float>0)
        b, c, d, e, f, g, h = a, a, a, a, a, a, a
        for i in range(height):
            for j in range(width):
                pixel = broadcast(<float>patch[i * stride + j])
                at = window + (top + i) * stride + left + j
                a = add_square(a, load(at) - pixel)
                b = add_square(b, load(at + n) - pixel)
                c = add_square(c, load(at + stride) - pixel)
                d = add_square(d, load(at + stride + n) - pixel)
                e = add_square(e, load(at + 2 * stride) - pixel)
                f = add_square(f, load(at + 2 * stride + n) - pixel)
                g = add_square(g, load(at + 3 * stride) - pixel)
                h = add_square(h, load(at + 3 * stride + n) - pixel)
        out = scores + top * REACH + left
        store_closeness(out, a)
        store_closeness(out + n, b)
        store_closeness(out + REACH, c)
        store_closeness(out + REACH + n, d)
        store_closeness(out + 2 * REACH, e)
        store_closeness(out + 2 * REACH + n, f)
        store_closeness(out + 3 * REACH, g)
        store_closeness(out + 3 * REACH + n, h)


def match(const float[:, ::1] plane, Py_ssize_t height, Py_ssize_t width, int[:, :, ::1] corners):
    """Follow each corners[g, 0] with the corners of the nearest patches around it, nearest first.

    The plane's values must be of order one, and the window must hold enough corners.
    """
    cdef Py_ssize_t g, i, j, rank, top, left, y, x, size = corners.shape[1]
    cdef Py_ssize_t n_tops = plane.shape[0] - height + 1, n_lefts = plane.shape[1] - width + 1
    cdef Py_ssize_t rows = min(n_tops, <Py_ssize_t>REACH), columns = min(n_lefts, <Py_ssize_t>REACH)
    cdef Py_ssize_t stride = REACH + width
    cdef float[:, ::1] window = np.zeros((REACH + height, stride), np.float32)
    cdef float[::1] work = np.empty(threshold_work_size(REACH * REACH), np.float32)
    cdef float scores[REACH * REACH]
    cdef float best[REACH * REACH]
    cdef int found[REACH * REACH]
    with nogil:
        for g in range(corners.shape[0]):
            y, x = corners[g, 0, 0], corners[g, 0, 1]
            top = min(max(y - REACH // 2, 0), n_tops - rows)
            left = min(max(x - REACH // 2, 0), n_lefts - columns)
            copy_patch(&plane[top, left], 4 * plane.shape[1], rows + height - 1,
                       4 * (columns + width - 1), &window[0, 0], 4 * stride)
            score_window(&window[0, 0], stride, &window[y - top, x - left], height, width, scores)
            for j in range(columns, REACH):
                for i in range(rows):
                    scores[i * REACH + j] = 0
            scores[(y - top) * REACH + x - left] = largest(&work[0])
            if top_k[float](scores, rows * REACH, size, best, found, &work[0]) != size:
                with gil:
                    raise FloatingPointError("Patch distances are not finite.")
            for i in range(size):
                rank = 0
                for j in range(size):
                    rank += <int>(best[j] > best[i]) | (<int>(best[j] == best[i]) & <int>(j < i))
                corners[g, rank, 0] = top + found[i] // REACH
                corners[g, rank, 1] = left + found[i] % REACH
