# Scratch memory. A kernel has one `lay_out` function, which carves its arrays from an arena.
# Run on an empty arena, that function only measures; run again after `allocate`, it places them:
#
#     cdef Arena arena = measuring()
#     lay_out(&state, &arena)
#     room = allocate(&arena)
#     lay_out(&state, &arena)

from adl._core.simd.vector cimport real

ctypedef fused item:
    float
    double
    short
    int
    Py_ssize_t
    unsigned char

cdef enum:
    CACHE_LINE = 64  # also the widest vector

cdef struct Arena:
    char* start  # NULL while measuring
    Py_ssize_t used  # bytes


cdef inline Arena measuring() noexcept nogil:
    return Arena(NULL, 0)


cdef inline Arena arena_on(void* memory) noexcept nogil:
    """Carve from memory that the caller owns."""
    return Arena(<char*>((<size_t>memory + CACHE_LINE - 1) & -<size_t>CACHE_LINE), 0)


cdef inline void* carve_bytes(Arena* arena, Py_ssize_t size) noexcept nogil:
    """So many bytes, not cleared, or NULL while measuring. They start and end on a cache line."""
    cdef Py_ssize_t place = arena.used
    arena.used += (size + CACHE_LINE - 1) & -<Py_ssize_t>CACHE_LINE
    return arena.start + place if arena.start else NULL


cdef inline void carve(Arena* arena, item** array, Py_ssize_t size) noexcept nogil:
    """Point `array` at so many entries."""
    array[0] = <item*>carve_bytes(arena, size * sizeof(item))


cdef inline Py_ssize_t entries_needed(const Arena* arena, const real* like) noexcept nogil:
    """The length of an array of that type on which what was measured fits, wherever it starts."""
    return (arena.used + CACHE_LINE) // <Py_ssize_t>sizeof(real)


cdef inline object allocate(Arena* arena):
    """Back the arena with what was measured. The memory lasts as long as the result is held."""
    import numpy as np
    cdef unsigned char[::1] room = np.empty(arena.used + CACHE_LINE, np.uint8)
    arena[0] = arena_on(&room[0])
    return room
