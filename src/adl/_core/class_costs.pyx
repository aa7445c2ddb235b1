"""The least cost of a sample under each class, from its correlations with the atoms.

Costs leave out |x|^2 / 2. Gram matrices have padded rows, and `limit` is at least their rank.
"""

from libc.math cimport exp, log
from libc.string cimport memcpy

from adl._core.active_set cimport (
    Lasso, descend, lasso_work_size, place_lasso, settle, solve_lasso, strongest,
)
from adl._core.blas cimport axpy
from adl._core.dictionary cimport Dictionary, aligned, describe
from adl._core.vector cimport real

import numpy as np

cdef enum:
    CANDIDATES = 3  # labels for which the code is refitted
    MAX_STEPS = 50

cdef double LEAST_GAIN = 3e-3  # of a step, in units of the log loss


cdef inline double lasso_cost(
    Lasso[real]* p, Dictionary[real]* D, const real* products, double alpha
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
    cdef Dictionary[real] D
    cdef Lasso[real] p
    cdef Py_ssize_t i, m = gram.shape[0]
    describe[real](&D, <real*>NULL, m, m, &gram[0, 0])
    cdef real[::1] work = np.empty(16 + lasso_work_size(m, m, limit), gram.base.dtype)
    cdef real[::1] initial = np.zeros(D.stride, gram.base.dtype)
    place_lasso(&p, &D, limit, False, aligned(&work[0]))
    with nogil:
        for i in range(products.shape[0]):
            memcpy(&initial[0], &products[i, first], m * sizeof(real))
            solve_lasso(&p, &D, <const real*>&initial[0], alpha)
            out[i] = lasso_cost(&p, &D, <const real*>&initial[0], alpha)


cdef inline double classify(
    Lasso[real]* p, const real[:, ::1] coef, const double[::1] bias, double* logits
) noexcept nogil:
    """Write the code's logits, and return the logarithm of their exponentials' sum."""
    cdef Py_ssize_t c, j
    cdef double top = bias[0], total = 0
    for c in range(coef.shape[0]):
        logits[c] = bias[c]
        for j in range(p.support.size):
            logits[c] += <double>p.support.coefs[j] * coef[c, p.support.atoms[j]]
        top = max(top, logits[c]) if c else logits[c]
    for c in range(coef.shape[0]):
        total += exp(logits[c] - top)
    return top + log(total)


def supervised_costs(
    const real[:, ::1] products, const real[:, ::1] gram, const real[:, ::1] bound,
    Py_ssize_t limit, const real[:, ::1] coef, const double[::1] bias,
    real alpha, bint positive, double weight, double[:, ::1] out,
):
    """The lasso's cost plus weight * log loss(z coef' + bias), for each label.

    For the likeliest labels the code is refitted by a series of lassos on `bound`, as
    classify/sdl.py explains. Each starts from the solution of the last.
    """
    cdef Dictionary[real] D, B
    cdef Lasso[real] p
    cdef Py_ssize_t i, c, _, label, m = gram.shape[0], n_classes = coef.shape[0]
    describe[real](&D, <real*>NULL, m, m, &gram[0, 0])
    describe[real](&B, <real*>NULL, m, m, &bound[0, 0])
    cdef real[::1] work = np.empty(16 + lasso_work_size(m, m, limit), gram.base.dtype)
    cdef real[::1] initial = np.zeros(D.stride, gram.base.dtype)
    cdef double[::1] plain = np.empty(n_classes), logits = np.empty(n_classes)
    cdef unsigned char[::1] refitted = np.empty(n_classes, np.uint8)
    cdef double plain_total, total, cost, error, gain
    place_lasso(&p, &D, limit, positive, aligned(&work[0]))
    with nogil:
        for i in range(products.shape[0]):
            memcpy(&initial[0], &products[i, 0], m * sizeof(real))
            solve_lasso(&p, &D, <const real*>&initial[0], alpha)
            cost = lasso_cost(&p, &D, &products[i, 0], alpha)
            plain_total = classify(&p, coef, bias, &plain[0])
            for c in range(n_classes):
                out[i, c], refitted[c] = cost + weight * (plain_total - plain[c]), False
            p.support.size = 0  # its factor is of the other matrix
            for _ in range(min(<Py_ssize_t>CANDIDATES, n_classes)):
                label = -1
                for c in range(n_classes):
                    if not refitted[c] and (label < 0 or plain[c] > plain[label]):
                        label = c
                refitted[label], total = True, plain_total
                memcpy(&logits[0], &plain[0], n_classes * sizeof(double))
                for _ in range(MAX_STEPS):
                    memcpy(&initial[0], &products[i, 0], m * sizeof(real))
                    for c in range(n_classes):
                        error = exp(logits[c] - total) - (c == label)
                        axpy[real](weight * ((logits[c] - bias[c]) / 2 - error), &coef[c, 0],
                                   &initial[0], m)
                    if p.support.size:
                        strongest[real](&p, &B)
                        settle(&p, alpha)
                    descend(&p, &B, alpha)
                    total = classify(&p, coef, bias, &logits[0])
                    cost = lasso_cost(&p, &D, &products[i, 0], alpha)
                    cost += weight * (total - logits[label])
                    gain, out[i, label] = out[i, label] - cost, cost
                    if not gain > LEAST_GAIN * weight:
                        break
