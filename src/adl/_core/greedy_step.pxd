# Least squares on a growing support, as the greedy pursuits share it.

from libc.math cimport sqrt

from adl._core.blas cimport axpy
from adl._core.dictionary cimport Dictionary, length, observe, support_products, synthesise
from adl._core.support cimport Support, append, least_pivot, move, solve
from adl._core.vector cimport Vec, broadcast, epsilon, lane_sum, lanes, load, magnitude, real


cdef inline real* admit(
    Support[real]* s, Py_ssize_t atom, real correlation, real squared_length, double norm
) noexcept nogil:
    """Add an atom, whose overlaps are in s.given, and refit by least squares.

    Returns the new direction as `append` does, or NULL if the atom offers only rounding error.
    """
    cdef Py_ssize_t j = 0
    cdef real pivot = squared_length - solve[real](s)
    cdef Vec[real] bulks = broadcast(<real>0), weights = bulks
    while j < s.size:  # the sizes of the terms that cancel in the correlation and in the pivot
        bulks = bulks + magnitude(load(s.coefs + j) * load(s.given + j))
        weights = weights + load(s.solved + j) * load(s.solved + j)
        j += lanes(s.coefs)
    cdef real bulk = lane_sum(bulks)
    # In double precision, also refuse directions that are the rounding of float32 atoms.
    cdef real spread = (1 + lane_sum(weights) / 4) * (4 if real is double else 1)
    if not pivot > least_pivot(<real>(squared_length * spread)):
        return NULL
    if not abs(correlation) > 4 * epsilon(s.coefs) * (norm * sqrt(squared_length) + bulk):
        return NULL
    move(s, <real>(correlation / pivot))
    return append(s, atom, <real>(correlation / pivot), pivot)


cdef inline void refine(
    Dictionary[real]* D, Support[real]* s, const real* x, const unsigned char* observed,
    double norm, real* signal,
) noexcept nogil:
    """Large coefficients cancel each other and lose digits; the true residual restores them."""
    cdef Py_ssize_t _, d = D.n_features
    if not s.size or length(s.coefs, s.size) <= 3 * norm:
        return
    for _ in range(2):
        synthesise(D, s, <const real*>s.coefs, signal)
        axpy(<real>-1, x, signal, d)
        observe(<const real*>signal, observed, d, signal)
        support_products(D, s, <const real*>signal)
        solve[real](s)
        move(s, <real>1)
