# Algebra on matrices as small as one stack, where a call to BLAS would cost more than the work.
# Matrices are padded with zeros to whole blocks.

from adl._core.simd.vector cimport Vec, broadcast, keep, lanes, load, store, store_lane_sums

cdef enum:
    BLOCK_ROWS = 8
    BLOCK_COLUMNS = 16  # the widest vector

cdef struct Matrix:
    float* values
    Py_ssize_t width  # in whole blocks
    Py_ssize_t ld  # between rows


cdef inline Py_ssize_t round_up(Py_ssize_t n, Py_ssize_t block) noexcept nogil:
    return (n + block - 1) // block * block


cdef inline Matrix part_of(Matrix A, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    """From that entry on."""
    return Matrix(A.values + row * A.ld + column, A.width, A.ld)


cdef inline void multiply_columns(
    const float* A, Py_ssize_t lda, Matrix B, Py_ssize_t rows, Py_ssize_t inner,
    float* C, Py_ssize_t ldc, Py_ssize_t n_vectors,
) noexcept nogil:
    """The first one or two vectors of each row of C = A B."""
    cdef Py_ssize_t i, j, k, n = lanes(A)
    cdef Py_ssize_t height = BLOCK_ROWS if n == 16 else BLOCK_ROWS // n_vectors  # by the registers
    cdef Vec[float] totals[2 * BLOCK_ROWS]
    cdef Vec[float] a
    for _ in range((rows + height - 1) // height):
        for i in range(height * n_vectors):
            totals[i] = broadcast(<float>0)
        for k in range(inner):
            for i in range(height):
                a = broadcast(<float>A[i * lda + k])
                for j in range(n_vectors):
                    totals[i * n_vectors + j] = (
                        totals[i * n_vectors + j] + a * load(B.values + k * B.ld + j * n)
                    )
        for i in range(height):
            for j in range(n_vectors):
                store(C + i * ldc + j * n, <Vec[float]>totals[i * n_vectors + j])
        A += height * lda
        C += height * ldc


cdef inline void multiply(
    Matrix A, Matrix B, Py_ssize_t rows, Py_ssize_t inner,
    Matrix C,  # out: A B, as wide as B
) noexcept nogil:
    cdef Py_ssize_t left = 0, n = lanes(A.values)
    while left + 2 * n <= B.width:
        multiply_columns(A.values, A.ld, part_of(B, 0, left), rows, inner, C.values + left, C.ld, 2)
        left += 2 * n
    if left < B.width:
        multiply_columns(A.values, A.ld, part_of(B, 0, left), rows, inner, C.values + left, C.ld, 1)


cdef inline void gram(
    Matrix A, Py_ssize_t rows,
    Matrix G,  # out: A A'
) noexcept nogil:
    cdef Py_ssize_t i, j, k, t, n = lanes(A.values)
    cdef Vec[float] totals[8]
    for i in range((rows + 1) // 2):
        for j in range(i // 2 + 1):
            for t in range(8):
                totals[t] = broadcast(<float>0)
            for k in range(A.width // n):
                for t in range(8):
                    totals[t] = totals[t] + (load(A.values + (2 * i + t // 4) * A.ld + k * n)
                                             * load(A.values + (4 * j + t % 4) * A.ld + k * n))
            store_lane_sums(G.values + 2 * i * G.ld + 4 * j, &totals[0])
            store_lane_sums(G.values + (2 * i + 1) * G.ld + 4 * j, &totals[4])
    for i in range(rows):
        for j in range(i):
            G.values[j * G.ld + i] = G.values[i * G.ld + j]


cdef inline void sweep(
    Matrix G,  # in: positive definite; out: minus its inverse
    Py_ssize_t size,
    const float* places,  # (G.ld,): 0, 1, 2, ...
    float* pivots,  # scratch, (G.ld,)
) noexcept nogil:
    """Gauss-Jordan elimination in the form that keeps G symmetric."""
    cdef Py_ssize_t p, i, j, t, ld = G.ld, n = lanes(places), n_vectors = (size + n - 1) // n
    cdef Vec[float] inverse, others, row, pivot, one = broadcast(<float>1)
    cdef float* entries
    for p in range(size):
        inverse = broadcast(<float>1 / G.values[p * ld + p])
        for j in range(n_vectors):
            store(pivots + j * n, load(G.values + p * ld + j * n))
        for j in range(n_vectors):
            others = one - keep(load(places + j * n) == broadcast(<float>p), one)
            row = (load(pivots + j * n) * others + (others - one)) * inverse
            entries = G.values + j * n
            for i in range((size + 3) // 4):
                for t in range(4):
                    pivot = broadcast(<float>pivots[4 * i + t])
                    store(entries, load(entries) * others - pivot * row)
                    entries += ld
            store(G.values + p * ld + j * n, row)
