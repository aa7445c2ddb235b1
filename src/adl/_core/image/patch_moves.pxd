# Moving one patch between an image and a packed row. The inner loops have a fixed length, so
# that they compile to whole vectors.

from libc.string cimport memcpy

from adl._core.simd.vector cimport real


cdef inline void copy_patch(
    const void* corner, Py_ssize_t stride, Py_ssize_t height, Py_ssize_t width,
    void* out, Py_ssize_t out_stride,
) noexcept nogil:
    """Strides and width are in bytes."""
    cdef const char* source = <const char*>corner
    cdef char* target = <char*>out
    cdef Py_ssize_t j
    for _ in range(height):
        j = 0
        if width >= 32:
            while j + 32 < width:
                memcpy(target + j, source + j, 32)
                j += 32
            memcpy(target + width - 32, source + width - 32, 32)
        elif width >= 8:
            while j + 8 < width:
                memcpy(target + j, source + j, 8)
                j += 8
            memcpy(target + width - 8, source + width - 8, 8)
        else:
            memcpy(target, source, width)
        source += stride
        target += out_stride


cdef inline void add_run(const real* source, real* target, Py_ssize_t n) noexcept nogil:
    """Add n <= 8 values, reading all before writing any."""
    cdef real sums[8]
    cdef Py_ssize_t i
    for i in range(n):
        sums[i] = target[i] + source[i]
    for i in range(n):
        target[i] = sums[i]


cdef inline void add_patch(
    const real* patch, Py_ssize_t height, Py_ssize_t width, real* corner, Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t j
    for _ in range(height):
        j = 0
        while j + 8 <= width:
            add_run(patch + j, corner + j, 8)
            j += 8
        if width & 4:
            add_run(patch + j, corner + j, 4)
            j += 4
        if width & 2:
            add_run(patch + j, corner + j, 2)
            j += 2
        if width & 1:
            corner[j] += patch[j]
        patch += width
        corner += stride
