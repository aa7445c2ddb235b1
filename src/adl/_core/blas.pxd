# Row-major BLAS on raw pointers. `ld*` is the distance between rows. Short vector operations
# are written out, since a library call would cost more than they do.

from blas_integer cimport blas_int
from scipy.linalg.cython_blas cimport dgemm, dgemv, dsyrk, sgemm, sgemv, ssyrk

from adl._core.vector cimport Vec, broadcast, lane_sum, lanes, load, real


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


cdef inline void thin_products(
    const real* many, Py_ssize_t n_many, const real* few, Py_ssize_t n_few, Py_ssize_t d,
    real* out, Py_ssize_t many_step, Py_ssize_t few_step,
) noexcept nogil:
    """All inner products, 4 x 3 at a time in registers. A tile past the edge repeats a row."""
    cdef Py_ssize_t i = 0, j, f, u, v, width = lanes(out)
    cdef const real* a[4]
    cdef const real* b[3]
    cdef Vec[real] totals[12]
    cdef real sums[12]
    while i < n_many:
        for u in range(4):
            a[u] = many + min(i + u, n_many - 1) * d
        j = 0
        while j < n_few:
            for v in range(3):
                b[v] = few + min(j + v, n_few - 1) * d
            for u in range(12):
                totals[u] = broadcast(<real>0)
            f = 0
            while f + width <= d:
                for u in range(4):
                    for v in range(3):
                        totals[3 * u + v] = totals[3 * u + v] + load(a[u] + f) * load(b[v] + f)
                f += width
            for u in range(12):
                sums[u] = lane_sum(totals[u])
            for u in range(min(n_many - i, 4)):
                for v in range(min(n_few - j, 3)):
                    for f in range(d - d % width, d):
                        sums[3 * u + v] += a[u][f] * b[v][f]
                    out[(i + u) * many_step + (j + v) * few_step] = sums[3 * u + v]
            j += 3
        i += 4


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
    """out = X atoms'. GEMM first copies both, which a thin product does not repay."""
    cdef Py_ssize_t thin = min(n_features // 16, 32)
    if n_rows == 1:
        gemv[real](False, n_atoms, n_features, 1, atoms, n_features, X, 0, out)
    elif n_atoms <= min(thin, n_rows):
        thin_products(X, n_rows, atoms, n_atoms, n_features, out, ld_out, 1)
    elif n_rows <= thin:
        thin_products(atoms, n_atoms, X, n_rows, n_features, out, 1, ld_out)
    else:
        gemm[real](False, True, n_rows, n_atoms, n_features, 1, X, n_features, atoms, n_features,
                   0, out, ld_out)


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
