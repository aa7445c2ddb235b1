# The lasso by Goldfarb and Idnani's active-set method (1983), applied to its dual.
#
# z is optimal when its correlations c = c0 - G z equal alpha * sign(z) on the support and lie
# within alpha elsewhere. The first condition is held throughout. Each step admits an atom that
# breaks the second, the worst first, dropping any coefficient that reaches zero on the way. So the
# objective falls at every step, and linearly dependent atoms need no special case.

from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from adl._core.pursuit.dictionary cimport (
    Atoms, Scratch, lay_out_scratch, must_stop, overlaps, subtract_overlaps,
)
from adl._core.pursuit.support cimport (
    Support, append, close_gap, explained, fresh_given, holds, lay_out_support, move, remove, solve,
)
from adl._core.simd.arena cimport Arena, allocate, carve, measuring
from adl._core.simd.blas cimport dot
from adl._core.simd.peaks cimport highest, mark_peaks, retire
from adl._core.simd.vector cimport Vec, broadcast, epsilon, keep, lane_sum, lanes, load, real

cdef enum:
    MOST_MISSES = 4
    CHEAP_PASS = 2048  # Gram entries; with fewer to read, recomputing every correlation is quicker

cdef cppclass Lasso[T]:
    Support[T] support
    Py_ssize_t limit  # no less than the dictionary's rank
    bint positive
    T noise  # of the correlations, at the end of a descent
    const T* initial  # c0
    T* correlations  # c, which are the scratch's scores
    T* signs  # of the support's coefficients
    Scratch[T] scratch


cdef inline void lay_out_lasso(
    Lasso[real]* p, Atoms[real]* D, Py_ssize_t n_rows, Py_ssize_t limit, bint positive, Arena* arena
) noexcept nogil:
    """The scratch's block has room for the correlations of n_rows signals."""
    lay_out_support[real](&p.support, limit, arena)
    lay_out_scratch[real](&p.scratch, D, n_rows, arena)
    carve[real](arena, &p.signs, limit + 1)
    p.limit, p.positive, p.correlations = limit, positive, p.scratch.scores


cdef inline object new_lasso(
    Lasso[real]* p, Atoms[real]* D, Py_ssize_t n_rows, Py_ssize_t limit, bint positive
):
    """Lay out a solver on memory of its own, which lasts as long as the result is held."""
    cdef Arena arena = measuring()
    lay_out_lasso(p, D, n_rows, limit, positive, &arena)
    room = allocate(&arena)
    lay_out_lasso(p, D, n_rows, limit, positive, &arena)
    return room


cdef inline real* padded(Lasso[real]* p, Atoms[real]* D, const real* products) noexcept nogil:
    """A copy of one signal's products with the atoms, as `solve_lasso` takes them."""
    memcpy(p.scratch.block, products, D.n_atoms * sizeof(real))
    memset(p.scratch.block + D.n_atoms, 0, (D.stride - D.n_atoms) * sizeof(real))
    return p.scratch.block


cdef inline Py_ssize_t strongest(Lasso[real]* p, Atoms[real]* D) noexcept nogil:
    """Recompute the correlations; return the atom with the largest, or -1."""
    subtract_overlaps[real](D, &p.support, p.support.coefs, p.initial, p.correlations, &p.scratch)
    if p.positive:
        mark_peaks(p.correlations, D.n_atoms, False, p.scratch.peaks)
    return highest(p.correlations, D.n_atoms, not p.positive, p.scratch.peaks)


cdef inline real excess_of(Lasso[real]* p, Py_ssize_t atom, real alpha) noexcept nogil:
    return (p.correlations[atom] if p.positive else abs(p.correlations[atom])) - alpha


cdef inline bint blocked(Lasso[real]* p, real* step) noexcept nogil:
    """Move by `step`, or shorten it to where a coefficient reaches zero and drop that one."""
    cdef Support[real]* s = &p.support
    cdef Py_ssize_t j, first = -1
    for j in range(s.size):
        if p.signs[j] * (s.coefs[j] - step[0] * s.solved[j]) < 0:
            step[0] = s.coefs[j] / s.solved[j] if p.signs[j] * s.coefs[j] > 0 else 0
            first = j
    move(s, <real>step[0])
    if first < 0:
        return False
    close_gap(p.signs, first, s.size)
    close_gap(s.given, first, s.size)
    remove[real](s, first)
    return True


cdef inline void settle(Lasso[real]* p, real alpha) noexcept nogil:
    """Bring the support's correlations to alpha * sign: for a new alpha, or against rounding."""
    cdef Support[real]* s = &p.support
    cdef Py_ssize_t j
    cdef real* gap = fresh_given[real](s)
    cdef real step
    for j in range(s.size):
        gap[j] = alpha * p.signs[j] - p.correlations[s.atoms[j]]
    while True:
        solve[real](s)
        step = 1
        if not blocked(p, &step):
            return
        for j in range(s.size):
            gap[j] *= 1 - step


cdef inline bint enter(
    Lasso[real]* p, Py_ssize_t atom, real squared_length, real alpha
) noexcept nogil:
    """Grow an atom's coefficient until its correlation is down to alpha. False if it cannot."""
    cdef Support[real]* s = &p.support
    cdef real sign = 1 if p.correlations[atom] > 0 else -1
    cdef real pivot, least, step, coef = 0, excess = p.correlations[atom] - sign * alpha
    if holds(s, atom):
        return False
    while True:
        pivot = squared_length - solve[real](s)
        least = 16 * epsilon(s.coefs) * squared_length * (1 + dot[real](s.solved, s.solved, s.size))
        pivot = max(pivot, least)  # its rounding: see greedy_step.admit
        step = excess / pivot
        if not blocked(p, &step):
            break
        coef += step
        excess -= step * pivot
    # An atom of the span that replaces none gains only rounding error.
    if s.size == p.limit or pivot == least and coef == 0:
        move(s, <real>-step)
        return False
    p.signs[s.size] = sign
    append(s, atom, <real>(coef + step), pivot)
    return True


cdef inline void enter_runners_up(
    Lasso[real]* p, Atoms[real]* D, Py_ssize_t atom, real alpha, real least_excess
) noexcept nogil:
    """Go down the correlations as last computed, and admit the atoms that are still strong.

    Checking one atom costs far less than recomputing them all.
    """
    cdef Support[real]* s = &p.support
    cdef Py_ssize_t misses = 0
    cdef real squared_length, excess
    while misses < MOST_MISSES and not must_stop(D, 1, s.size):
        retire(p.correlations, atom, not p.positive, p.scratch.peaks)
        atom = highest(p.correlations, D.n_atoms, not p.positive, p.scratch.peaks)
        if atom < 0 or not excess_of(p, atom, alpha) > least_excess:
            return
        excess = excess_of(p, atom, alpha)
        squared_length = overlaps[real](D, s, atom)
        p.correlations[atom] = p.initial[atom] - explained[real](s)
        if not excess_of(p, atom, alpha) > max(excess / 2, least_excess):
            misses += 1
        elif not enter(p, atom, squared_length, alpha):
            return


cdef inline bint descend(Lasso[real]* p, Atoms[real]* D, real alpha) noexcept nogil:
    """From a settled support to the optimum, leaving its correlations. False if it cycles."""
    cdef Support[real]* s = &p.support
    cdef Py_ssize_t _, j, atom, refinements = 0
    cdef real squared_length, excess, noise, drift
    for _ in range(100 * (p.limit + 10)):
        if must_stop(D, 1, s.size):
            return False
        atom = strongest[real](p, D)
        if atom < 0:
            return True
        excess = excess_of(p, atom, alpha)
        squared_length = overlaps[real](D, s, atom)
        noise, drift = abs(p.initial[atom]), 0
        for j in range(s.size):
            noise += abs(s.coefs[j] * s.given[j])
            drift = max(drift, abs(p.correlations[s.atoms[j]] - alpha * p.signs[j]))
        noise *= 2 * epsilon(s.coefs)
        if excess > noise + 2 * drift and enter(p, atom, squared_length, alpha):
            if excess > 512 * (noise + drift) and not (D.gram and s.size * D.n_atoms < CHEAP_PASS):
                enter_runners_up(p, D, atom, alpha, <real>(excess / 6))
            continue
        p.noise = max(noise + drift, excess)
        if drift <= 4 * noise or refinements == 3:
            return True
        refinements += 1
        settle(p, alpha)
    return False


cdef inline bint solve_lasso(
    Lasso[real]* p, Atoms[real]* D, const real* initial, real alpha
) noexcept nogil:
    """Minimise |x - zD|^2 / 2 + alpha |z|_1, given the correlations of x."""
    p.initial, p.support.size, p.noise = initial, 0, 0
    return descend(p, D, alpha)


cdef inline real alpha_for_energy(Lasso[real]* p, real alpha, real surplus) noexcept nogil:
    """The alpha that would lower the residual's energy by `surplus` if the signs stayed."""
    cdef Py_ssize_t j
    cdef real* signs = fresh_given[real](&p.support)
    for j in range(p.support.size):
        signs[j] = p.signs[j]
    cdef real square = alpha * alpha - surplus / solve[real](&p.support)
    return sqrt(square) if square > 0 else 0


cdef inline real first_alpha(
    const real* initial, Py_ssize_t n_atoms, real high, real energy
) noexcept nogil:
    """About the alpha that would explain this much energy if the atoms were orthonormal."""
    cdef Py_ssize_t _, j
    cdef real alpha = high / 4, excess
    cdef Vec[real] square, level, total, count
    for _ in range(3):  # Newton's method in alpha^2, from below
        level, total = broadcast(alpha * alpha), broadcast(<real>0)
        count, j = total, 0
        while j < n_atoms:
            square = load(initial + j) * load(initial + j)
            total = total + keep(square > level, square - level)
            count = count + keep(square > level, broadcast(<real>1))
            j += lanes(initial)
        excess = lane_sum(total) - energy
        if not excess > 0:
            break
        alpha = sqrt(alpha * alpha + excess / lane_sum(count))
    return alpha


cdef inline bint solve_basis_pursuit(
    Lasso[real]* p, Atoms[real]* D, const real* initial, real bound, real resolution,
    real faintest,  # an atom that reaches less far along the residual does so by rounding error
) noexcept nogil:
    """Minimise |z|_1 with |x - zD| <= bound, given the correlations of an x of length one.

    The lasso is solved for falling alpha. While the signs stay, the residual's energy is linear
    in alpha^2, so Newton's method ends exactly. If the bound is out of reach, alpha falls to the
    `resolution` of the data, and a last step takes it to zero.
    """
    cdef Support[real]* s = &p.support
    cdef Py_ssize_t _, j
    cdef real surplus, noise, least, bulk = 0
    p.initial, s.size = initial, 0
    j = strongest[real](p, D)
    if j < 0 or bound >= 1:
        return True
    cdef real high = abs(initial[j]), start = high, low = 0
    cdef real energy = (1 - bound * bound) * overlaps[real](D, s, j)  # as if all were as long
    cdef real alpha = first_alpha(initial, D.n_atoms, high, energy) if bound else high / 4
    for _ in range(200):
        settle(p, alpha)
        if not descend(p, D, alpha):
            return False
        surplus, bulk = 1 - bound * bound, 0
        for j in range(s.size):
            surplus -= s.coefs[j] * (initial[s.atoms[j]] + p.correlations[s.atoms[j]])
            bulk += abs(s.coefs[j] * initial[s.atoms[j]])
        noise = 8 * epsilon(initial) * (1 + bulk)
        least = max(resolution * start, faintest * sqrt(max(surplus + bound * bound, 0)))
        if bound * bound < 100 * noise:  # too small to measure: it is met by no residual at all
            surplus = 1
        if abs(surplus) <= noise or high - low <= 4 * epsilon(initial) * high:
            return True
        if surplus > 0 and alpha <= 1.5 * least:
            settle(p, <real>0)
            return True
        low, high = (low, alpha) if surplus > 0 else (alpha, high)
        alpha = max(alpha_for_energy(p, alpha, surplus), alpha / 8, least)
        if not low < alpha < high:
            alpha = (low + high) / 2
    return False
