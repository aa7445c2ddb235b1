"""Bayesian pursuit of one chunk of rows: a hypothesis test on each atom, at a falling threshold.

Signals are scaled to length one, as atoms already are.
"""

from libc.math cimport lgamma, log
from libc.string cimport memcpy, memset

from adl._core.pursuit.dictionary cimport (
    Atoms, Scratch, correlations, describe_arrays, lay_out_scratch, must_stop, overlaps,
)
from adl._core.pursuit.gains cimport Gains, take_off, withdraw
from adl._core.pursuit.greedy_step cimport admit, refine
from adl._core.pursuit.support cimport (
    Codes, Support, explained, factor_row, fresh_given, lay_out_support, move, remove, solve,
    start_codes, write_code,
)
from adl._core.simd.arena cimport Arena, allocate, carve, measuring
from adl._core.simd.blas cimport dot
from adl._core.simd.peaks cimport highest, retire
from adl._core.simd.rows cimport length
from adl._core.simd.vector cimport largest
from adl._core.threads.checkpoint cimport pass_on

cdef cppclass Search:
    Atoms[double] D
    Support[double] support, chosen  # the present one, and the most probable so far
    Gains[double] gains
    Scratch[double] scratch  # its scores are the atoms' gains
    Py_ssize_t limit
    double energy  # of the residual
    Py_ssize_t best  # the atom that would gain most, or -1
    Py_ssize_t weakest  # the place in the support whose removal would lose least
    double least_loss
    double condition  # the largest entry that G^-1 has had


cdef void lay_out(Search* search, Py_ssize_t n_rows, Arena* arena) noexcept nogil:
    lay_out_support[double](&search.support, search.limit, arena)
    lay_out_support[double](&search.chosen, search.limit, arena)
    lay_out_scratch[double](&search.scratch, &search.D, n_rows, arena)
    carve[double](arena, &search.gains.distances, search.D.stride)


cpdef double squared_threshold(double p, double signal, double error) noexcept nogil:
    """Where a coefficient is as likely active as zero, given P(zero) and the two variances."""
    if p >= 1 or signal <= 0:
        return largest(&p)
    if p <= 0 or error <= 0:
        return 0
    cdef double odds = 2 * log(p / (1 - p)) + log(1 + signal / error)
    return max(error * (1 + error / signal) * odds, 0)


cdef void find_weakest(Search* search, Support[double]* s) noexcept nogil:
    """Removing coefficient z_j raises the energy by z_j^2 / (G^-1)_jj."""
    cdef Py_ssize_t i, j
    cdef double* row
    cdef double* diagonal = s.halfway
    memset(diagonal, 0, s.size * sizeof(double))
    for i in range(s.size):
        row = factor_row(s.factor, i)
        for j in range(i + 1):
            diagonal[j] += row[j] * row[j]
    search.least_loss = largest(diagonal)
    for j in range(s.size):
        search.condition = max(search.condition, diagonal[j])
        if s.coefs[j] * s.coefs[j] / diagonal[j] < search.least_loss:
            search.weakest, search.least_loss = j, s.coefs[j] * s.coefs[j] / diagonal[j]


cdef void step_along(
    Search* search, const double* direction, double step, double shrink
) noexcept nogil:
    search.best = take_off[double](&search.gains, &search.D, &search.support, direction, step,
                                   shrink, &search.scratch)


cdef void apply_test(Search* search, double level) noexcept nogil:
    """Drop and add atoms until all pass; each change lowers energy + level * size."""
    cdef Atoms[double]* D = &search.D
    cdef Support[double]* s = &search.support
    cdef double* gains = search.scratch.scores
    cdef double* direction
    cdef double correlation, spread, step
    cdef Py_ssize_t _, atom
    for _ in range(4 * search.limit):
        atom = search.best
        if must_stop[double](D, 1, s.size):
            return
        if search.least_loss < 0.999 * level:
            memset(fresh_given[double](s), 0, s.size * sizeof(double))
            s.given[search.weakest] = 1
            spread = solve[double](s)
            step = s.coefs[search.weakest] / spread
            move[double](s, step)
            step_along(search, s.solved, -step, -1 / spread)
            remove[double](s, search.weakest)
            search.energy += search.least_loss
        elif atom >= 0 and s.size < search.limit and gains[atom] > level:
            correlation = search.gains.correlations[atom]
            direction = admit[double](D, s, atom, correlation, overlaps[double](D, s, atom), 1)
            if not direction:  # too near the span
                withdraw[double](&search.gains, atom)
                retire[double](gains, atom, False, search.scratch.peaks)
                search.best = highest[double](gains, D.n_atoms, False, search.scratch.peaks)
                continue
            step = correlation * direction[s.size - 1]
            step_along(search, direction, step, 1)
            search.energy -= step * step
        else:
            return
        find_weakest(search, s)


cdef double signal_variance(Support[double]* s) noexcept nogil:
    return length(s.coefs, s.size) ** 2 / s.size if s.size else 1


cdef double deviance(Atoms[double]* D, Support[double]* s, double energy) noexcept nogil:
    """Twice the negative log posterior of a support, each variance at its best value."""
    cdef Py_ssize_t j, k = s.size, free = D.n_features - k
    cdef double total = k * log(signal_variance(s))
    if free:
        total += free * log(energy / free)
    for j in range(k):
        total -= 2 * log(abs(factor_row(s.factor, j)[j]))
    return total - 2 * (lgamma(k + 1) + lgamma(D.n_atoms - k + 1))


cdef void pursue(Search* search, double noise, bint known) noexcept nogil:
    """The error variance falls from the signal's own to `noise`, a floor unless it is `known`."""
    cdef Atoms[double]* D = &search.D
    cdef Support[double]* s = &search.support
    cdef Py_ssize_t j
    cdef double p, score, error = 1.0 / D.n_features
    s.size = 0
    cdef double best_score = deviance(D, s, 1)
    for j in range(D.stride):
        search.gains.distances[j] = 1
    search.energy = search.condition = search.gains.norm = 1
    step_along(search, s.coefs, 0, 0)
    find_weakest(search, s)
    while True:
        error = max(error, noise)
        p = 1 - max(s.size, 1) / <double>D.n_atoms
        apply_test(search, squared_threshold(p, signal_variance(s), error))
        score = 0 if known else deviance(D, s, max(search.energy, noise * D.n_features))
        if known or score < best_score:
            best_score, search.chosen.size = score, s.size
            memcpy(search.chosen.atoms, s.atoms, s.size * sizeof(int))
            memcpy(search.chosen.coefs, s.coefs, s.size * sizeof(double))
        if error == noise or not known and s.size >= min(search.limit, 2 * search.chosen.size + 32):
            return
        error *= 0.7


cdef void refit(
    Atoms[double]* D, Support[double]* s, const double* x, double norm, double* signal
) noexcept nogil:
    """Fit x afresh on the support's atoms: updates keep the errors of every support before."""
    cdef Py_ssize_t j, atom, size = s.size, d = D.n_features
    cdef double squared_length, correlation
    s.size = 0
    for j in range(size):
        atom = s.atoms[j]
        squared_length = overlaps[double](D, s, atom)
        correlation = dot(x, D.atoms + atom * d, d) - explained[double](s)
        admit[double](D, s, atom, correlation, squared_length, norm)
    refine[double](D, s, x, norm, signal)


def encode(
    const double[:, ::1] X, const double[:, ::1] atoms, const double[:, ::1] gram,
    Py_ssize_t limit, double noise_std, double resolution,
    double[::1] values, int[::1] indices, int[::1] counts,  # out
):
    """A negative noise_std is unknown. Returns 0, or -1 if a NaN or infinity was met."""
    cdef Search search
    cdef Support[double]* chosen = &search.chosen
    cdef Codes[double] codes
    cdef Arena arena = measuring()
    cdef Py_ssize_t i, j, status = 0, n = X.shape[0]
    cdef double norm
    search.limit = limit
    describe_arrays[double](&search.D, atoms, gram)
    search.D.rounding *= 256  # dropping atoms keeps their errors, so stay further from dependence
    start_codes[double](&codes, &values[0], &indices[0], &counts[0])
    lay_out(&search, n, &arena)
    _room = allocate(&arena)
    lay_out(&search, n, &arena)
    with nogil:
        for i in range(n):
            search.gains.correlations = correlations[double](&search.D, &X[0, 0], n, i,
                                                             &search.scratch)
            norm, chosen.size = length(&X[i, 0], X.shape[1]), 0
            if 0 < norm <= largest(&norm):
                for j in range(atoms.shape[0]):
                    search.gains.correlations[j] /= norm
                pursue(&search, min(max(noise_std / norm, resolution), 1) ** 2, noise_std >= 0)
                for j in range(chosen.size):
                    chosen.coefs[j] *= norm
                if search.condition > 1e4:
                    refit(&search.D, chosen, &X[i, 0], norm, search.scratch.signal)
            if search.D.stopped or not (write_code[double](chosen, &codes, i)
                                        and norm <= largest(&norm)):
                status = -1
                break
    pass_on(search.D.stopped)
    return status
