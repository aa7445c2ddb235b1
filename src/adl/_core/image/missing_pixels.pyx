"""Steps on a plane with missing pixels, where the mask is 1. Borders are mirrored.

A plane has three axes, of which the first two may have length one. `places` are the flat,
ascending indices of its missing pixels.
"""

import numpy as np

cdef float OVERSHOOT = 1.7

cdef struct Row:
    Py_ssize_t start, z, y  # its first flat index, and where it lies


cdef inline void seek(Row* row, Py_ssize_t place, const Py_ssize_t* shape) noexcept nogil:
    """Move on to the row that holds a place."""
    while place >= row.start + shape[2]:
        row.start, row.y = row.start + shape[2], row.y + 1
        if row.y == shape[1]:
            row.z, row.y = row.z + 1, 0


cdef inline Py_ssize_t second_nearest(Py_ssize_t at, Py_ssize_t n_halved) noexcept nogil:
    return min(max(at // 2 + 2 * (at & 1) - 1, 0), n_halved - 1)


def halve(const float[:, :, ::1] plane, const unsigned char[:, :, ::1] missing):
    """The means of the known pixels in blocks of side 2, and the mask of blocks that have none.

    The plane must be zero where it is missing, and so is the result.
    """
    cdef Py_ssize_t z, y, x, right, width = plane.shape[2]
    cdef float[:, :, ::1] sums = np.zeros([(n + 1) // 2 for n in np.shape(plane)], np.float32)
    cdef unsigned char[:, :, ::1] counts = np.zeros_like(sums.base, np.uint8)
    with nogil:
        for z in range(plane.shape[0]):
            for y in range(plane.shape[1]):
                for x in range(sums.shape[2]):
                    right = min(2 * x + 1, width - 1)
                    sums[z // 2, y // 2, x] += plane[z, y, 2 * x] + plane[z, y, right]
                    counts[z // 2, y // 2, x] += 2 - missing[z, y, 2 * x] - missing[z, y, right]
    return sums.base / np.maximum(counts.base, 1), counts.base == 0


def interpolate(
    float[:, :, ::1] plane,  # in and out
    const Py_ssize_t[::1] places, const float[:, :, ::1] halved,
):
    """Set the pixels at `places` linearly along each axis, and return the Laplacian."""
    cdef Py_ssize_t i, z, y, x, row, column, far
    cdef Py_ssize_t depth = plane.shape[0], height = plane.shape[1], width = plane.shape[2]
    cdef float[:, :, ::1] laplacian = np.empty((depth, height, width), np.float32)
    cdef Row at = Row(0, 0, 0)
    cdef float layers[2]
    cdef const float* here
    cdef const float* near[4]
    cdef float* out
    with nogil:
        for i in range(places.shape[0]):
            seek(&at, places[i], plane.shape)
            y, x = at.y, places[i] - at.start
            row, column = second_nearest(y, halved.shape[1]), second_nearest(x, halved.shape[2])
            for far in range(2):
                z = second_nearest(at.z, halved.shape[0]) if far else at.z // 2
                layers[far] = (9. * halved[z, y // 2, x // 2] + halved[z, row, column]
                               + 3. * (halved[z, row, x // 2] + halved[z, y // 2, column])) / 16
            plane[at.z, y, x] = layers[0] + (layers[1] - layers[0]) / 4
        for z in range(depth):
            for y in range(height):
                here, out = &plane[z, y, 0], &laplacian[z, y, 0]
                near[0], near[1] = &plane[z, max(y - 1, 0), 0], &plane[z, min(y + 1, height - 1), 0]
                near[2], near[3] = &plane[max(z - 1, 0), y, 0], &plane[min(z + 1, depth - 1), y, 0]
                for x in range(width):
                    out[x] = ((near[0][x] - here[x]) + (near[1][x] - here[x])
                              + (near[2][x] - here[x]) + (near[3][x] - here[x]))
                for x in range(1, width):
                    out[x] += here[x - 1] - here[x]
                for x in range(width - 1):
                    out[x] += here[x + 1] - here[x]
    return laplacian.base


def relax(
    float[:, :, ::1] plane,  # in and out
    const Py_ssize_t[::1] places,
    float[:, :, ::1] laplacian,  # in and out
    float tension, Py_ssize_t sweeps,
):
    """Successive over-relaxation on |Laplacian|^2 + tension |gradient|^2."""
    cdef Py_ssize_t i, j, x, degree, width = plane.shape[2], layer = plane.shape[1] * width
    cdef Py_ssize_t steps[6]  # to a pixel's neighbours
    cdef Row at
    cdef float change, around
    cdef float* own
    cdef float* pixels = &plane[0, 0, 0]
    cdef float rates[7]
    for degree in range(1, 7):
        rates[degree] = OVERSHOOT / (degree * (degree + 1 + tension))
    with nogil:
        for _ in range(sweeps):
            at = Row(0, 0, 0)
            for i in range(places.shape[0]):
                seek(&at, places[i], plane.shape)
                x, own = places[i] - at.start, &laplacian[0, 0, 0] + places[i]
                steps[0], steps[1] = -layer * (at.z > 0), layer * (at.z < plane.shape[0] - 1)
                steps[2], steps[3] = -width * (at.y > 0), width * (at.y < plane.shape[1] - 1)
                steps[4], steps[5] = x < width - 1, -<Py_ssize_t>(x > 0)
                around, degree = 0, 0
                for j in range(6):
                    if steps[j]:
                        around, degree = around + own[steps[j]], degree + 1
                change = rates[degree] * ((degree + tension) * own[0] - around)
                pixels[places[i]] += change
                own[0] -= degree * change
                for j in range(6):
                    if steps[j]:
                        own[steps[j]] += change


def advance(
    const unsigned char[::1] missing, float[::1] previous, const float[::1] now,
    const float[::1] known, float momentum,
):
    """previous = now, moved away from `previous` where missing; elsewhere `known`."""
    cdef Py_ssize_t i
    cdef const unsigned char* unknown = &missing[0]
    cdef float* out = &previous[0]
    cdef const float* here = &now[0]
    cdef const float* target = &known[0]
    cdef float onward, fixed
    with nogil:
        for i in range(now.shape[0]):
            onward, fixed = here[i] + momentum * (here[i] - out[i]), target[i]
            out[i] = onward if unknown[i] else fixed
