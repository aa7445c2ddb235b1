"""Pooled analysis codes of every patch of an image, in one pass.

An image is cut into upright strips one vector wide. Each lane follows one column of patches down
the strip, so a patch and its code live only in the first-level cache.
"""

from libc.string cimport memset

from adl._core.analysis.lane_ranks cimport keep_largest
from adl._core.simd.arena cimport Arena, allocate, carve, measuring
from adl._core.simd.blas cimport gemm
from adl._core.simd.vector cimport Vec, broadcast, lanes, larger, load, real, root, store

import numpy as np

cdef enum:  # the block of scores that is held in registers
    ROWS = 4
    ATOMS = 3

cdef cppclass Block[T]:  # ROWS patches of each lane. The last axis of every array is the lane.
    Py_ssize_t size, n_atoms  # pixels of a patch, and filters
    Py_ssize_t n_ranked  # n_atoms, padded with zeros as keep_largest needs
    Py_ssize_t stride  # between the codes of two rows
    Py_ssize_t n_sums
    T* patches  # (pixel, row)
    T* gains  # (row,)
    T* codes  # (row, atom)
    T* ranked  # (n_ranked,), scratch
    T* sums  # (cell row, atom, sign), over the strip so far


cdef inline void lay_out(Block[real]* b, Arena* arena) noexcept:
    cdef Py_ssize_t width = lanes(<const real*>NULL)
    b.n_ranked = rounded_up(b.n_atoms, 8)
    b.stride = (b.n_ranked + ATOMS) * width
    carve[real](arena, &b.patches, b.size * ROWS * width)
    carve[real](arena, &b.gains, ROWS * width)
    carve[real](arena, &b.codes, ROWS * b.stride)
    carve[real](arena, &b.ranked, b.n_ranked * width)
    carve[real](arena, &b.sums, b.n_sums * width)


cdef inline Py_ssize_t rounded_up(Py_ssize_t n, Py_ssize_t step) noexcept nogil:
    return (n + step - 1) // step * step


cdef inline void copy_strip(
    const real* image, Py_ssize_t height, Py_ssize_t width, Py_ssize_t channels,
    Py_ssize_t left, Py_ssize_t side, real* strip,
) noexcept nogil:
    """The pixels under one strip's patches, as (row, channel, column); borders are repeated."""
    cdef Py_ssize_t span = lanes(image) + side - 1, y, x, channel
    cdef const real* row
    for y in range(rounded_up(height, ROWS) + side - 1):
        row = image + min(max(y - side // 2, 0), height - 1) * width * channels
        for channel in range(channels):
            for x in range(span):
                strip[x] = row[min(max(left + x - side // 2, 0), width - 1) * channels + channel]
            strip += span


cdef inline void extract(
    Block[real]* b, const real* strip, Py_ssize_t stride, const Py_ssize_t* offsets, real floor
) noexcept nogil:
    """Read the patches, and set their gains 1 / sqrt(variance + floor).

    Filters sum to zero, so any constant may stand for the mean; a pixel makes flat patches exact.
    """
    cdef Py_ssize_t width = lanes(strip), size = b.size, i
    cdef real* patches = b.patches
    cdef Vec[real] share = broadcast(<real>1 / size), pixel, mean, variance
    cdef Vec[real] first[ROWS]
    cdef Vec[real] total[ROWS]
    cdef Vec[real] squares[ROWS]
    cdef int row
    for row in range(ROWS):
        first[row] = load(strip + row * stride)
        total[row] = squares[row] = broadcast(<real>0)
    for i in range(size):
        for row in range(ROWS):
            pixel = load(strip + row * stride + offsets[i]) - first[row]
            total[row] = total[row] + pixel
            squares[row] = squares[row] + pixel * pixel
            store(patches + (i * ROWS + row) * width, pixel)
    for row in range(ROWS):
        mean = total[row] * share
        variance = squares[row] * share - mean * mean
        store(b.gains + row * width, broadcast(<real>1) / root(variance + broadcast(floor)))


cdef inline void analyse(Block[real]* b, const real* filters) noexcept nogil:
    """Set the codes to the patches' products with filters packed as (group, pixel, atom)."""
    cdef Py_ssize_t width = lanes(filters), group, i
    cdef const real* patches = b.patches
    cdef Vec[real] sums[ROWS][ATOMS]
    cdef Vec[real] pixel
    cdef int row, j
    for group in range((b.n_atoms + ATOMS - 1) // ATOMS):
        for row in range(ROWS):
            for j in range(ATOMS):
                sums[row][j] = broadcast(<real>0)
        for i in range(b.size):
            for row in range(ROWS):
                pixel = load(patches + (i * ROWS + row) * width)
                for j in range(ATOMS):
                    sums[row][j] = sums[row][j] + broadcast(filters[j]) * pixel
            filters += ATOMS
        for row in range(ROWS):
            for j in range(ATOMS):
                store(b.codes + row * b.stride + (group * ATOMS + j) * width, sums[row][j])


cdef inline void add_parts(Block[real]* b, const real* weights, real* cell) noexcept nogil:
    """Add the weighted positive and negative part of each code to its own sum."""
    cdef Py_ssize_t width = lanes(cell), stride = b.stride, i
    cdef const real* codes = b.codes
    cdef Vec[real] zero = broadcast(<real>0), code, above, positive, negative
    cdef Vec[real] factors[ROWS]
    cdef bint reached = False
    cdef int row
    for row in range(ROWS):
        factors[row] = broadcast(weights[row]) * load(<const real*>b.gains + row * width)
        reached |= weights[row] != 0
    if not reached:
        return
    for i in range(b.n_atoms):
        positive, negative = load(cell), load(cell + width)
        for row in range(ROWS):
            code = load(codes + row * stride + i * width)
            above = larger(code, zero)
            positive = positive + factors[row] * above
            negative = negative + factors[row] * (above - code)
        store(cell, positive)
        store(cell + width, negative)
        cell += 2 * width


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
    cdef Py_ssize_t size = side * side * channels, n_sums = n_rows * 2 * n_atoms
    cdef Py_ssize_t tall = rounded_up(height, ROWS)
    atoms = np.zeros((rounded_up(n_atoms, ATOMS), size), dtype)
    atoms[:n_atoms] = np.reshape(filters, (n_atoms, size))
    cdef real[::1] packed = atoms.reshape(-1, ATOMS, size).swapaxes(1, 2).ravel()
    taller = np.zeros((n_rows, tall), dtype)
    taller[:, :height] = row_weights
    cdef real[:, ::1] weights = taller
    down, across, depth = np.indices((side, side, channels), np.intp, sparse=True)
    cdef Py_ssize_t[::1] offsets = ((down * channels + depth) * span + across).ravel()
    cdef real[:, ::1] strip = np.empty((tall + side - 1, channels * span), dtype)
    cdef Block[real] b
    cdef Arena arena = measuring()
    b.size, b.n_atoms, b.n_sums = size, n_atoms, n_sums
    lay_out[real](&b, &arena)
    _room = allocate(&arena)
    lay_out[real](&b, &arena)
    memset(b.codes, 0, ROWS * b.stride * sizeof(real))
    result = np.zeros((n_images, n_columns, n_sums), dtype)
    cdef real[:, :, ::1] pooled = result

    cdef Py_ssize_t task, image, left, block, y, cell, i
    cdef Py_ssize_t n_strips = rounded_up(width, n_lanes) // n_lanes
    with nogil:
        for task in range(n_images * n_strips):
            image, left = task // n_strips, task % n_strips * n_lanes
            copy_strip[real](&images[image, 0, 0, 0], height, width, channels, left, side,
                             &strip[0, 0])
            memset(b.sums, 0, n_sums * n_lanes * sizeof(real))
            for block in range(tall // ROWS):
                y = block * ROWS
                extract[real](&b, &strip[y, 0], strip.shape[1], &offsets[0], floor)
                analyse[real](&b, &packed[0])
                for i in range(min(<Py_ssize_t>ROWS, height - y)):
                    keep_largest[real](b.codes + i * b.stride, b.n_ranked, k, b.ranked)
                for cell in range(n_rows):
                    add_parts[real](&b, &weights[cell, y], b.sums + cell * 2 * n_atoms * n_lanes)
            gemm[real](False, True, n_columns, n_sums, min(n_lanes, width - left),
                       1, &column_weights[0, left], width, b.sums, n_lanes,
                       1, &pooled[image, 0, 0], n_sums)
    return result.reshape(n_images, n_columns, n_rows, n_atoms, 2)
