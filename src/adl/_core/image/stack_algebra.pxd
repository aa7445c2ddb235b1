# Algebra on matrices as small as one stack, where a call to BLAS would cost more than the work.
# Matrices are padded with zeros to whole blocks.

from adl._core.simd.vector cimport Vec, broadcast, keep, lanes, load, store, store_lane_sums

cdef enum:
    BLOCK_ROWS = 8
    BLOCK_COLUMNS = 32  # two of the widest vectors

cdef struct Matrix:
    float* values
    Py_ssize_t ld  # between rows


cdef inline Py_ssize_t round_up(Py_ssize_t n, Py_ssize_t block) noexcept nogil:
    return (n + block - 1) // block * block


cdef inline void multiply(
    Matrix A, Matrix B, Py_ssize_t rows, Py_ssize_t inner, Py_ssize_t columns,
    Matrix C,  # out: A B, and more up to whole blocks
) noexcept nogil:
    cdef Py_ssize_t top = 0, left, i, k, n = lanes(A.values)
    cdef Py_ssize_t height = BLOCK_ROWS if n == 16 else BLOCK_ROWS // 2  # by the registers
    cdef Vec[float] first[BLOCK_ROWS]
    cdef Vec[float] second[BLOCK_ROWS]
    cdef Vec[float] a
    while top < rows:
        left = 0
        while left < columns:
            for i in range(height):
                first[i] = broadcast(<float>0)
                second[i] = first[i]
            for k in range(inner):
                for i in range(height):
                    a = broadcast(<float>A.values[(top + i) * A.ld + k])
                    first[i] = first[i] + a * load(B.values + k * B.ld + left)
                    second[i] = second[i] + a * load(B.values + k * B.ld + left + n)
            for i in range(height):
                store(C.values + (top + i) * C.ld + left, <Vec[float]>first[i])
                store(C.values + (top + i) * C.ld + left + n, <Vec[float]>second[i])
            left += 2 * n
        top += height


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
            for k in range(A.ld // n):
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
    cdef Py_ssize_t p, i, j, n = lanes(places), n_vectors = (size + n - 1) // n
    cdef Vec[float] inverse, others, row, one = broadcast(<float>1)
    cdef float* column
    for p in range(size):
        inverse = broadcast(<float>1 / G.values[p * G.ld + p])
        for j in range(n_vectors):
            store(pivots + j * n, load(G.values + p * G.ld + j * n))
        for j in range(n_vectors):
            others = one - keep(load(places + j * n) == broadcast(<float>p), one)
            row = (load(pivots + j * n) * others + (others - one)) * inverse
            column = G.values + j * n
            for i in range(size):
                store(column + i * G.ld,
                      load(column + i * G.ld) * others - broadcast(<float>pivots[i]) * row)
            store(column + p * G.ld, row)
