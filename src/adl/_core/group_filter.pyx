"""Shrinking groups of similar patches: a Haar transform across a group, an analysis
dictionary within each row. Group sizes are powers of two, and atom 0 is constant.
"""

from libc.math cimport M_PI, atan2

from adl._core.blas cimport dot, gemm
from adl._core.patch_moves cimport add_patch, copy_patch

import numpy as np

cdef enum:
    BATCH_ROWS = 256


cdef inline void butterfly(float* a, float* b, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    cdef float x, y
    for i in range(n):
        x, y = a[i] * <float>0.70710678, b[i] * <float>0.70710678
        a[i], b[i] = x + y, x - y


cdef inline void haar(float* rows, Py_ssize_t size, Py_ssize_t n, bint inverse) noexcept nogil:
    """In place; row 0 takes the scaled mean. A butterfly is its own inverse."""
    cdef Py_ssize_t i, gap = size // 2 if inverse else 1
    while 0 < gap < size:
        i = 0
        while i < size:
            butterfly(rows + i * n, rows + (i + gap) * n, n)
            i += 2 * gap
        gap = gap // 2 if inverse else gap * 2


cdef inline void read_group(
    const float* plane, Py_ssize_t stride, const int* corners, Py_ssize_t size,
    Py_ssize_t height, Py_ssize_t width, float* rows,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        copy_patch(plane + corners[2 * i] * stride + corners[2 * i + 1], 4 * stride, height,
                   4 * width, rows + i * height * width, 4 * width)
    haar(rows, size, height * width, False)


cdef inline void scale_row(
    float* codes, float* gains, Py_ssize_t n, float unit, const float* pooled
) noexcept nogil:
    cdef Py_ssize_t j
    cdef float energy
    for j in range(n):
        energy = unit * codes[j] * codes[j] + pooled[j]
        gains[j] = 1 - 1 / (energy * energy + 1)
        codes[j] *= gains[j]


cdef inline float pooled_threshold(
    float* codes, Py_ssize_t size, Py_ssize_t n_atoms, float level, float* pooled, float* gains
) noexcept nogil:
    """Scale all but the mean by e^2 / (e^2 + 1); return the sum of squared gains.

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
    return dot(gains, gains, size * n_atoms)


cdef inline float wiener(float* codes, float* pilot, Py_ssize_t n, float level) noexcept nogil:
    """Scale all but the mean by p^2 / (p^2 + level^2); return the sum of squared gains."""
    cdef Py_ssize_t i
    cdef float mean = codes[0]
    for i in range(n):
        pilot[i] = 1 - level * level / (pilot[i] * pilot[i] + level * level)
        codes[i] *= pilot[i]
    codes[0], pilot[0] = mean, 1
    return dot(pilot, pilot, n)


def read(
    const float[:, ::1] plane, const int[:, :, ::1] corners, Py_ssize_t height, Py_ssize_t width
):
    """Each group's patches after the Haar transform, as (n_groups * size, patch pixels)."""
    cdef Py_ssize_t g, size = corners.shape[1]
    cdef float[:, ::1] rows = np.empty((corners.shape[0] * size, height * width), np.float32)
    with nogil:
        for g in range(corners.shape[0]):
            read_group(&plane[0, 0], plane.shape[1], &corners[g, 0, 0], size, height, width,
                       &rows[g * size, 0])
    return rows.base


def classify(
    const float[:, ::1] plane, const int[:, :, ::1] corners, Py_ssize_t height, Py_ssize_t width,
    int n_classes, unsigned char[::1] labels,
):
    """Label each group by the main direction of its mean patch's diagonal differences."""
    cdef Py_ssize_t g, i, j
    cdef float a, b, cosine, sine  # of twice the angle
    cdef float[:, ::1] rows = np.empty((corners.shape[1], height * width), np.float32)
    cdef float* at
    with nogil:
        for g in range(corners.shape[0]):
            read_group(&plane[0, 0], plane.shape[1], &corners[g, 0, 0], corners.shape[1],
                       height, width, &rows[0, 0])
            cosine = sine = 0
            for i in range(height - 1):
                for j in range(width - 1):
                    at = &rows[0, i * width + j]
                    a, b = at[width + 1] - at[0], at[width] - at[1]
                    cosine += a * a - b * b
                    sine += 2 * a * b
            labels[g] = <int>((atan2(sine, cosine) / (2 * M_PI) + 1) * n_classes + 0.5) % n_classes


def shrink(
    const float[:, ::1] plane, const float[:, ::1] pilot, const int[:, :, ::1] corners,
    const unsigned char[::1] labels,
    const float[:, :, ::1] analysis, const float[:, :, ::1] synthesis,
    const float[:, ::1] window, float level, bint favour_sparse,
):
    """Return (top, left, totals): the sums of the shrunken patches, and of their weights.

    Group g uses analysis[labels[g]] and synthesis[labels[g]], both (n_atoms, patch pixels).
    With a pilot the shrinkage is Wiener's, else a smooth threshold.
    """
    cdef Py_ssize_t size = corners.shape[1], height = window.shape[0], width = window.shape[1]
    cdef Py_ssize_t n = height * width, n_atoms = analysis.shape[1], n_codes = size * n_atoms
    cdef Py_ssize_t label, g, b, i, j, count, y, x, batch = max(BATCH_ROWS // size, 1)
    cdef int top = corners[0, 0, 0], left = corners[0, 0, 1], bottom = top, right = left
    for g in range(corners.shape[0]):
        for i in range(size):
            top, bottom = min(top, corners[g, i, 0]), max(bottom, corners[g, i, 0])
            left, right = min(left, corners[g, i, 1]), max(right, corners[g, i, 1])
    cdef Py_ssize_t stride = right - left + width
    cdef float[:, :, ::1] totals = np.zeros((2, bottom - top + height, stride), np.float32)
    cdef bint guided = pilot is not None
    cdef float[:, ::1] rows = np.empty((2 * batch, size * n), np.float32)
    cdef float[:, ::1] codes = np.empty((2 * batch, n_codes), np.float32)
    cdef float[::1] taper = np.empty(n, np.float32)
    cdef float[::1] pooled = np.empty(n_atoms, np.float32)
    cdef const float* bell = &window[0, 0]
    cdef float* patch
    cdef Py_ssize_t members[BATCH_ROWS]
    cdef float noise[BATCH_ROWS]
    cdef float weight
    with nogil:
        for label in range(analysis.shape[0]):
            g = 0
            while True:
                count = 0
                while g < corners.shape[0] and count < batch:
                    members[count] = g
                    count += labels[g] == label
                    g += 1
                if count == 0:
                    break

                for b in range(count):
                    read_group(&plane[0, 0], plane.shape[1], &corners[members[b], 0, 0], size,
                               height, width, &rows[b, 0])
                    if guided:
                        read_group(&pilot[0, 0], pilot.shape[1], &corners[members[b], 0, 0], size,
                                   height, width, &rows[count + b, 0])
                gemm[float](False, True, (1 + guided) * count * size, n_atoms, n, 1, &rows[0, 0], n,
                            &analysis[label, 0, 0], n, 0, &codes[0, 0], n_atoms)
                for b in range(count):
                    if guided:
                        noise[b] = wiener(&codes[b, 0], &codes[count + b, 0], n_codes, level)
                    else:
                        noise[b] = pooled_threshold(&codes[b, 0], size, n_atoms, level,
                                                    &pooled[0], &codes[batch, 0])
                gemm[float](False, False, count * size, n, n_atoms, 1, &codes[0, 0], n_atoms,
                            &synthesis[label, 0, 0], n, 0, &rows[0, 0], n)

                for b in range(count):
                    haar(&rows[b, 0], size, n, True)
                    weight = 1 / noise[b] if favour_sparse else 1
                    for j in range(n):
                        taper[j] = weight * bell[j]
                    for i in range(size):
                        patch = &rows[b, i * n]
                        for j in range(n):
                            patch[j] *= taper[j]
                        y, x = corners[members[b], i, 0] - top, corners[members[b], i, 1] - left
                        add_patch(patch, height, width, &totals[0, y, x], stride)
                        add_patch(&taper[0], height, width, &totals[1, y, x], stride)
    return top, left, totals.base
