"""The functions of adl/cython_api.pxd: each checks its arguments and calls the shared kernel."""

from libc.limits cimport INT_MAX
from libc.math cimport isfinite

cimport adl._core.analysis.analysis_coding as analysis_coding
cimport adl._core.learn.atom_update as atom_update
cimport adl._core.pursuit.omp.batch_omp as batch_omp
cimport adl._core.analysis.threshold as thresholds
from adl._core.pursuit.dictionary cimport fill_gram, length, normalise, unscale_code
from adl._core.pursuit.omp.coarse cimport coarse_stride, coarsen_gram
from adl._core.pursuit.omp.residual_omp cimport residual_omp, residual_omp_work_size
from adl._core.simd.peaks cimport row_stride


cdef inline bint is_size(Py_ssize_t n) noexcept nogil:
    return 0 < n <= INT_MAX - 256  # indices are int, and rows are padded


cdef inline Status counted(Py_ssize_t found, int* count) noexcept nogil:
    count[0] = max(found, 0)
    return OK if found >= 0 else NOT_FINITE


cdef Py_ssize_t threshold_work_size(Py_ssize_t n) noexcept nogil:
    return thresholds.threshold_work_size(n)


cdef Status top_k(
    const real* scores, Py_ssize_t n, Py_ssize_t k,
    real* values, int* indices, int* count, real* work, Py_ssize_t work_size,
) noexcept nogil:
    if not (is_size(n) and 0 < k <= n):
        return BAD_ARGUMENT
    if work_size < threshold_work_size(n):
        return WORK_TOO_SMALL
    return counted(thresholds.top_k(scores, n, k, values, indices, work), count)


cdef Status soft_threshold(
    const real* scores, Py_ssize_t n, real alpha,
    real* values, int* indices, int* count, real* work, Py_ssize_t work_size,
) noexcept nogil:
    if not (is_size(n) and alpha >= 0):
        return BAD_ARGUMENT
    if work_size < threshold_work_size(n):
        return WORK_TOO_SMALL
    return counted(thresholds.soft_threshold(scores, n, alpha, values, indices, work), count)


cdef Py_ssize_t analysis_work_size(Py_ssize_t n_rows, Py_ssize_t n_atoms) noexcept nogil:
    return analysis_coding.analysis_work_size(n_rows, n_atoms)


cdef Status analysis_encode(
    const real* X, Py_ssize_t n_rows, Py_ssize_t n_features, const real* W, Py_ssize_t n_atoms,
    Py_ssize_t k, real alpha,
    real* values, int* indices, int* counts, real* work, Py_ssize_t work_size,
) noexcept nogil:
    if not (n_rows >= 0 and is_size(n_features) and is_size(n_atoms)):
        return BAD_ARGUMENT
    if not (0 <= k <= n_atoms and alpha >= 0):
        return BAD_ARGUMENT
    if work_size < analysis_work_size(n_rows, n_atoms):
        return WORK_TOO_SMALL
    cdef Py_ssize_t total = analysis_coding.analysis_encode(
        X, n_rows, n_features, W, n_atoms, k, alpha, values, indices, counts, work
    )
    return OK if total >= 0 else NOT_FINITE


cdef Py_ssize_t omp_prepared_size(Py_ssize_t n_atoms, Py_ssize_t n_features) noexcept nogil:
    # The Gram matrix, the unit atoms, their lengths, and the 16-bit Gram matrix.
    return n_atoms * (row_stride(n_atoms) + n_features + 1 + coarse_stride(n_atoms) // 2)


cdef Status omp_prepare(
    const real* D, Py_ssize_t n_atoms, Py_ssize_t n_features,
    real* prepared, Py_ssize_t prepared_size,
) noexcept nogil:
    if not (is_size(n_atoms) and is_size(n_features)):
        return BAD_ARGUMENT
    if prepared_size < omp_prepared_size(n_atoms, n_features):
        return WORK_TOO_SMALL
    cdef real* atoms = prepared + n_atoms * row_stride(n_atoms)
    cdef real* lengths = atoms + n_atoms * n_features
    cdef Py_ssize_t i
    for i in range(n_atoms):
        lengths[i] = length(D + i * n_features, n_features)
        if not isfinite(lengths[i]):
            return NOT_FINITE
        normalise(D + i * n_features, n_features, lengths[i], atoms + i * n_features)
    fill_gram(<const real*>atoms, n_atoms, n_features, 0, n_atoms, prepared)
    coarsen_gram(<const real*>prepared, n_atoms, <short*>(lengths + n_atoms))
    return OK


cdef Py_ssize_t omp_work_size(
    Py_ssize_t n_rows, Py_ssize_t n_features, Py_ssize_t n_atoms, Py_ssize_t k
) noexcept nogil:
    return max(batch_omp.omp_work_size(n_rows, n_atoms, n_features, min(k, n_features)),
               residual_omp_work_size(n_rows, n_atoms, n_features, min(k, n_features)))


cdef Status omp(
    const real* X, Py_ssize_t n_rows, Py_ssize_t n_features, const real* prepared,
    Py_ssize_t n_atoms, Py_ssize_t k, double max_residual, bint least_squares,
    real* values, int* indices, int* counts, real* work, Py_ssize_t work_size,
) noexcept nogil:
    if not (n_rows >= 0 and is_size(n_features) and is_size(n_atoms)):
        return BAD_ARGUMENT
    if not (0 < k <= n_atoms and max_residual >= 0):
        return BAD_ARGUMENT
    if work_size < omp_work_size(n_rows, n_features, n_atoms, k):
        return WORK_TOO_SMALL
    cdef const real* atoms = prepared + n_atoms * row_stride(n_atoms)
    cdef const real* lengths = atoms + n_atoms * n_features
    cdef const short* coarse = <const short*>(lengths + n_atoms)
    cdef Py_ssize_t steps = min(k, n_features)
    cdef bint screened = batch_omp.worth_screening(n_atoms, steps, least_squares, real is float)
    cdef Py_ssize_t total = batch_omp.batch_omp(
        X, n_rows, n_features, atoms, n_atoms, prepared, steps, max_residual, least_squares,
        values, indices, counts, work, coarse if screened else NULL, NULL,
    )
    if total >= 0:
        total = residual_omp(X, n_rows, n_features, atoms, n_atoms, 0, NULL, NULL, NULL, steps,
                             max_residual, least_squares, values, indices, counts, work, NULL)
    if total < 0 or not unscale_code[real, real](values, indices, total, lengths):
        return NOT_FINITE
    return OK


cdef Py_ssize_t atom_update_work_size(Py_ssize_t n_features) noexcept nogil:
    return atom_update.atom_update_work_size(n_features)


cdef Status update_atom(
    real* atom, Py_ssize_t n_features, real* residuals, Py_ssize_t n_rows,
    const int* rows, real* coefs, Py_ssize_t n_users, Py_ssize_t steps,
    real* work, Py_ssize_t work_size,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef const real* residual
    if not (is_size(n_features) and n_users >= 0 and steps > 0):
        return BAD_ARGUMENT
    if work_size < atom_update_work_size(n_features):
        return WORK_TOO_SMALL
    if not abs(length(<const real*>atom, n_features) - 1) < 1e-3:
        return BAD_ARGUMENT
    for i in range(n_users):
        if not 0 <= rows[i] < n_rows:
            return BAD_ARGUMENT
        residual = residuals + rows[i] * n_features
        if not isfinite(coefs[i] + length(residual, n_features)):
            return NOT_FINITE
    atom_update.update_atom(
        atom, n_features, residuals, NULL, rows, coefs, n_users, steps, <real>0, 0, work
    )
    return OK
