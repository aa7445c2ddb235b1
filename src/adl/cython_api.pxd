# The kernels of adl, for nogil code. See docs/embedding.md.
#
# Matrices are row-major and contiguous. No call allocates, starts threads or keeps state; give each
# thread its own `work`, of at least the matching *_work_size entries. Sparse rows are written end
# to end, sorted by index, with the length of each in `counts`.

ctypedef fused real:
    float
    double

ctypedef enum Status:
    OK = 0
    BAD_ARGUMENT = 1
    WORK_TOO_SMALL = 2
    NOT_FINITE = 3  # an input held NaN or infinity, or a result overflowed
    NOT_CONVERGED = 4  # the codes are written, but some are not optimal


cdef Py_ssize_t threshold_work_size(Py_ssize_t n) noexcept nogil

# The k scores of largest magnitude, zeros left out. values and indices hold k entries.
cdef Status top_k(
    const real* scores, Py_ssize_t n, Py_ssize_t k,
    real* values, int* indices, int* count, real* work, Py_ssize_t work_size,
) noexcept nogil

# The scores moved towards zero by alpha. values and indices hold n entries.
cdef Status soft_threshold(
    const real* scores, Py_ssize_t n, real alpha,
    real* values, int* indices, int* count, real* work, Py_ssize_t work_size,
) noexcept nogil


cdef Py_ssize_t analysis_work_size(Py_ssize_t n_rows, Py_ssize_t n_atoms) noexcept nogil

# top_k of each row of X W' or, if k is 0, soft_threshold at alpha.
# values and indices hold n_rows * k entries, or n_rows * n_atoms if k is 0.
cdef Status analysis_encode(
    const real* X, Py_ssize_t n_rows, Py_ssize_t n_features, const real* W, Py_ssize_t n_atoms,
    Py_ssize_t k, real alpha,
    real* values, int* indices, int* counts, real* work, Py_ssize_t work_size,
) noexcept nogil


cdef Py_ssize_t omp_prepared_size(Py_ssize_t n_atoms, Py_ssize_t n_features) noexcept nogil

# Derive, once, what omp needs from atoms of any length. Threads may share the result.
cdef Status omp_prepare(
    const real* D, Py_ssize_t n_atoms, Py_ssize_t n_features,
    real* prepared, Py_ssize_t prepared_size,
) noexcept nogil

cdef Py_ssize_t omp_work_size(
    Py_ssize_t n_rows, Py_ssize_t n_features, Py_ssize_t n_atoms, Py_ssize_t k
) noexcept nogil

# Batch OMP with up to k atoms a row, or until the residual's norm is within max_residual.
# values and indices hold n_rows * k entries.
cdef Status omp(
    const real* X, Py_ssize_t n_rows, Py_ssize_t n_features, const real* prepared,
    Py_ssize_t n_atoms, Py_ssize_t k, double max_residual, bint least_squares,
    real* values, int* indices, int* counts, real* work, Py_ssize_t work_size,
) noexcept nogil


cdef Py_ssize_t lasso_prepared_size(Py_ssize_t n_atoms, Py_ssize_t n_features) noexcept nogil

# Derive, once, what lasso needs from the atoms as given. Threads may share the result.
cdef Status lasso_prepare(
    const real* D, Py_ssize_t n_atoms, Py_ssize_t n_features,
    real* prepared, Py_ssize_t prepared_size,
) noexcept nogil

cdef Py_ssize_t lasso_work_size(
    Py_ssize_t n_rows, Py_ssize_t n_features, Py_ssize_t n_atoms
) noexcept nogil

# The z of each row that minimises |x - zD|^2 / 2 + alpha |z|_1 + l2_weight |z|^2 / 2. Use double
# for an alpha under about 1e-4 of the correlations. values and indices hold n_rows * n_atoms
# entries, or n_rows * n_features if that is less and l2_weight is 0.
cdef Status lasso(
    const real* X, Py_ssize_t n_rows, Py_ssize_t n_features, const real* prepared,
    Py_ssize_t n_atoms, real alpha, real l2_weight, bint positive,
    real* values, int* indices, int* counts, real* work, Py_ssize_t work_size,
) noexcept nogil


cdef Py_ssize_t atom_update_work_size(Py_ssize_t n_features) noexcept nogil

# K-SVD's update of one unit atom, which the n_users distinct `rows` use with `coefs`.
# The atom, the coefs and those rows of residuals = X - Z D change in place.
# One step is approximate K-SVD; more tend to the rank-1 SVD.
cdef Status update_atom(
    real* atom, Py_ssize_t n_features, real* residuals, Py_ssize_t n_rows,
    const int* rows, real* coefs, Py_ssize_t n_users, Py_ssize_t steps,
    real* work, Py_ssize_t work_size,
) noexcept nogil
