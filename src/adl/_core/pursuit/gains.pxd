# Choosing the atom that would lower the residual most. With c its correlation with the residual
# and n its squared distance from the support's span, an atom would lower the energy by c^2 / n.

from libc.math cimport INFINITY

from adl._core.pursuit.dictionary cimport Atoms, Scratch, subtract_overlaps
from adl._core.pursuit.support cimport Support
from adl._core.simd.peaks cimport block_count, block_size, block_vectors, highest
from adl._core.simd.vector cimport (
    Vec, broadcast, epsilon, lanes, largest, load, maximum, real, store,
)

cdef cppclass Gains[T]:  # of one signal
    T* correlations  # c, one an atom
    T* distances  # n, one an atom
    double norm  # of the signal; gains are shares of its square


cdef inline real damping(const real* like) noexcept nogil:
    """Shrinking loses digits of n; adding this keeps that from favouring nearly dependent atoms."""
    return 1024 * epsilon(like)


cdef inline real gain_of(real c, real n) noexcept nogil:
    return c * c / (max(n, 0) + damping(&n))


cdef inline void withdraw(Gains[real]* g, Py_ssize_t atom) noexcept nogil:
    """Offer an atom no more."""
    g.distances[atom] = INFINITY


cdef inline Py_ssize_t best_gain(
    Gains[real]* g, Py_ssize_t n_atoms, real step, real shrink,
    real* scores,  # in: each atom's overlap with a direction; out: its gain
    real* peaks,  # out
) noexcept nogil:
    """Set c -= step * overlaps and n -= shrink * overlaps^2; return the best atom, or -1."""
    cdef Py_ssize_t block, v, at, width = lanes(scores)
    cdef real* correlations = g.correlations
    cdef real* distances = g.distances
    cdef Vec[real] overlap, c, n, gain, peak, zero = broadcast(<real>0)
    cdef Vec[real] unit = broadcast(<real>min(1 / g.norm, largest(scores)))
    cdef Vec[real] added = broadcast(<real>(damping(<const real*>scores) / (1 if shrink else 32)))
    for block in range(block_count(scores, n_atoms)):
        peak = zero
        for v in range(block_vectors(scores)):
            at = block * block_size(scores) + v * width
            overlap = load(scores + at)
            c = load(correlations + at) - broadcast(step) * overlap
            n = load(distances + at) - broadcast(shrink) * overlap * overlap
            store(correlations + at, c)
            store(distances + at, n)
            c = c * unit
            gain = c * c / (maximum(n, zero) + added)
            store(scores + at, gain)
            peak = maximum(peak, gain)
        store(peaks + block * width, peak)
    at = highest(scores, n_atoms, False, peaks)
    return at if at >= 0 and scores[at] > 0 else -1


cdef inline Py_ssize_t take_off(
    Gains[real]* g, Atoms[real]* D, Support[real]* s, const real* direction, real step,
    real shrink, Scratch[real]* scratch,
) noexcept nogil:
    """`best_gain`, as the residual loses `step` times a combination of the support's atoms."""
    subtract_overlaps[real](D, s, direction, NULL, scratch.scores, scratch)
    return best_gain[real](g, D.n_atoms, -step, shrink, scratch.scores, scratch.peaks)
