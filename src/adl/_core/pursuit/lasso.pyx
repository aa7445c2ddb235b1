"""The lasso and basis pursuit of one chunk of rows.

Each returns how many rows did not converge, or -1 if it met a NaN or infinity.
"""

from libc.string cimport memcpy, memset

from adl._core.pursuit.active_set cimport (
    Lasso, lasso_work_size, place_lasso, solve_basis_pursuit, solve_lasso,
)
from adl._core.pursuit.dictionary cimport (
    Checkpoint, Dictionary, aligned, block_rows, correlations, describe, length, start_of,
)
from adl._core.pursuit.support cimport drop_below, write_code
from adl._core.simd.vector cimport largest, real
from adl._core.threads.checkpoint cimport checkpoint, pass_on

import numpy as np


def penalised(
    const real[:, ::1] X, const real[:, ::1] atoms, const real[:, ::1] gram,
    Py_ssize_t limit, real alpha, bint positive, double most_noise,
    real[::1] values, int[::1] indices, int[::1] counts,
):
    """Without atoms, X holds the signals' correlations. Without a Gram matrix, atoms are used.

    Correlations that err by e leave the objective within a share 2 e / alpha of its least. A row
    has not converged, and ends the chunk, if e is over `most_noise`.
    """
    cdef Dictionary[real] D
    cdef Lasso[real] p
    cdef Py_ssize_t i, total = 0, unfinished = 0, n = X.shape[0], d = X.shape[1]
    cdef Py_ssize_t n_atoms = d if atoms is None else atoms.shape[0]
    describe[real](&D, start_of[real](atoms), n_atoms, d, start_of[real](gram))
    D.checkpoint = <Checkpoint>checkpoint
    cdef real[::1] work = np.empty(
        16 + lasso_work_size(n_atoms, d, limit) + block_rows(n, n_atoms, d) * D.stride,
        values.base.dtype,
    )
    cdef real* block = place_lasso(&p, &D, limit, positive, aligned(&work[0]))
    cdef real* initial = block
    memset(block, 0, D.stride * sizeof(real))
    with nogil:
        for i in range(n):
            if D.atoms:
                initial = correlations(&D, &X[0, 0], n, i, block)
            else:
                memcpy(initial, &X[i, 0], n_atoms * sizeof(real))
            unfinished += not solve_lasso(&p, &D, <const real*>initial, alpha)
            counts[i] = write_code(&p.support, &values[0] + total, &indices[0] + total)
            if D.stopped or counts[i] < 0 or not length(initial, n_atoms) <= largest(initial):
                unfinished = -1
                break
            if p.noise > most_noise:
                unfinished += 1
                break
            total += counts[i]
    pass_on(D.stopped)
    return unfinished


def constrained(
    const double[:, ::1] X, const double[:, ::1] atoms, const double[:, ::1] gram,
    Py_ssize_t limit, double bound, double resolution, double faintest,
    double[::1] values, int[::1] indices, int[::1] counts,
):
    cdef Dictionary[double] D
    cdef Lasso[double] p
    cdef Py_ssize_t i, j, total = 0, unfinished = 0
    cdef Py_ssize_t n = X.shape[0], d = X.shape[1], n_atoms = atoms.shape[0]
    describe[double](&D, &atoms[0, 0], n_atoms, d, start_of[double](gram))
    D.checkpoint = <Checkpoint>checkpoint
    cdef double[::1] work = np.empty(
        16 + lasso_work_size(n_atoms, d, limit) + block_rows(n, n_atoms, d) * D.stride
    )
    cdef double* block = place_lasso[double](&p, &D, limit, False, aligned(&work[0]))
    cdef double* initial
    cdef double norm
    with nogil:
        for i in range(n):
            initial = correlations[double](&D, &X[0, 0], n, i, block)
            norm = length(&X[i, 0], d)
            p.support.size = 0
            if norm > bound:
                for j in range(n_atoms):
                    initial[j] /= norm
                unfinished += not solve_basis_pursuit[double](&p, &D, initial, bound / norm,
                                                              resolution, faintest)
                drop_below[double](&p.support, resolution * length(p.support.coefs, p.support.size))
                for j in range(p.support.size):
                    p.support.coefs[j] *= norm
            counts[i] = write_code[double](&p.support, &values[0] + total, &indices[0] + total)
            if D.stopped or counts[i] < 0 or not norm <= largest(initial):
                unfinished = -1
                break
            total += counts[i]
    pass_on(D.stopped)
    return unfinished
