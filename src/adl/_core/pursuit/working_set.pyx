"""One round of the working-set lasso."""

from libc.string cimport memcpy, memset

from adl._core.analysis.threshold cimport threshold_work_size, top_k
from adl._core.pursuit.active_set cimport Lasso, lasso_work_size, place_lasso, solve_lasso
from adl._core.pursuit.dictionary cimport Checkpoint, Dictionary, aligned, describe, fill_gram
from adl._core.simd.blas cimport axpy, correlate, dot
from adl._core.simd.peaks cimport row_stride
from adl._core.simd.vector cimport real
from adl._core.threads.checkpoint cimport checkpoint, pass_on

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
    cdef Dictionary[real] D
    cdef Lasso[real] p
    cdef Py_ssize_t at, i, j, size, unfinished = 0, d = X.shape[1], n_atoms = atoms.shape[0]
    cdef Py_ssize_t limit = min(widest, values.shape[1])
    dtype = np.float32 if real is float else np.float64
    cdef real[::1] work = np.zeros(
        32 + lasso_work_size(widest, d, limit) + (widest + 1) * row_stride(widest), dtype
    )
    cdef real[:, ::1] chosen = np.empty((widest + 1, d), dtype)
    cdef float[::1] ranking = np.empty(threshold_work_size(n_atoms), np.float32)
    cdef float[::1] best = np.empty(growth + 16, np.float32)
    cdef int[::1] members = np.empty(widest + 16, np.intc)
    cdef real* residual = &chosen[widest, 0]
    cdef real* initial
    cdef real* gram
    cdef int* newcomers
    cdef float strongest
    cdef double cost, spent = 0
    cdef bint converged, stopped = False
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
            describe[real](&D, &chosen[0, 0], size, d, <real*>NULL)
            initial = place_lasso(&p, &D, min(size, limit), False, aligned(&work[0]))
            D.gram = gram = aligned(initial + D.stride)
            fill_gram[real](D.atoms, size, d, 0, size, gram)
            memset(initial, 0, D.stride * sizeof(real))
            correlate[real](&X[i, 0], 1, d, D.atoms, size, initial, D.stride)
            D.checkpoint, D.spent = <Checkpoint>checkpoint, spent + <double>size * size * d / 8
            converged = solve_lasso(&p, &D, <const real*>initial, alpha)
            spent, stopped = D.spent, D.stopped
            if stopped:
                break

            memcpy(residual, &X[i, 0], d * sizeof(real))
            cost = 0
            for j in range(p.support.size):
                axpy[real](-p.support.coefs[j], &chosen[p.support.atoms[j], 0], residual, d)
                cost += alpha * abs(p.support.coefs[j])
            cost += dot[real](residual, residual, d) / 2
            if not cost < costs[i]:  # only rounding is left
                unfinished += not converged
                continue
            costs[i], counts[i], improved[at] = cost, p.support.size, True
            for j in range(p.support.size):
                values[i, j], indices[i, j] = p.support.coefs[j], members[p.support.atoms[j]]
            for j in range(d):
                residuals[i, j] = residual[j]
    pass_on(stopped)
    return unfinished
