"""Column-major rows as row-major ones, in tiles that stay in cache."""

from adl._core.simd.vector cimport real

cdef enum:
    TILE_ROWS = 256
    TILE_COLUMNS = 8  # cache ways: at a stride of a power of two, more columns evict each other


def copy(const real[:, :] source, real[:, ::1] out):
    """out[:] = source, whose rows are adjacent in memory."""
    cdef Py_ssize_t n = out.shape[0], d = out.shape[1], stride = source.strides[1]
    cdef Py_ssize_t top = 0, left, i, j
    cdef const char* column
    cdef real* row
    with nogil:
        while top < n:
            left = 0
            while left + TILE_COLUMNS <= d:
                for i in range(top, min(top + TILE_ROWS, n)):
                    column, row = <const char*>&source[i, left], &out[i, left]
                    for j in range(TILE_COLUMNS):
                        row[j] = (<const real*>(column + j * stride))[0]
                left += TILE_COLUMNS
            for j in range(left, d):
                for i in range(top, min(top + TILE_ROWS, n)):
                    out[i, j] = source[i, j]
            top += TILE_ROWS
