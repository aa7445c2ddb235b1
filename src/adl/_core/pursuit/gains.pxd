# Choosing the atom that would lower the residual most. With c its correlation with the residual
# and n its squared distance from the support's span, an atom would lower the energy by c^2 / n.

from adl._core.simd.peaks cimport block_count, block_size, block_vectors, highest
from adl._core.simd.vector cimport (
    Vec, broadcast, epsilon, lanes, largest, load, maximum, real, store,
)


cdef inline real damping(const real* like) noexcept nogil:
    """Shrinking loses digits of n; adding this keeps that from favouring nearly dependent atoms."""
    return 1024 * epsilon(like)


cdef inline real gain_of(real c, real n) noexcept nogil:
    return c * c / (max(n, 0) + damping(&n))


cdef inline Py_ssize_t best_gain(
    const real* overlaps, real step, real shrink, Py_ssize_t n_atoms, double norm,
    real* correlations, real* distances,  # in and out
    real* gains, real* peaks,  # out; gains are shares of norm^2, and may overwrite overlaps
) noexcept nogil:
    """Set c -= step * overlaps and n -= shrink * overlaps^2; return the best atom, or -1."""
    cdef Py_ssize_t block, v, at, width = lanes(gains)
    cdef Vec[real] overlap, c, n, gain, peak
    cdef Vec[real] unit = broadcast(<real>min(1 / norm, largest(gains)))
    cdef Vec[real] zero = broadcast(<real>0)
    cdef Vec[real] added = broadcast(<real>(damping(<const real*>gains) / (1 if shrink else 32)))
    for block in range(block_count(gains, n_atoms)):
        peak = broadcast(<real>0)
        for v in range(block_vectors(gains)):
            at = block * block_size(gains) + v * width
            overlap = load(overlaps + at)
            c = load(correlations + at) - broadcast(step) * overlap
            n = load(distances + at) - broadcast(shrink) * overlap * overlap
            store(correlations + at, c)
            store(distances + at, n)
            c = c * unit
            gain = c * c / (maximum(n, zero) + added)
            store(gains + at, gain)
            peak = maximum(peak, gain)
        store(peaks + block * width, peak)
    at = highest(gains, n_atoms, False, peaks)
    return at if at >= 0 and gains[at] > 0 else -1
