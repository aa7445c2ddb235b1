# The Gram matrix of unit atoms in 16-bit fixed point, which is a half or a quarter as much to read.
# An entry errs by at most half a unit, and so does each product with a weight.

from libc.string cimport memset

from adl._core.simd.peaks cimport lowest_bit, row_stride
from adl._core.simd.vector cimport (
    Fixed, bits_above, fixed_lanes, fixed_load, fixed_magnitude, fixed_max, fixed_maximum, fixed_of,
    fixed_store, real,
)

cdef enum:
    FULL_SCALE = 32767  # a Gram entry of one; a product divides by 32768
    GROUP = 64  # atoms under one peak
    SPAN = 128  # atoms whose sums stay in registers
    MOST_TERMS = 160  # beyond this the error leaves too many candidates
    MOST_CANDIDATES = 48


cdef inline Py_ssize_t coarse_stride(Py_ssize_t n_atoms) noexcept nogil:
    return (n_atoms + SPAN - 1) // SPAN * SPAN + 32


cdef inline int nearest(real x) noexcept nogil:
    """Round a value that fits in 16 bits."""
    return <int>(x + <real>32768.5) - 32768


cdef inline void to_fixed(const real* x, real unit, Py_ssize_t n, short* out) noexcept nogil:
    """Round x * unit, which must fit."""
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = nearest(<real>(x[i] * unit))


cdef inline void coarsen_gram(const real* gram, Py_ssize_t n_atoms, short* coarse) noexcept nogil:
    """Write the 16-bit copy of unit atoms' Gram matrix: n_atoms x coarse_stride(n_atoms)."""
    cdef Py_ssize_t i, j, stride = coarse_stride(n_atoms)
    cdef real entry
    for i in range(n_atoms):
        for j in range(n_atoms):
            entry = max(-1, min(gram[i * row_stride(n_atoms) + j], 1))  # rounding can pass one
            coarse[i * stride + j] = nearest(<real>(entry * FULL_SCALE))
        memset(coarse + i * stride + n_atoms, 0, (stride - n_atoms) * sizeof(short))


cdef inline Py_ssize_t span_count(Py_ssize_t n_atoms) noexcept nogil:
    return (n_atoms + SPAN - 1) // SPAN


cdef inline void subtract_rows(
    const short** rows, const Fixed* weights, Py_ssize_t n_rows, Py_ssize_t at, Fixed* total
) noexcept nogil:
    """total -= weights @ rows, over the span of atoms from `at`."""
    cdef Py_ssize_t j, v
    for j in range(n_rows):
        for v in range(SPAN // fixed_lanes()):
            total[v] = total[v] - weights[j] * fixed_load(rows[j] + at + v * fixed_lanes())


cdef inline short coarse_pass(
    const short* start, const short** rows, const Fixed* weights, Py_ssize_t n_rows,
    Py_ssize_t n_atoms, short* out, short* peaks,
) noexcept nogil:
    """out = start - weights @ rows, with each group's lane-wise peak sizes. Returns the top."""
    cdef Py_ssize_t span, at, j, v, width = fixed_lanes(), vectors = GROUP // fixed_lanes()
    cdef Fixed total[16]
    cdef Fixed peak, top = fixed_of(0)
    for span in range(span_count(n_atoms)):
        at = span * SPAN
        for v in range(2 * vectors):
            total[v] = fixed_load(start + at + v * width)
        subtract_rows(rows, weights, n_rows, at, total)
        for j in range(2):
            peak = fixed_of(0)
            for v in range(j * vectors, (j + 1) * vectors):
                fixed_store(out + at + v * width, total[v])
                peak = fixed_maximum(peak, fixed_magnitude(total[v]))
            fixed_store(peaks + (2 * span + j) * width, peak)
            top = fixed_maximum(top, peak)
    return fixed_max(top)


cdef inline Py_ssize_t list_above(
    const short* values, const short* peaks, Py_ssize_t n_atoms, short level, int* groups,
    int* atoms,
) noexcept nogil:
    """List the atoms whose size is above the level, giving up once there are too many."""
    cdef Py_ssize_t i, v, n_groups = 0, count = 0, width = fixed_lanes()
    cdef unsigned long long found
    cdef Fixed sizes, bar = fixed_of(level)
    for i in range((n_atoms + GROUP - 1) // GROUP):
        groups[n_groups] = i * GROUP
        n_groups += bits_above(fixed_load(peaks + i * width), bar) != 0
    for i in range(n_groups):
        found = 0
        for v in range(GROUP // width):
            sizes = fixed_magnitude(fixed_load(values + groups[i] + v * width))
            found |= <unsigned long long>bits_above(sizes, bar) << v * width
        while found and count <= MOST_CANDIDATES:
            atoms[count] = groups[i] + lowest_bit(found)
            count += 1
            found &= found - 1
    return count
