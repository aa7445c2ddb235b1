"""One round of the working-set lasso."""

from libc.string cimport memcpy

from adl._core.analysis.threshold cimport threshold_work_size, top_k
from adl._core.pursuit.active_set cimport Lasso, new_lasso, solve_lasso
from adl._core.pursuit.dictionary cimport Atoms, correlations, describe_arrays, fill_gram
from adl._core.pursuit.greedy_step cimport misfit
from adl._core.simd.peaks cimport row_stride
from adl._core.simd.vector cimport real
from adl._core.threads.checkpoint cimport pass_on

import numpy as np

cdef float ROUNDING = 1e-6  # of a correlation of unit vectors in single precision
cdef float NEAR = 0.8  # atoms with this share of alpha are likely to be needed soon


def improve(
    const real[:, ::1] X, const real[:, ::1] atoms, real alpha, Py_ssize_t growth,
    Py_ssize_t widest,  # at least growth plus the longest code
    const Py_ssize_t[::1] rows, float[:, ::1] scores,  # these rows' residuals times the atoms
    real[:, ::1] values, int[:, ::1] indices, int[::1] counts,  # in and out: all rows' codes,
    double[::1] costs, float[:, ::1] residuals,  # their objectives and their residuals
    unsigned char[::1] improved,  # out, for each of `rows`
):
    """Solve each row's lasso over its support and the `growth` atoms that most want to join.

    Return how many rows were left where the solver did not converge.
    """
    cdef Atoms[real] D
    cdef Lasso[real] p
    cdef Py_ssize_t at, i, j, size, unfinished = 0, d = X.shape[1], n_atoms = atoms.shape[0]
    cdef real[:, ::1] chosen = np.empty((widest, d), values.base.dtype)
    cdef real[:, ::1] gram = np.empty((widest, row_stride(widest)), values.base.dtype)
    cdef float[::1] ranking = np.empty(threshold_work_size(n_atoms), np.float32)
    cdef float[::1] best = np.empty(growth + 16, np.float32)
    cdef int[::1] members = np.empty(widest + 16, np.intc)
    cdef const real* initial
    cdef int* newcomers
    cdef float strongest
    cdef double cost
    cdef bint converged
    describe_arrays[real](&D, chosen, gram)
    _room = new_lasso(&p, &D, 1, min(widest, values.shape[1]), False)
    with nogil:
        for at in range(rows.shape[0]):
            i, improved[at] = rows[at], False
            size, strongest = counts[i], 0
            for j in range(size):
                members[j] = indices[i, j]
                scores[at, members[j]] = 0
            newcomers = &members[size]
            for j in range(top_k[float](&scores[at, 0], n_atoms, growth, &best[0], newcomers,
                                        &ranking[0])):
                strongest = max(strongest, abs(best[j]))
                members[size] = newcomers[j]
                size += abs(best[j]) > NEAR * alpha
            if strongest <= alpha + ROUNDING:
                continue

            for j in range(size):
                memcpy(&chosen[j, 0], &atoms[members[j], 0], d * sizeof(real))
            D.n_atoms, D.stride, p.limit = size, row_stride(size), min(size, values.shape[1])
            D.spent += <double>size * size * d / 8
            fill_gram[real](D.atoms, size, d, 0, size, &gram[0, 0])
            initial = correlations[real](&D, &X[i, 0], 1, 0, &p.scratch)
            converged = solve_lasso(&p, &D, initial, alpha)
            if D.stopped:
                break

            cost = misfit(&D, &p.support, &X[i, 0], p.scratch.signal) ** 2 / 2
            for j in range(p.support.size):
                cost += alpha * abs(p.support.coefs[j])
            if not cost < costs[i]:  # only rounding is left
                unfinished += not converged
                continue
            costs[i], counts[i], improved[at] = cost, p.support.size, True
            for j in range(p.support.size):
                values[i, j], indices[i, j] = p.support.coefs[j], members[p.support.atoms[j]]
            for j in range(d):
                residuals[i, j] = -p.scratch.signal[j]
    pass_on(D.stopped)
    return unfinished
