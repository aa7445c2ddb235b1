"""Steps on a plane with missing pixels, where the mask is 1. Borders are mirrored."""

import numpy as np

cdef float OVERSHOOT = 1.7


def halve(const float[:, ::1] plane, const unsigned char[:, ::1] missing):
    """The means of the known pixels in 2 x 2 blocks, and the mask of blocks that have none.

    The plane must be zero where it is missing, and so is the result.
    """
    cdef Py_ssize_t y, x, up, down, left, right, height = plane.shape[0], width = plane.shape[1]
    cdef float[:, ::1] means = np.empty(((height + 1) // 2, (width + 1) // 2), np.float32)
    cdef unsigned char[:, ::1] empty = np.empty_like(means.base, np.uint8)
    cdef int count
    with nogil:
        for y in range(means.shape[0]):
            up, down = 2 * y, min(2 * y + 1, height - 1)
            for x in range(means.shape[1]):
                left, right = 2 * x, min(2 * x + 1, width - 1)
                count = 4 - (missing[up, left] + missing[up, right]
                             + missing[down, left] + missing[down, right])
                means[y, x] = (plane[up, left] + plane[up, right]
                               + plane[down, left] + plane[down, right]) / max(count, 1)
                empty[y, x] = count == 0
    return means.base, empty.base


def interpolate(float[:, ::1] plane, const Py_ssize_t[::1] places, const float[:, ::1] halved):
    """Set the pixels at the flat, ascending `places` bilinearly, and return the Laplacian."""
    cdef Py_ssize_t i, x, y = 0, row, column, height = plane.shape[0], width = plane.shape[1]
    cdef float[:, ::1] laplacian = np.empty((height, width), np.float32)
    cdef const float* here
    cdef const float* above
    cdef const float* below
    with nogil:
        for i in range(places.shape[0]):
            while places[i] >= (y + 1) * width:
                y += 1
            x = places[i] - y * width
            row = min(max(y // 2 + 2 * (y & 1) - 1, 0), halved.shape[0] - 1)
            column = min(max(x // 2 + 2 * (x & 1) - 1, 0), halved.shape[1] - 1)
            plane[y, x] = (9. * halved[y // 2, x // 2] + halved[row, column]
                           + 3. * (halved[row, x // 2] + halved[y // 2, column])) / 16
        for y in range(height):
            here = &plane[y, 0]
            above, below = &plane[max(y - 1, 0), 0], &plane[min(y + 1, height - 1), 0]
            for x in range(width):
                laplacian[y, x] = (above[x] - here[x]) + (below[x] - here[x])
            for x in range(1, width):
                laplacian[y, x] += here[x - 1] - here[x]
            for x in range(width - 1):
                laplacian[y, x] += here[x + 1] - here[x]
    return laplacian.base


def relax(
    float[:, ::1] plane, const Py_ssize_t[::1] places, float[:, ::1] laplacian, float tension,
    Py_ssize_t sweeps,
):
    """Successive over-relaxation on |Laplacian|^2 + tension |gradient|^2; updates `laplacian`."""
    cdef Py_ssize_t i, x, y, up, down, left, right, degree
    cdef Py_ssize_t height = plane.shape[0], width = plane.shape[1]
    cdef float change, own = 4 + tension
    cdef float rates[5]
    for degree in range(1, 5):
        rates[degree] = OVERSHOOT / (degree * (degree + 1 + tension))
    with nogil:
        for _ in range(sweeps):
            y = 0
            for i in range(places.shape[0]):
                while places[i] >= (y + 1) * width:
                    y += 1
                x = places[i] - y * width
                up, down = max(y - 1, 0), min(y + 1, height - 1)
                left, right = max(x - 1, 0), min(x + 1, width - 1)
                change = rates[down - up + right - left] * (
                    own * laplacian[y, x] - (laplacian[up, x] + laplacian[down, x])
                    - (laplacian[y, left] + laplacian[y, right])
                )
                plane[y, x] += change
                laplacian[up, x] += change
                laplacian[down, x] += change
                laplacian[y, left] += change
                laplacian[y, right] += change
                laplacian[y, x] -= <float>4 * change


def advance(
    const unsigned char[:, ::1] missing, float[:, ::1] previous, const float[:, ::1] now,
    const float[:, ::1] known, float momentum, float feedback,
):
    """previous = now, moved away from `previous` where missing and towards `known` elsewhere."""
    cdef Py_ssize_t i
    cdef const unsigned char* unknown = &missing[0, 0]
    cdef float* out = &previous[0, 0]
    cdef const float* here = &now[0, 0]
    cdef const float* target = &known[0, 0]
    cdef float onward, back
    with nogil:
        for i in range(now.shape[0] * now.shape[1]):
            onward, back = momentum * (here[i] - out[i]), feedback * (target[i] - here[i])
            out[i] = here[i] + (onward if unknown[i] else back)
