"""Pooled analysis codes of every patch of an image, in one pass.

An image is cut into upright strips one vector wide. Each lane follows one column of patches down
the strip, so a patch and its code live only in the first-level cache.
"""

from adl._core.blas cimport gemm
from adl._core.lane_ranks cimport keep_largest
from adl._core.vector cimport Vec, broadcast, lanes, load, maximum, minimum, real, root, store

import numpy as np


cdef inline void copy_strip(
    const real* image, Py_ssize_t height, Py_ssize_t width, Py_ssize_t channels,
    Py_ssize_t left, Py_ssize_t side, real* strip,
) noexcept nogil:
    """The pixels under one strip's patches, as (row, channel, column); borders are repeated."""
    cdef Py_ssize_t span = lanes(image) + side - 1, y, x, channel
    cdef const real* row
    for y in range(height + side - 1):
        row = image + min(max(y - side // 2, 0), height - 1) * width * channels
        for channel in range(channels):
            for x in range(span):
                strip[x] = row[min(max(left + x - side // 2, 0), width - 1) * channels + channel]
            strip += span


cdef inline void extract(
    const real* strip, const Py_ssize_t* offsets, Py_ssize_t size, real floor, real* patches,
    real* gain,
) noexcept nogil:
    """One patch a lane, and its gain 1 / sqrt(variance + floor).

    Filters sum to zero, so any constant may stand for the mean; a pixel makes flat patches exact.
    """
    cdef Py_ssize_t i
    cdef Vec[real] first = load(strip), total = broadcast(<real>0), squares = total, pixel
    cdef Vec[real] share = broadcast(<real>1 / size)
    for i in range(size):
        pixel = load(strip + offsets[i]) - first
        total = total + pixel
        squares = squares + pixel * pixel
        store(patches + i * lanes(strip), pixel)
    total = total * share
    store(gain, broadcast(<real>1) / root(squares * share - total * total + broadcast(floor)))


cdef inline void analyse(
    const real* patches, Py_ssize_t size, const real* filters, Py_ssize_t n_atoms, real* scores,
) noexcept nogil:
    """The matrix product, eight atoms at a time in registers."""
    cdef Py_ssize_t width = lanes(patches), first, i
    cdef Vec[real] sums[8]
    cdef Vec[real] pixel
    cdef int j
    for first in range(0, n_atoms, 8):
        for j in range(8):
            sums[j] = broadcast(<real>0)
        for i in range(size):
            pixel = load(patches + i * width)
            for j in range(8):
                sums[j] = sums[j] + broadcast(filters[j]) * pixel
            filters += 8
        for j in range(8):
            store(scores + (first + j) * width, sums[j])


cdef inline void add_parts(
    const real* codes, Py_ssize_t n_atoms, const real* gain, real weight, real* cell,
) noexcept nogil:
    """Add the weighted positive and negative part of each code to its own sum."""
    cdef Py_ssize_t width = lanes(codes), i
    cdef Vec[real] zero = broadcast(<real>0), factor = broadcast(weight) * load(gain), code
    for i in range(n_atoms):
        code = load(codes + i * width)
        store(cell, load(cell) + factor * maximum(code, zero))
        store(cell + width, load(cell + width) - factor * minimum(code, zero))
        cell += 2 * width


def aligned_zeros(size, dtype):
    block = np.zeros(size + 16, dtype)
    return block[-block.ctypes.data % 64 // block.itemsize:]


def pool_codes(
    const real[:, :, :, ::1] images, const real[:, :, :, ::1] filters, Py_ssize_t k, real floor,
    const real[:, ::1] row_weights, const real[:, ::1] column_weights,
):
    """Return sums of shape (image, cell column, cell row, atom, sign).

    Filters are (atom, row, column, channel) and sum to zero; weights are (cell, pixel).
    """
    cdef Py_ssize_t n_images = images.shape[0], height = images.shape[1], width = images.shape[2]
    cdef Py_ssize_t channels = images.shape[3], n_atoms = filters.shape[0], side = filters.shape[1]
    cdef Py_ssize_t n_rows = row_weights.shape[0], n_columns = column_weights.shape[0]
    if (filters.shape[2], filters.shape[3], row_weights.shape[1], column_weights.shape[1]) != (
        side, channels, height, width
    ) or not 1 <= k <= n_atoms:
        raise ValueError("The filters, the pooling weights and the images do not fit together.")

    dtype = np.float32 if real is float else np.float64
    cdef Py_ssize_t n_lanes = lanes(&floor), span = n_lanes + side - 1
    cdef Py_ssize_t size = side * side * channels, padded = (n_atoms + 7) // 8 * 8
    cdef Py_ssize_t n_sums = n_rows * 2 * n_atoms
    by_eight = np.zeros((padded, size), dtype)
    by_eight[:n_atoms] = np.reshape(filters, (n_atoms, size))
    cdef real[::1] packed = by_eight.reshape(-1, 8, size).swapaxes(1, 2).ravel()
    down, across, depth = np.indices((side, side, channels), np.intp, sparse=True)
    cdef Py_ssize_t[::1] offsets = ((down * channels + depth) * span + across).ravel()
    cdef real[::1] strip = np.empty((height + side - 1) * channels * span, dtype)
    cdef real[::1] work = aligned_zeros((1 + size + 2 * padded + n_sums) * n_lanes, dtype)
    cdef real* gain = &work[0]
    cdef real* patches = gain + n_lanes
    cdef real* codes = patches + size * n_lanes
    cdef real* ranked = codes + padded * n_lanes
    cdef real* sums = ranked + padded * n_lanes
    result = np.zeros((n_images, n_columns, n_sums), dtype)
    cdef real[:, :, ::1] pooled = result

    cdef Py_ssize_t image, left, y, cell, i
    with nogil:
        for image in range(n_images):
            left = 0
            while left < width:
                copy_strip[real](&images[image, 0, 0, 0], height, width, channels, left, side,
                                 &strip[0])
                for i in range(n_sums * n_lanes):
                    sums[i] = 0
                for y in range(height):
                    extract[real](&strip[y * channels * span], &offsets[0], size, floor, patches,
                                  gain)
                    analyse[real](patches, size, &packed[0], padded, codes)
                    keep_largest[real](codes, padded, k, ranked)
                    for cell in range(n_rows):
                        if row_weights[cell, y] != 0:
                            add_parts[real](codes, n_atoms, gain, row_weights[cell, y],
                                            sums + cell * 2 * n_atoms * n_lanes)
                gemm[real](False, True, n_columns, n_sums, min(n_lanes, width - left),
                           1, &column_weights[0, left], width, sums, n_lanes,
                           1, &pooled[image, 0, 0], n_sums)
                left += n_lanes
    return result.reshape(n_images, n_columns, n_rows, n_atoms, 2)
