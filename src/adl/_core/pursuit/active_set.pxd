# The lasso by Goldfarb and Idnani's active-set method (1983), applied to its dual.
#
# z is optimal when its correlations c = c0 - G z equal alpha * sign(z) on the support and lie
# within alpha elsewhere. The first condition is held throughout. Each step admits an atom that
# breaks the second, the worst first, dropping any coefficient that reaches zero on the way. So the
# objective falls at every step, and linearly dependent atoms need no special case.
#
# A ridge adds to G's diagonal. With a weight for each atom, alpha is zero and each correlation is
# held less its weight, so the steps are the same.

from libc.string cimport memcpy, memset

from adl._core.pursuit.dictionary cimport (
    Atoms, Scratch, correlations, lay_out_scratch, must_stop, overlaps, subtract_overlaps,
)
from adl._core.pursuit.support cimport (
    Codes, Support, append, close_gap, explained, fresh_given, holds, lay_out_support, move, remove,
    solve, write_code,
)
from adl._core.simd.arena cimport Arena, allocate, carve, measuring
from adl._core.simd.blas cimport dot
from adl._core.simd.peaks cimport highest, mark_peaks, retire
from adl._core.simd.rows cimport length
from adl._core.simd.vector cimport epsilon, largest, real

cdef enum:
    MOST_MISSES = 4
    CHEAP_PASS = 2048  # Gram entries; with fewer to read, recomputing every correlation is quicker

cdef cppclass Lasso[T]:
    Support[T] support
    Py_ssize_t limit  # no less than the dictionary's rank
    bint positive
    T ridge
    const T* weights  # NULL, or one an atom
    T noise  # of the correlations, at the end of a descent
    const T* initial  # c0
    T* correlations  # c, which are the scratch's scores
    T* signs  # of the support's coefficients
    Scratch[T] scratch

cdef cppclass Rows[T]:  # of signals, and what differs between them
    const T* X  # n x n_features, zero where masked; without atoms, n x n_atoms of correlations
    Py_ssize_t n
    const unsigned char* mask  # NULL, or like X
    const T* weights  # NULL, or one an atom
    Py_ssize_t weights_step  # to the next row's; 0 if all rows share them


cdef inline void lay_out_lasso(
    Lasso[real]* p, Atoms[real]* D, Py_ssize_t n_rows, Py_ssize_t limit, bint positive, Arena* arena
) noexcept nogil:
    """The scratch's block has room for the correlations of n_rows signals."""
    lay_out_support[real](&p.support, limit, arena)
    lay_out_scratch[real](&p.scratch, D, n_rows, arena)
    carve[real](arena, &p.signs, limit + 1)
    p.limit, p.positive, p.correlations = limit, positive, p.scratch.scores
    p.ridge, p.weights = 0, <const real*>NULL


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


cdef inline real less_weight(real correlation, real weight, bint positive) noexcept nogil:
    """Of an atom outside the support."""
    return correlation - (weight if positive else max(-weight, min(correlation, weight)))


cdef inline void penalise(Lasso[real]* p, Atoms[real]* D) noexcept nogil:
    """Take the ridge's slope and the weights off the correlations."""
    cdef Support[real]* s = &p.support
    cdef real* c = p.correlations
    cdef const real* weights = p.weights
    cdef bint positive = p.positive
    cdef Py_ssize_t j
    for j in range(s.size):
        s.halfway[j] = c[s.atoms[j]] - p.ridge * s.coefs[j]
        s.halfway[j] -= p.signs[j] * weights[s.atoms[j]] if weights else 0
    for j in range(D.n_atoms if weights else 0):
        c[j] = less_weight[real](c[j], weights[j], positive)
    for j in range(s.size):
        c[s.atoms[j]] = s.halfway[j]


cdef inline Py_ssize_t strongest(Lasso[real]* p, Atoms[real]* D) noexcept nogil:
    """Recompute the correlations; return the atom with the largest, or -1."""
    subtract_overlaps[real](D, &p.support, p.support.coefs, p.initial, p.correlations, &p.scratch)
    if p.ridge or p.weights:
        penalise(p, D)
    if p.positive or p.ridge or p.weights:
        mark_peaks(p.correlations, D.n_atoms, not p.positive, p.scratch.peaks)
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
        squared_length = overlaps[real](D, s, atom) + p.ridge
        p.correlations[atom] = less_weight[real](p.initial[atom] - explained[real](s),
                                                 p.weights[atom] if p.weights else 0, p.positive)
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
        squared_length = overlaps[real](D, s, atom) + p.ridge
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


cdef inline bint descend_stably(Lasso[real]* p, Atoms[real]* D, real alpha) noexcept nogil:
    """`descend` from an empty support.

    Unpenalised atoms can make a support so nearly dependent that rounding hides what is left to
    gain. A further penalty just above that rounding then keeps the coefficients in check.
    """
    cdef Py_ssize_t _
    cdef bint converged = descend(p, D, alpha)
    if real is float or converged and p.noise <= 1e-9 * alpha:
        return converged
    cdef real further = 1e-9 * length(p.initial, D.n_atoms)
    for _ in range(6):
        if D.stopped or converged and p.noise <= further:
            break
        p.support.size, p.noise = 0, 0
        converged = descend[real](p, D, alpha + further)
        further *= 4
    return converged


cdef inline void describe_rows(
    Rows[real]* rows, const real* X, Py_ssize_t n, const unsigned char* mask
) noexcept nogil:
    rows.X, rows.n, rows.mask, rows.weights = X, n, mask, <const real*>NULL


cdef inline real* start_row(
    Lasso[real]* p, Atoms[real]* D, Rows[real]* rows, Py_ssize_t i
) noexcept nogil:
    """Turn to row i = 0, 1, ... with an empty support; NULL if its correlations are not finite."""
    cdef real* initial
    if D.atoms:
        initial = correlations[real](D, rows.X, rows.n, i, &p.scratch)
    else:
        initial = padded[real](p, D, rows.X + i * D.n_atoms)
    if rows.mask:
        D.observed = rows.mask + i * D.n_features
    if rows.weights:
        p.weights = rows.weights + i * rows.weights_step
    p.initial, p.support.size, p.noise = initial, 0, 0
    return initial if length[real](initial, D.n_atoms) <= largest(initial) else <real*>NULL


cdef inline Py_ssize_t lasso_rows(
    Lasso[real]* p, Atoms[real]* D, Rows[real]* rows, real alpha, double most_noise,
    Codes[real]* codes,  # out: room for `limit` a row
) noexcept nogil:
    """Returns how many rows did not converge, or -1 if stopped or something is not finite.

    Correlations that err by e leave the objective within a share 2 e / alpha of its least. A row
    has not converged, and is the last to be coded, if e is over `most_noise`.
    """
    cdef Py_ssize_t i, unfinished = 0
    for i in range(rows.n):
        if not start_row(p, D, rows, i):
            return -1
        unfinished += not descend_stably(p, D, alpha)
        if D.stopped or not write_code(&p.support, codes, i):
            return -1
        if p.noise > most_noise:
            return unfinished + 1
    return unfinished
