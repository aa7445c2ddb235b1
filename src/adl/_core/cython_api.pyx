"""The functions of adl/cython_api.pxd: each checks its arguments and calls the shared kernel."""

from libc.limits cimport INT_MAX
from libc.math cimport INFINITY, isfinite
from libc.string cimport memcpy

cimport adl._core.analysis.analysis_coding as analysis_coding
cimport adl._core.learn.atom_update as atom_update
cimport adl._core.analysis.threshold as thresholds
from adl._core.pursuit.active_set cimport Lasso, Rows, describe_rows, lasso_rows, lay_out_lasso
from adl._core.pursuit.dictionary cimport Atoms, describe, fill_gram, unscale_code
from adl._core.pursuit.greedy_step cimport Pursuit
from adl._core.pursuit.omp.batch_omp cimport Batch, batch_omp, lay_out_batch
from adl._core.pursuit.omp.coarse cimport coarse_stride, coarsen_gram
from adl._core.pursuit.omp.residual_omp cimport Block, lay_out_block, residual_omp
from adl._core.pursuit.support cimport Codes, start_codes
from adl._core.simd.arena cimport Arena, arena_on, entries_needed, measuring
from adl._core.simd.peaks cimport row_stride
from adl._core.simd.rows cimport length, normalise

from adl._core.tuning import OMP_SCREEN_FROM

cdef Py_ssize_t[2][2] SCREEN_FROM = [
    [OMP_SCREEN_FROM[selection, size] for size in (4, 8)] for selection in ("omp", "ols")
]

cdef enum:
    HANDED_OVER = 8  # unfinished rows of OMP that go on together; few, to keep `work` small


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
    """Measured in single precision, whose entries are the more."""
    cdef Atoms[float] D
    cdef Batch[float] batch
    cdef Block[float] block
    cdef Arena first = measuring(), second = measuring()
    cdef Pursuit pursuit = Pursuit(min(k, n_features), 0, False)
    describe[float](&D, NULL, n_atoms, n_features, NULL)
    lay_out_batch[float](&batch, &D, n_rows, pursuit, &first)
    lay_out_block[float](&block, &D, min(n_rows, <Py_ssize_t>HANDED_OVER), pursuit, &second)
    return entries_needed[float](&first if first.used > second.used else &second, NULL)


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
    cdef Atoms[real] D
    cdef Batch[real] batch
    cdef Block[real] block
    cdef Codes[real] codes
    cdef Arena first = arena_on(work), second = first
    cdef Pursuit pursuit = Pursuit(min(k, n_features), max_residual, least_squares)
    describe(&D, atoms, n_atoms, n_features, prepared)
    if n_atoms * pursuit.limit >= SCREEN_FROM[least_squares != 0][sizeof(real) // 8]:
        D.coarse = <const short*>(lengths + n_atoms)
    start_codes(&codes, values, indices, counts)
    lay_out_batch(&batch, &D, n_rows, pursuit, &first)
    cdef Py_ssize_t unfinished = batch_omp(&D, &batch, X, n_rows, &codes)
    if unfinished > 0:
        lay_out_block(&block, &D, min(n_rows, <Py_ssize_t>HANDED_OVER), pursuit, &second)
        unfinished = 0 if residual_omp(&D, &block, X, n_rows, &codes) else -1
    if unfinished or not unscale_code[real, real](values, indices, codes.size, lengths):
        return NOT_FINITE
    return OK


cdef Py_ssize_t lasso_prepared_size(Py_ssize_t n_atoms, Py_ssize_t n_features) noexcept nogil:
    return n_atoms * (row_stride(n_atoms) + n_features)  # the Gram matrix and the atoms


cdef Status lasso_prepare(
    const real* D, Py_ssize_t n_atoms, Py_ssize_t n_features,
    real* prepared, Py_ssize_t prepared_size,
) noexcept nogil:
    cdef Py_ssize_t i, stride = row_stride(n_atoms)
    if not (is_size(n_atoms) and is_size(n_features)):
        return BAD_ARGUMENT
    if prepared_size < lasso_prepared_size(n_atoms, n_features):
        return WORK_TOO_SMALL
    memcpy(prepared + n_atoms * stride, D, n_atoms * n_features * sizeof(real))
    fill_gram(D, n_atoms, n_features, 0, n_atoms, prepared)
    for i in range(n_atoms):
        if not isfinite(prepared[i * stride + i]):
            return NOT_FINITE
    return OK


cdef Py_ssize_t lasso_work_size(
    Py_ssize_t n_rows, Py_ssize_t n_features, Py_ssize_t n_atoms
) noexcept nogil:
    cdef Atoms[float] D
    cdef Lasso[float] p
    cdef Arena arena = measuring()
    describe[float](&D, NULL, n_atoms, n_features, NULL)
    lay_out_lasso[float](&p, &D, n_rows, n_atoms, False, &arena)
    return entries_needed[float](&arena, NULL)


cdef Status lasso(
    const real* X, Py_ssize_t n_rows, Py_ssize_t n_features, const real* prepared,
    Py_ssize_t n_atoms, real alpha, real l2_weight, bint positive,
    real* values, int* indices, int* counts, real* work, Py_ssize_t work_size,
) noexcept nogil:
    if not (n_rows >= 0 and is_size(n_features) and is_size(n_atoms)):
        return BAD_ARGUMENT
    if not (alpha >= 0 and l2_weight >= 0 and isfinite(l2_weight)):
        return BAD_ARGUMENT
    if work_size < lasso_work_size(n_rows, n_features, n_atoms):
        return WORK_TOO_SMALL
    cdef Atoms[real] D
    cdef Lasso[real] p
    cdef Rows[real] rows
    cdef Codes[real] codes
    cdef Arena arena = arena_on(work)
    describe(&D, prepared + n_atoms * row_stride(n_atoms), n_atoms, n_features, prepared)
    describe_rows[real](&rows, X, n_rows, NULL)
    start_codes(&codes, values, indices, counts)
    lay_out_lasso(&p, &D, n_rows, n_atoms if l2_weight else min(n_atoms, n_features), positive,
                  &arena)
    p.ridge = l2_weight
    cdef Py_ssize_t unfinished = lasso_rows(&p, &D, &rows, alpha, INFINITY, &codes)
    return NOT_FINITE if unfinished < 0 else NOT_CONVERGED if unfinished else OK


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
    atom_update.update_atom[real](atom, n_features, residuals, rows, coefs, n_users, steps, work)
    return OK
