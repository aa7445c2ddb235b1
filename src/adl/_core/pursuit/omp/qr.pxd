# Least squares on a growing support without a Gram matrix. The chosen atoms are kept as L Q, with
# orthonormal rows Q, so errors grow with the condition number and not with its square.
# Here the support's factor is L, and only a signal's observed entries count.

from libc.math cimport cbrt, hypot, sqrt
from libc.string cimport memcpy

from adl._core.pursuit.dictionary cimport Atoms
from adl._core.pursuit.greedy_step cimport Pursuit
from adl._core.pursuit.support cimport Support, factor_row, holds
from adl._core.simd.blas cimport axpy, dot
from adl._core.simd.rows cimport length, observe
from adl._core.simd.thin_products cimport chosen_products, combine_rows
from adl._core.simd.vector cimport epsilon, real

cdef enum:
    WELL_CONDITIONED = 16  # below this, one projection is accurate

cdef cppclass Fit[T]:  # of one signal
    Support[T] support
    const unsigned char* observed  # n_features; NULL if all entries are
    T* residual  # n_features
    T* basis  # Q: limit x n_features
    T* direction  # its newest row
    T advance  # along that
    double norm, remaining  # of the signal, and of the residual
    double rounding  # what the code's precision adds to the residual
    double settled  # the residual's norm when it was last made orthogonal to the span
    double condition  # the longest row of the inverse of L

cdef cppclass Fitter[T]:  # what all signals share
    Pursuit pursuit
    double precision  # of the atoms
    double margin  # an atom's distance from the span must be so many times its rounding
    int* places  # 0, 1, ..., limit - 1
    T* signal  # scratch: n_features


cdef inline void start_fit(
    Fit[real]* fit, const real* x, const unsigned char* observed, Py_ssize_t n_features
) noexcept nogil:
    fit.support.size, fit.condition, fit.rounding, fit.observed = 0, 1, 0, observed
    observe(x, observed, n_features, fit.residual)
    fit.norm = fit.remaining = fit.settled = length[real](fit.residual, n_features)


cdef inline bint is_short(Fitter[real]* fitter, Fit[real]* fit) noexcept nogil:
    """Whether neither limit is reached, nor an exact fit."""
    return (fit.support.size < fitter.pursuit.limit and fit.remaining > 2 * fit.rounding
            and hypot(fit.remaining, fit.rounding) > fitter.pursuit.bound)


cdef inline double project_off(
    Fitter[real]* fitter, Fit[real]* fit, Py_ssize_t d, real* vector, real* parts
) noexcept nogil:
    """Set parts = Q vector, and take them off the vector. Returns the length left."""
    chosen_products[real](fit.basis, d, fitter.places, fit.support.size, vector, parts)
    combine_rows(<const real*>fit.basis, d, <const int*>fitter.places, <const real*>parts,
                 fit.support.size, fitter.signal)
    axpy[real](-1, fitter.signal, vector, d)
    return length[real](vector, d)


cdef inline real substitute(Support[real]* s, const real* parts) noexcept nogil:
    """Set `solved` to the weights w of the atoms that sum to parts @ Q. Returns |(1, w)|."""
    cdef Py_ssize_t j
    cdef real* row
    cdef real total = 1
    memcpy(s.solved, parts, s.size * sizeof(real))
    for j in range(s.size - 1, -1, -1):
        row = factor_row(s.factor, j)
        s.solved[j] /= row[j]
        axpy[real](-s.solved[j], row, s.solved, j)
        total += s.solved[j] * s.solved[j]
    return sqrt(total)


cdef inline bint extend(
    Atoms[real]* D, Fitter[real]* fitter, Fit[real]* fit, Py_ssize_t atom
) noexcept nogil:
    """Add an atom, unless it offers only rounding error. Returns whether the pursuit goes on."""
    cdef Py_ssize_t j, d = D.n_features
    cdef Support[real]* s = &fit.support
    if atom < 0 or holds(s, atom):
        return False
    cdef real* row = factor_row(s.factor, s.size)
    cdef real* direction = fit.basis + s.size * d
    observe(D.atoms + atom * d, fit.observed, d, direction)
    cdef real distance = project_off(fitter, fit, d, direction, row)
    cdef real spread = substitute(s, <const real*>row)
    fit.condition = max(fit.condition, spread / distance)
    if fit.condition > WELL_CONDITIONED:
        distance = project_off(fitter, fit, d, direction, s.given)
        axpy[real](1, s.given, row, s.size)
        spread = substitute(s, <const real*>row)
    if not distance > fitter.margin * fitter.precision * spread:
        return False
    cdef real scale = 1 / distance
    for j in range(d):
        direction[j] *= scale
    cdef real advance = dot[real](direction, fit.residual, d)
    # The atoms' rounding, times the step's coefficients, must not undo what it gains.
    if not abs(advance) > 2 * fit.rounding + fitter.precision * fit.remaining * spread * scale:
        return False
    axpy[real](-advance * scale, s.solved, s.coefs, s.size)
    s.atoms[s.size], s.coefs[s.size], row[s.size] = atom, advance * scale, distance
    s.size += 1
    axpy[real](-advance, direction, fit.residual, d)
    fit.direction, fit.advance, fit.remaining = direction, advance, length[real](fit.residual, d)
    if fit.remaining < cbrt(epsilon(row)) * fit.settled:  # earlier rounding would now mislead
        fit.remaining = fit.settled = project_off(fitter, fit, d, fit.residual, s.given)
        substitute(s, <const real*>s.given)
        axpy[real](1, s.solved, s.coefs, s.size)
    fit.rounding = epsilon(row) * (fit.norm + length[real](s.coefs, s.size))
    return is_short(fitter, fit)
