"""The least cost of a sample under each class, from its correlations with the atoms.

Costs leave out |x|^2 / 2. Gram matrices have padded rows, and `limit` is at least their rank.
Each kernel returns how many of its lassos did not converge.
"""

from libc.math cimport exp, log
from libc.string cimport memcpy

from adl._core.pursuit.active_set cimport (
    Lasso, descend, new_lasso, padded, settle, solve_lasso, strongest,
)
from adl._core.pursuit.dictionary cimport Atoms, describe_arrays
from adl._core.simd.blas cimport axpy
from adl._core.simd.vector cimport real
from adl._core.threads.checkpoint cimport pass_on

import numpy as np

cdef enum:
    CANDIDATES = 3  # labels for which the code is refitted
    MAX_STEPS = 50

cdef double LEAST_GAIN = 3e-3  # of a step, in units of the log loss
cdef double LEAST_CHANGE = 1e-3  # of a probability, for the loss's slope to be brought up to date


cdef inline double lasso_cost(
    Lasso[real]* p, Atoms[real]* D, const real* products, double alpha
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef const real* row
    cdef double own, total = 0
    for i in range(p.support.size):
        row = D.gram + p.support.atoms[i] * D.stride
        own = p.support.coefs[i] * (<double>row[p.support.atoms[i]] / 2)
        for j in range(i):
            own += <double>p.support.coefs[j] * row[p.support.atoms[j]]
        total += p.support.coefs[i] * (own - products[p.support.atoms[i]])
        total += alpha * abs(p.support.coefs[i])
    return total


def lasso_costs(
    const real[:, ::1] products, Py_ssize_t first, const real[:, ::1] gram, Py_ssize_t limit,
    real alpha, double[:] out,
):
    """The least |x - zD|^2 / 2 + alpha |z|_1, over the atoms from `first` on that `gram` covers."""
    cdef Atoms[real] D
    cdef Lasso[real] p
    cdef Py_ssize_t i, unfinished = 0
    describe_arrays[real](&D, None, gram)
    _room = new_lasso(&p, &D, 1, limit, False)
    with nogil:
        for i in range(products.shape[0]):
            unfinished += not solve_lasso[real](&p, &D, padded(&p, &D, &products[i, first]), alpha)
            if D.stopped:
                break
            out[i] = lasso_cost(&p, &D, &products[i, first], alpha)
    pass_on(D.stopped)
    return unfinished


cdef inline double classify(
    Lasso[real]* p, const double[:, ::1] W, const double[::1] bias, double* logits
) noexcept nogil:
    """Write the code's logits, and return the logarithm of their exponentials' sum."""
    cdef Py_ssize_t c, j
    cdef double top = bias[0], total = 0
    memcpy(logits, &bias[0], W.shape[1] * sizeof(double))
    for j in range(p.support.size):
        axpy[double](p.support.coefs[j], &W[p.support.atoms[j], 0], logits, W.shape[1])
    for c in range(W.shape[1]):
        top = max(top, logits[c]) if c else logits[c]
    for c in range(W.shape[1]):
        total += exp(logits[c] - top)
    return top + log(total)


cdef inline void follow_chances(
    const real[:, ::1] coef, const double* logits, double total,
    double* chances, real* mixed,  # in and out: probabilities, and their product with coef
) noexcept nogil:
    """Among many classes few probabilities move, so few rows of coef are read."""
    cdef Py_ssize_t c
    cdef double change
    for c in range(coef.shape[0]):
        change = exp(logits[c] - total) - chances[c]
        if abs(change) > LEAST_CHANGE:
            axpy[real](change, &coef[c, 0], mixed, coef.shape[1])
            chances[c] += change


cdef inline void add_curvature(
    Lasso[real]* p, Atoms[real]* D, Atoms[real]* B, const real[:, ::1] coef,
    const double* logits, const double[::1] bias, double weight, real* initial,
) noexcept nogil:
    """Add z (bound - gram) = weight zW W' / 2 for the present code z, by the fewer rows."""
    cdef Py_ssize_t c, j, start
    if coef.shape[0] < 2 * p.support.size:
        for c in range(coef.shape[0]):
            axpy[real](weight * (logits[c] - bias[c]) / 2, &coef[c, 0], initial, D.n_atoms)
        return
    for j in range(p.support.size):
        start = p.support.atoms[j] * D.stride
        axpy[real](p.support.coefs[j], B.gram + start, initial, D.n_atoms)
        axpy[real](-p.support.coefs[j], D.gram + start, initial, D.n_atoms)


def supervised_costs(
    const real[:, ::1] products, const real[:, ::1] gram, const real[:, ::1] bound,
    Py_ssize_t limit, const real[:, ::1] coef, const real[::1] mean_coef,
    const double[:, ::1] W, const double[::1] bias,  # W is the transpose of coef
    real alpha, bint positive, double weight, double[:, ::1] out,
):
    """The lasso's cost plus weight * log loss(zW + bias), for each label.

    For the likeliest labels the code is refitted by a series of lassos on `bound`, as
    classify/synthesis/sdl.py explains. Each starts from the solution of the last.
    """
    cdef Atoms[real] D, B
    cdef Lasso[real] p
    cdef Py_ssize_t i, c, _, label, unfinished = 0, m = gram.shape[0], n_classes = coef.shape[0]
    describe_arrays[real](&D, None, gram)
    describe_arrays[real](&B, None, bound)
    _room = new_lasso(&p, &D, 1, limit, positive)
    cdef real* initial = p.scratch.block
    cdef double[::1] plain = np.empty(n_classes), logits = np.empty(n_classes)
    cdef double[::1] chances = np.empty(n_classes)
    cdef real[::1] mixed = np.empty(m, gram.base.dtype)
    cdef real[::1] plain_touch = np.empty(m, gram.base.dtype)
    cdef unsigned char[::1] refitted = np.empty(n_classes, np.uint8)
    cdef double plain_total, total, cost, gain
    with nogil:
        for i in range(products.shape[0]):
            unfinished += not solve_lasso[real](&p, &D, padded(&p, &D, &products[i, 0]), alpha)
            if D.stopped:
                break
            cost = lasso_cost(&p, &D, &products[i, 0], alpha)
            plain_total = classify(&p, W, bias, &plain[0])
            for c in range(n_classes):
                out[i, c], refitted[c] = cost + weight * (plain_total - plain[c]), False
            chances[:] = 1.0 / n_classes
            memcpy(&mixed[0], &mean_coef[0], m * sizeof(real))
            memcpy(&plain_touch[0], &products[i, 0], m * sizeof(real))
            add_curvature(&p, &D, &B, coef, &plain[0], bias, weight, &plain_touch[0])
            p.support.size = 0  # its factor is of the other matrix
            for _ in range(min(<Py_ssize_t>CANDIDATES, n_classes)):
                label = -1
                for c in range(n_classes):
                    if not refitted[c] and (label < 0 or plain[c] > plain[label]):
                        label = c
                refitted[label], total = True, plain_total
                memcpy(&logits[0], &plain[0], n_classes * sizeof(double))
                memcpy(initial, &plain_touch[0], m * sizeof(real))
                for _ in range(MAX_STEPS):
                    follow_chances(coef, &logits[0], total, &chances[0], &mixed[0])
                    axpy[real](-weight, &mixed[0], initial, m)
                    axpy[real](weight, &coef[label, 0], initial, m)
                    if p.support.size:
                        strongest[real](&p, &B)
                        settle(&p, alpha)
                    unfinished += not descend(&p, &B, alpha)
                    total = classify(&p, W, bias, &logits[0])
                    cost = lasso_cost(&p, &D, &products[i, 0], alpha)
                    cost += weight * (total - logits[label])
                    gain, out[i, label] = out[i, label] - cost, cost
                    if B.stopped or not gain > LEAST_GAIN * weight:
                        break
                    memcpy(initial, &products[i, 0], m * sizeof(real))
                    add_curvature(&p, &D, &B, coef, &logits[0], bias, weight, initial)
            if B.stopped:
                break
    pass_on(D.stopped or B.stopped)
    return unfinished
