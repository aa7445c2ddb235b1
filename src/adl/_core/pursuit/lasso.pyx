"""The lasso and basis pursuit of one chunk of rows.

Each returns how many rows did not converge, or -1 if it met a NaN or infinity.
"""

from adl._core.pursuit.active_set cimport Lasso, new_lasso, padded, solve_basis_pursuit, solve_lasso
from adl._core.pursuit.dictionary cimport Atoms, correlations, describe_arrays
from adl._core.pursuit.support cimport Codes, drop_below, start_codes, write_code
from adl._core.simd.rows cimport length
from adl._core.simd.vector cimport largest, real
from adl._core.threads.checkpoint cimport pass_on


def penalised(
    const real[:, ::1] X, const real[:, ::1] atoms, const real[:, ::1] gram,
    Py_ssize_t limit, real alpha, bint positive, double most_noise,
    real[::1] values, int[::1] indices, int[::1] counts,  # out
):
    """Without atoms, X holds the signals' correlations. Without a Gram matrix, atoms are used.

    Correlations that err by e leave the objective within a share 2 e / alpha of its least. A row
    has not converged, and ends the chunk, if e is over `most_noise`.
    """
    cdef Atoms[real] D
    cdef Lasso[real] p
    cdef Codes[real] codes
    cdef const real* initial
    cdef Py_ssize_t i, unfinished = 0, n = X.shape[0]
    describe_arrays[real](&D, atoms, gram)
    start_codes(&codes, &values[0], &indices[0], &counts[0])
    _room = new_lasso(&p, &D, n, limit, positive)
    with nogil:
        for i in range(n):
            if D.atoms:
                initial = correlations[real](&D, &X[0, 0], n, i, &p.scratch)
            else:
                initial = padded(&p, &D, &X[i, 0])
            unfinished += not solve_lasso(&p, &D, initial, alpha)
            if D.stopped or not (write_code(&p.support, &codes, i)
                                 and length(initial, D.n_atoms) <= largest(initial)):
                unfinished = -1
                break
            if p.noise > most_noise:
                unfinished += 1
                break
    pass_on(D.stopped)
    return unfinished


def constrained(
    const double[:, ::1] X, const double[:, ::1] atoms, const double[:, ::1] gram,
    Py_ssize_t limit, double bound, double resolution, double faintest,
    double[::1] values, int[::1] indices, int[::1] counts,  # out
):
    """Basis pursuit; `solve_basis_pursuit` explains the options."""
    cdef Atoms[double] D
    cdef Lasso[double] p
    cdef Codes[double] codes
    cdef double* initial
    cdef double norm
    cdef Py_ssize_t i, j, unfinished = 0, n = X.shape[0]
    describe_arrays[double](&D, atoms, gram)
    start_codes[double](&codes, &values[0], &indices[0], &counts[0])
    _room = new_lasso[double](&p, &D, n, limit, False)
    with nogil:
        for i in range(n):
            initial = correlations[double](&D, &X[0, 0], n, i, &p.scratch)
            norm = length(&X[i, 0], D.n_features)
            p.support.size = 0
            if norm > bound:
                for j in range(D.n_atoms):
                    initial[j] /= norm
                unfinished += not solve_basis_pursuit[double](&p, &D, initial, bound / norm,
                                                              resolution, faintest)
                drop_below[double](&p.support, resolution * length(p.support.coefs, p.support.size))
                for j in range(p.support.size):
                    p.support.coefs[j] *= norm
            if D.stopped or not (write_code[double](&p.support, &codes, i)
                                 and norm <= largest(initial)):
                unfinished = -1
                break
    pass_on(D.stopped)
    return unfinished
