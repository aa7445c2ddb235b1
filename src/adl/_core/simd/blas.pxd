# Row-major BLAS on raw pointers. `ld*` is the distance between rows. Short vector operations
# are written out, since a library call would cost more than they do.

from blas_integer cimport blas_int
from scipy.linalg.cython_blas cimport dgemm, dgemv, dsyrk, sgemm, sgemv, ssyrk

from adl._core.simd.thin_products cimport is_thin, thin_products
from adl._core.simd.vector cimport Vec, broadcast, lane_sum, lanes, load, load_last, real


cdef inline void gemv(
    bint transpose, Py_ssize_t rows, Py_ssize_t columns, real alpha, const real* A, Py_ssize_t lda,
    const real* x, real beta, real* y,
) noexcept nogil:
    """y = alpha op(A) x + beta y, with A stored as rows x columns."""
    cdef blas_int m = columns, n = rows, ld = lda, one = 1
    cdef char op = b"N" if transpose else b"T"
    if real is float:
        sgemv(&op, &m, &n, &alpha, <float*>A, &ld, <float*>x, &one, &beta, y, &one)
    else:
        dgemv(&op, &m, &n, &alpha, <double*>A, &ld, <double*>x, &one, &beta, y, &one)


cdef inline void gemm(
    bint transpose_a, bint transpose_b, Py_ssize_t rows, Py_ssize_t columns, Py_ssize_t inner,
    real alpha, const real* A, Py_ssize_t lda, const real* B, Py_ssize_t ldb,
    real beta, real* C, Py_ssize_t ldc,
) noexcept nogil:
    """C = alpha op(A) op(B) + beta C, with C rows x columns. Computed as C' = op(B)' op(A)'."""
    cdef blas_int m = columns, n = rows, k = inner, a = lda, b = ldb, c = ldc
    cdef char op_a = b"T" if transpose_a else b"N"
    cdef char op_b = b"T" if transpose_b else b"N"
    if real is float:
        sgemm(&op_b, &op_a, &m, &n, &k, &alpha, <float*>B, &b, <float*>A, &a, &beta, C, &c)
    else:
        dgemm(&op_b, &op_a, &m, &n, &k, &alpha, <double*>B, &b, <double*>A, &a, &beta, C, &c)


cdef inline void lower_products(
    const real* A, Py_ssize_t rows, Py_ssize_t columns, real* C, Py_ssize_t ldc
) noexcept nogil:
    """The lower triangle of C = A A'."""
    cdef blas_int n = rows, k = columns, c = ldc
    cdef real one = 1, zero = 0
    if real is float:
        ssyrk(b"U", b"T", &n, &k, &one, <float*>A, &k, &zero, C, &c)
    else:
        dsyrk(b"U", b"T", &n, &k, &one, <double*>A, &k, &zero, C, &c)


cdef inline void correlate(
    const real* X, Py_ssize_t n_rows, Py_ssize_t n_features, const real* atoms, Py_ssize_t n_atoms,
    real* out, Py_ssize_t ld_out,
) noexcept nogil:
    """out = X atoms'."""
    if is_thin(n_rows, n_features) and n_rows <= n_atoms:
        thin_products(atoms, n_atoms, X, n_rows, n_features, out, 1, ld_out)
    elif is_thin(n_atoms, n_features):
        thin_products(X, n_rows, atoms, n_atoms, n_features, out, ld_out, 1)
    else:
        gemm[real](False, True, n_rows, n_atoms, n_features, 1, X, n_features, atoms, n_features,
                   0, out, ld_out)


cdef inline bint may_use_threads(
    Py_ssize_t n_rows, Py_ssize_t n_features, Py_ssize_t n_atoms
) noexcept nogil:
    """Whether `correlate` gives BLAS a product large enough for it to share out."""
    return not is_thin(min(n_rows, n_atoms), n_features) and n_rows * n_features * n_atoms > 262144


cdef inline real dot(const real* x, const real* y, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i = 0, width = lanes(x)
    cdef Vec[real] a = broadcast(<real>0), b = a, c = a, d = a
    while i + 4 * width <= n:
        a = a + load(x + i) * load(y + i)
        b = b + load(x + i + width) * load(y + i + width)
        c = c + load(x + i + 2 * width) * load(y + i + 2 * width)
        d = d + load(x + i + 3 * width) * load(y + i + 3 * width)
        i += 4 * width
    while i + width <= n:
        a = a + load(x + i) * load(y + i)
        i += width
    if 0 < i < n:
        b = b + load_last(x + n, n - i) * load(y + n - width)
        i = n
    cdef real total = lane_sum((a + b) + (c + d))
    while i < n:
        total += x[i] * y[i]
        i += 1
    return total


cdef inline void axpy(real alpha, const real* x, real* y, Py_ssize_t n) noexcept nogil:
    """y += alpha x."""
    cdef Py_ssize_t i
    for i in range(n):
        y[i] += alpha * x[i]
