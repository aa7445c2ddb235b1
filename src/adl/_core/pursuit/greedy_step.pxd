# Least squares on a growing support, as the greedy pursuits share it.

from libc.math cimport sqrt

from adl._core.pursuit.dictionary cimport Atoms, support_products, synthesise
from adl._core.pursuit.support cimport Support, append, holds, inverse_trace, move, solve
from adl._core.simd.blas cimport axpy
from adl._core.simd.rows cimport length
from adl._core.simd.vector cimport Vec, broadcast, lane_sum, lanes, load, magnitude, real

cdef struct Pursuit:
    Py_ssize_t limit  # the most atoms in a code
    double bound  # stop once the residual's norm is within this
    bint least_squares  # take the atom that gains most, not the most correlated


cdef inline real* admit(
    Atoms[real]* D, Support[real]* s, Py_ssize_t atom, real correlation, real squared_length,
    double norm,
) noexcept nogil:
    """Add a unit atom, whose overlaps are in s.given, and refit by least squares.

    Returns the new direction as `append` does, or NULL if the Gram matrix cannot resolve the step.
    The atom less its projection is a sum with weights (1, -w). Its squared length, the pivot, errs
    by the rounding times 1 + |w|^2, and its correlation by the root of that.
    """
    cdef Py_ssize_t j = 0
    cdef real pivot = squared_length - solve[real](s)
    cdef Vec[real] bulks = broadcast(<real>0), weights = bulks
    while j < s.size:
        bulks = bulks + magnitude(load(s.coefs + j) * load(s.given + j))
        weights = weights + load(s.solved + j) * load(s.solved + j)
        j += lanes(s.coefs)
    cdef real spread = 1 + lane_sum(weights)
    if not pivot > 128 * D.rounding * spread or holds(s, atom):
        return NULL
    if not abs(correlation) > 4 * D.rounding * (norm + lane_sum(bulks)) * sqrt(spread):
        return NULL
    move(s, <real>(correlation / pivot))
    return append(s, atom, <real>(correlation / pivot), pivot)


cdef inline double misfit(
    Atoms[real]* D, Support[real]* s, const real* x, real* signal
) noexcept nogil:
    """Set signal = z D - x, and return its length."""
    synthesise(D, s, <const real*>s.coefs, signal)
    axpy(<real>-1, x, signal, D.n_features)
    return length(signal, D.n_features)


cdef inline bint has_lost_digits(Support[real]* s, double norm) noexcept nogil:
    """Whether the coefficients cancel each other, or the atoms are nearly dependent."""
    return length(s.coefs, s.size) > 3 * norm or inverse_trace[real](s) > 256 + 8 * s.size


cdef inline void refine(
    Atoms[real]* D, Support[real]* s, const real* x, double norm, real* signal
) noexcept nogil:
    """Restore lost digits by fitting the true residual, for as long as that takes much off it."""
    cdef Py_ssize_t _
    cdef double remaining
    for _ in range(6 if has_lost_digits(s, norm) else 0):
        remaining = misfit(D, s, x, signal)
        support_products(D, s, <const real*>signal)
        solve[real](s)
        move(s, <real>1)
        if not length(s.halfway, s.size) > 1e-3 * remaining + D.rounding * norm:
            return
