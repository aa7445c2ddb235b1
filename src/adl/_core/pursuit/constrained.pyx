"""Codes under a constraint, each by a series of steps of the lasso's active set."""

from libc.math cimport INFINITY, sqrt

from adl._core.pursuit.active_set cimport (
    Lasso, Rows, descend, describe_rows, enter, new_lasso, settle, start_row, strongest,
)
from adl._core.pursuit.dictionary cimport (
    Atoms, describe_arrays, must_stop, overlaps, subtract_overlaps,
)
from adl._core.pursuit.gains cimport gain_of
from adl._core.pursuit.greedy_step cimport misfit
from adl._core.pursuit.support cimport (
    Codes, Support, drop_below, factor_row, fresh_given, solve, start_codes, write_code,
)
from adl._core.simd.rows cimport length
from adl._core.simd.vector cimport Vec, broadcast, epsilon, keep, lane_sum, lanes, largest, load
from adl._core.threads.checkpoint cimport pass_on

import numpy as np

cpdef enum Kind:
    LEAST_L1  # basis pursuit
    SUM_OF_ONE  # least squares over the simplex
    FEW_POSITIVE  # non-negative OMP

cdef struct Goal:
    double bound  # on the residual's norm
    double resolution  # of the data
    double faintest  # an atom that reaches less far along the residual does so by rounding error
    bint least_squares  # take the atom that gains most, not the most correlated


cdef double alpha_for_energy(Lasso[double]* p, double alpha, double surplus) noexcept nogil:
    """The alpha that would lower the residual's energy by `surplus` if the signs stayed."""
    cdef Py_ssize_t j
    cdef double* signs = fresh_given[double](&p.support)
    for j in range(p.support.size):
        signs[j] = p.signs[j]
    cdef double square = alpha * alpha - surplus / solve[double](&p.support)
    return sqrt(square) if square > 0 else 0


cdef double first_alpha(
    const double* initial, Py_ssize_t n_atoms, double high, double energy
) noexcept nogil:
    """About the alpha that would explain this much energy if the atoms were orthonormal."""
    cdef Py_ssize_t _, j
    cdef double alpha = high / 4, excess
    cdef Vec[double] square, level, total, count
    for _ in range(3):  # Newton's method in alpha^2, from below
        level, total = broadcast(alpha * alpha), broadcast(<double>0)
        count, j = total, 0
        while j < n_atoms:
            square = load(initial + j) * load(initial + j)
            total = total + keep(square > level, square - level)
            count = count + keep(square > level, broadcast(<double>1))
            j += lanes(initial)
        excess = lane_sum(total) - energy
        if not excess > 0:
            break
        alpha = sqrt(alpha * alpha + excess / lane_sum(count))
    return alpha


cdef bint solve_basis_pursuit(
    Lasso[double]* p, Atoms[double]* D, double bound, Goal* goal
) noexcept nogil:
    """Minimise |z|_1 with |x - zD| <= bound, given the correlations of an x of length one.

    The lasso is solved for falling alpha. While the signs stay, the residual's energy is linear
    in alpha^2, so Newton's method ends exactly. If the bound is out of reach, alpha falls to the
    resolution of the data, and a last step takes it to zero.
    """
    cdef Support[double]* s = &p.support
    cdef Py_ssize_t _, j
    cdef double surplus, noise, least, bulk = 0
    cdef const double* initial = p.initial
    j = strongest[double](p, D)
    if j < 0 or bound >= 1 or p.positive and initial[j] <= 0:
        return True
    cdef double high = abs(initial[j]), start = high, low = 0
    cdef double energy = (1 - bound * bound) * overlaps[double](D, s, j)  # as if all were as long
    cdef double alpha = first_alpha(initial, D.n_atoms, high, energy) if bound else high / 4
    alpha = min(alpha, 0.9 * high)
    for _ in range(200):
        settle[double](p, alpha)
        if not descend[double](p, D, alpha):
            return False
        surplus, bulk = 1 - bound * bound, 0
        for j in range(s.size):
            surplus -= s.coefs[j] * (initial[s.atoms[j]] + p.correlations[s.atoms[j]])
            bulk += abs(s.coefs[j] * initial[s.atoms[j]])
        noise = 8 * epsilon(initial) * (1 + bulk)
        least = max(goal.resolution * start, goal.faintest * sqrt(max(surplus + bound**2, 0)))
        if bound * bound < 100 * noise:  # too small to measure: it is met by no residual at all
            surplus = 1
        if abs(surplus) <= noise or high - low <= 4 * epsilon(initial) * high:
            return True
        if surplus > 0 and alpha <= 1.5 * least:
            settle[double](p, <double>0)
            return True
        low, high = (low, alpha) if surplus > 0 else (alpha, high)
        alpha = max(alpha_for_energy(p, alpha, surplus), alpha / 8, least)
        if not low < alpha < high:
            alpha = (low + high) / 2
    return False


cdef bint least_l1(
    Lasso[double]* p, Atoms[double]* D, double* initial, double norm, Goal* goal
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(D.n_atoms):
        initial[j] /= norm
    cdef bint converged = solve_basis_pursuit(p, D, goal.bound / norm, goal)
    drop_below[double](&p.support, goal.resolution * length(p.support.coefs, p.support.size))
    for j in range(p.support.size):
        p.support.coefs[j] *= norm
    return converged


cdef bint sum_of_one(Lasso[double]* p, Atoms[double]* D, double* initial) noexcept nogil:
    """Find the constraint's multiplier, which is taken off every correlation.

    While the support stays, the code's sum is linear in it, so Newton's method ends exactly.
    """
    cdef Support[double]* s = &p.support
    cdef Py_ssize_t _, j
    cdef double total, slope, step, low = -INFINITY, high = INFINITY  # around the multiplier now
    for _ in range(200):
        if not descend[double](p, D, 0):
            return False
        total = 0
        fresh_given[double](s)
        for j in range(s.size):
            total, s.given[j] = total + s.coefs[j], 1
        slope = solve[double](s)
        if s.size and abs(total - 1) <= 1e-13 + 2 * p.noise * slope:
            for j in range(s.size):
                s.coefs[j] /= total
            return True
        low, high = 0 if total > 1 else low, high if total > 1 else 0
        step = (total - 1) / slope
        if not low < step < high:
            step = (low + high) / 2
        low, high = low - step, high - step
        for j in range(D.n_atoms):
            initial[j] -= step
        strongest[double](p, D)
        settle[double](p, 0)
    return False


cdef Py_ssize_t best_positive(
    Lasso[double]* p, Atoms[double]* D, const double* squares, bint least_squares,
    double* distances,  # scratch: one an atom
) noexcept nogil:
    """Of the atoms with a positive correlation, the one that offers most; -1 if there is none."""
    cdef Support[double] earlier = p.support
    cdef Py_ssize_t j, atom, best = -1
    cdef double gain, top = 0
    for atom in range(D.n_atoms):
        distances[atom] = squares[atom] if squares else 1
    for j in range(p.support.size if least_squares else 0):  # atoms may have left, so start afresh
        earlier.size = j + 1
        subtract_overlaps[double](D, &earlier, factor_row(earlier.factor, j), NULL, p.correlations,
                                  &p.scratch)
        for atom in range(D.n_atoms):
            distances[atom] -= p.correlations[atom] ** 2
    atom = strongest[double](p, D)
    if not (squares or least_squares):
        return atom
    for atom in range(D.n_atoms):
        gain = gain_of[double](p.correlations[atom], distances[atom])
        if p.correlations[atom] > 0 and gain > top:
            best, top = atom, gain
    return best


cdef void few_positive(
    Lasso[double]* p, Atoms[double]* D, const double* x, const double* squares, Goal* goal,
    double* distances,
) noexcept nogil:
    """Add unit atoms, refitting by non-negative least squares, which may drop some again."""
    cdef Support[double]* s = &p.support
    cdef Py_ssize_t _, atom
    cdef double noise, norm = length(x, D.n_features)
    for _ in range(10 * p.limit + 100):
        atom = best_positive(p, D, squares, goal.least_squares, distances)
        noise = max(goal.resolution, 4 * D.rounding) * (norm + length(s.coefs, s.size))
        if atom < 0 or not p.correlations[atom] > noise or must_stop[double](D, 1, s.size):
            return
        if not enter[double](p, atom, overlaps[double](D, s, atom), 0) or s.size == p.limit:
            return
        if goal.bound and misfit[double](D, s, x, p.scratch.signal) <= goal.bound:
            return


def encode(
    const double[:, ::1] X, const double[:, ::1] atoms, const double[:, ::1] gram,
    double[::1] values, int[::1] indices, int[::1] counts,  # out
    *, Kind kind, Py_ssize_t limit, bint positive=True, double bound=0, double resolution=0,
    double faintest=0, bint least_squares=False,
    const unsigned char[:, ::1] mask=None,  # like X, which is zero elsewhere
    const double[:, ::1] squares=None,  # under a mask, for OMP: each row's squared atom lengths
):
    """Returns how many rows did not converge, or -1 if it met a NaN or infinity."""
    cdef Atoms[double] D
    cdef Lasso[double] p
    cdef Rows[double] rows
    cdef Codes[double] codes
    cdef Goal goal = Goal(bound, resolution, faintest, least_squares)
    cdef double[::1] distances = np.empty(atoms.shape[0])
    cdef double* initial
    cdef double norm
    cdef Py_ssize_t i, unfinished = 0
    describe_arrays[double](&D, atoms, gram)
    describe_rows[double](&rows, &X[0, 0], X.shape[0],
                          <const unsigned char*>NULL if mask is None else &mask[0, 0])
    start_codes[double](&codes, &values[0], &indices[0], &counts[0])
    _room = new_lasso[double](&p, &D, rows.n, limit, positive)
    with nogil:
        for i in range(rows.n):
            initial, norm = start_row[double](&p, &D, &rows, i), length(&X[i, 0], D.n_features)
            if initial and kind == SUM_OF_ONE:
                unfinished += not sum_of_one(&p, &D, initial)
            elif initial and norm > bound and kind == LEAST_L1:
                unfinished += not least_l1(&p, &D, initial, norm, &goal)
            elif initial and norm > bound:
                few_positive(&p, &D, &X[i, 0], &squares[i, 0] if rows.mask else <const double*>NULL,
                             &goal, &distances[0])
            if D.stopped or not (initial and norm <= largest(initial)
                                 and write_code[double](&p.support, &codes, i)):
                unfinished = -1
                break
    pass_on(D.stopped)
    return unfinished
