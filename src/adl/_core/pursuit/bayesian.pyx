"""Bayesian pursuit of one chunk of rows: a hypothesis test on each atom, at a falling threshold.

Signals are scaled to length one, as atoms already are.
"""

from libc.math cimport lgamma, log
from libc.string cimport memcpy, memset

from adl._core.pursuit.dictionary cimport (
    Checkpoint, Dictionary, aligned, block_rows, correlations, describe, length, must_stop,
    overlaps, start_of, subtract_overlaps,
)
from adl._core.pursuit.gains cimport best_gain
from adl._core.pursuit.greedy_step cimport admit, refine
from adl._core.pursuit.support cimport (
    Support, explained, factor_row, fresh_given, list_size, move, place_support, remove, solve,
    support_work_size, write_code,
)
from adl._core.simd.blas cimport dot
from adl._core.simd.peaks cimport highest, retire
from adl._core.simd.vector cimport largest
from adl._core.threads.checkpoint cimport checkpoint, pass_on

import numpy as np

cdef struct Search:
    double* correlations
    double* distances
    double* gains
    double* peaks
    double* zeros
    double* signal
    double energy  # of the residual
    Py_ssize_t best  # the atom that would gain most, or -1
    Py_ssize_t weakest  # the place in the support whose removal would lose least
    double least_loss
    double condition  # the largest entry that G^-1 has had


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


cdef void turn(
    Search* search, Dictionary[double]* D, Support[double]* s, const double* direction,
    double step, double shrink,
) noexcept nogil:
    """Take `step` times a combination of the support's atoms out of the residual."""
    subtract_overlaps[double](D, s, direction, search.zeros, search.gains, search.peaks,
                              search.signal)
    search.best = best_gain[double](search.gains, -step, shrink, D.n_atoms, 1, search.correlations,
                                    search.distances, search.gains, search.peaks)


cdef void apply_test(
    Search* search, Dictionary[double]* D, Support[double]* s, Py_ssize_t limit, double level
) noexcept nogil:
    """Drop and add atoms until all pass; each change lowers energy + level * size."""
    cdef Py_ssize_t _, atom
    cdef double correlation, spread, step
    cdef double* direction
    for _ in range(4 * limit):
        atom = search.best
        if must_stop[double](D, 1, s.size):
            return
        if search.least_loss < 0.999 * level:
            memset(fresh_given[double](s), 0, s.size * sizeof(double))
            s.given[search.weakest] = 1
            spread = solve[double](s)
            step = s.coefs[search.weakest] / spread
            move[double](s, step)
            turn(search, D, s, s.solved, -step, -1 / spread)
            remove[double](s, search.weakest)
            search.energy += search.least_loss
        elif atom >= 0 and s.size < limit and search.gains[atom] > level:
            correlation = search.correlations[atom]
            direction = admit[double](D, s, atom, correlation, overlaps[double](D, s, atom), 1)
            if not direction:  # too near the span: it is offered no more
                search.distances[atom] = largest(search.distances)
                retire[double](search.gains, atom, False, search.peaks)
                search.best = highest[double](search.gains, D.n_atoms, False, search.peaks)
                continue
            step = correlation * direction[s.size - 1]
            turn(search, D, s, direction, step, 1)
            search.energy -= step * step
        else:
            return
        find_weakest(search, s)


cdef double signal_variance(Support[double]* s) noexcept nogil:
    return length(s.coefs, s.size) ** 2 / s.size if s.size else 1


cdef double surprise(Dictionary[double]* D, Support[double]* s, double energy) noexcept nogil:
    """Twice the negative log posterior of a support, each variance at its best value."""
    cdef Py_ssize_t j, k = s.size, free = D.n_features - k
    cdef double total = k * log(signal_variance(s))
    if free:
        total += free * log(energy / free)
    for j in range(k):
        total -= 2 * log(abs(factor_row(s.factor, j)[j]))
    return total - 2 * (lgamma(k + 1) + lgamma(D.n_atoms - k + 1))


cdef void pursue(
    Search* search, Dictionary[double]* D, Support[double]* s, Support[double]* chosen,
    Py_ssize_t limit, double noise, bint known,
) noexcept nogil:
    """The error variance falls from the signal's own to `noise`, a floor unless it is `known`."""
    cdef Py_ssize_t j
    cdef double p, score, error = 1.0 / D.n_features
    s.size = 0
    cdef double best_score = surprise(D, s, 1)
    for j in range(D.stride):
        search.distances[j] = 1
    search.energy = search.condition = 1
    turn(search, D, s, s.coefs, 0, 0)
    find_weakest(search, s)
    while True:
        error = max(error, noise)
        p = 1 - max(s.size, 1) / <double>D.n_atoms
        apply_test(search, D, s, limit, squared_threshold(p, signal_variance(s), error))
        score = 0 if known else surprise(D, s, max(search.energy, noise * D.n_features))
        if known or score < best_score:
            best_score, chosen.size = score, s.size
            memcpy(chosen.atoms, s.atoms, s.size * sizeof(int))
            memcpy(chosen.coefs, s.coefs, s.size * sizeof(double))
        if error == noise or not known and s.size >= min(limit, 2 * chosen.size + 32):
            return
        error *= 0.7


cdef void refit(
    Dictionary[double]* D, Support[double]* s, const double* x, double norm, double* signal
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
    double[::1] values, int[::1] indices, int[::1] counts,
):
    """A negative noise_std is unknown. Returns 0, or -1 if a NaN or infinity was met."""
    cdef Dictionary[double] D
    cdef Support[double] s, chosen
    cdef Search search
    cdef Py_ssize_t i, j, total = 0, n = X.shape[0], d = X.shape[1], n_atoms = atoms.shape[0]
    cdef double norm, noise
    describe[double](&D, &atoms[0, 0], n_atoms, d, start_of[double](gram))
    D.checkpoint = <Checkpoint>checkpoint
    cdef double[::1] work = np.empty(
        16 + 2 * support_work_size(limit) + list_size(d)
        + (4 + block_rows(n, n_atoms, d)) * D.stride
    )
    search.zeros = place_support[double](&s, limit, aligned(&work[0]))
    search.zeros = place_support[double](&chosen, limit, search.zeros)
    memset(search.zeros, 0, D.stride * sizeof(double))
    search.distances = search.zeros + D.stride
    search.gains = search.distances + D.stride
    search.peaks = search.gains + D.stride
    search.signal = search.peaks + D.stride
    with nogil:
        for i in range(n):
            search.correlations = correlations[double](&D, &X[0, 0], n, i,
                                                       search.signal + list_size(d))
            norm = length(&X[i, 0], d)
            chosen.size = 0
            if 0 < norm <= largest(&norm):
                for j in range(n_atoms):
                    search.correlations[j] /= norm
                noise = min(max(noise_std / norm, resolution), 1) ** 2
                pursue(&search, &D, &s, &chosen, limit, noise, noise_std >= 0)
                for j in range(chosen.size):
                    chosen.coefs[j] *= norm
                if search.condition > 1e4:
                    refit(&D, &chosen, &X[i, 0], norm, search.signal)
            counts[i] = write_code[double](&chosen, &values[0] + total, &indices[0] + total)
            if D.stopped or counts[i] < 0 or not norm <= largest(&norm):
                total = -1
                break
            total += counts[i]
    pass_on(D.stopped)
    return min(total, 0)
