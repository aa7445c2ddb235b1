"""The lasso of one chunk of rows."""

from adl._core.pursuit.active_set cimport Lasso, Rows, describe_rows, lasso_rows, new_lasso
from adl._core.pursuit.dictionary cimport Atoms, describe_arrays
from adl._core.pursuit.support cimport Codes, start_codes
from adl._core.simd.vector cimport real
from adl._core.threads.checkpoint cimport pass_on


def penalised(
    const real[:, ::1] X, const real[:, ::1] atoms, const real[:, ::1] gram,
    const unsigned char[:, ::1] mask,  # None, or like X
    const real[:, ::1] weights,  # None, or one row for all signals or for each
    Py_ssize_t limit, real alpha, real ridge, bint positive, double most_noise,
    real[::1] values, int[::1] indices, int[::1] counts,  # out
):
    """See `lasso_rows`. Without atoms, X holds the signals' correlations."""
    cdef Atoms[real] D
    cdef Lasso[real] p
    cdef Rows[real] rows
    cdef Codes[real] codes
    cdef Py_ssize_t unfinished
    describe_arrays[real](&D, atoms, gram)
    describe_rows[real](&rows, &X[0, 0], X.shape[0],
                        <const unsigned char*>NULL if mask is None else &mask[0, 0])
    if weights is not None:
        rows.weights, rows.weights_step = &weights[0, 0], D.n_atoms if weights.shape[0] > 1 else 0
    start_codes(&codes, &values[0], &indices[0], &counts[0])
    _room = new_lasso(&p, &D, rows.n, limit, positive)
    p.ridge = ridge
    with nogil:
        unfinished = lasso_rows(&p, &D, &rows, alpha, most_noise, &codes)
    pass_on(D.stopped)
    return unfinished
