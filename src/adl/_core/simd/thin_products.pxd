# Products with few rows on one side. BLAS would first copy both sides, which they do not repay.
# Rows must be at least a vector long.

from libc.string cimport memcpy, memset

from adl._core.simd.vector cimport (
    Vec, broadcast, lanes, load, load_last, real, store, store_lane_sums,
)

ctypedef fused row_index:
    int
    long


cdef inline Py_ssize_t most_thin(Py_ssize_t n_features) noexcept nogil:
    return max(1, min(n_features // 2, 32))


cdef inline bint is_thin(Py_ssize_t n_rows, Py_ssize_t n_features) noexcept nogil:
    return n_features >= lanes(<const float*>NULL) and n_rows <= most_thin(n_features)


cdef inline void product_tile(
    const real** a, const real* b, Py_ssize_t n_b, Py_ssize_t d, real* sums
) noexcept nogil:
    """sums[4 v + u] = a[u] . b[v], for four rows a and up to three adjacent rows b."""
    cdef Py_ssize_t u, v, f = 0, width = lanes(b)
    cdef Vec[real] totals[12]
    cdef Vec[real] rows[3]
    cdef Vec[real] entry
    for u in range(4 * n_b):
        totals[u] = broadcast(<real>0)
    while f + width <= d:
        for v in range(n_b):
            rows[v] = load(b + v * d + f)
        for u in range(4):
            entry = load(a[u] + f)
            for v in range(n_b):
                totals[4 * v + u] = totals[4 * v + u] + entry * rows[v]
        f += width
    if f < d:
        for v in range(n_b):
            entry = load_last(b + (v + 1) * d, d - f)
            for u in range(4):
                totals[4 * v + u] = totals[4 * v + u] + load(a[u] + d - width) * entry
    for v in range(n_b):
        store_lane_sums(sums + 4 * v, &totals[4 * v])


cdef inline void thin_products(
    const real* many, Py_ssize_t n_many, const real* few, Py_ssize_t n_few, Py_ssize_t d,
    real* out, Py_ssize_t many_step, Py_ssize_t few_step,
) noexcept nogil:
    """All inner products, of up to 32 rows with many. A tile past the edge repeats a row."""
    cdef Py_ssize_t i = 0, j, u
    cdef const real* a[4]
    cdef real sums[4 * 32]
    while i < n_many:
        for u in range(4):
            a[u] = many + min(i + u, n_many - 1) * d
        j = 0
        while j + 3 <= n_few:
            product_tile(a, few + j * d, 3, d, &sums[4 * j])
            j += 3
        if j + 2 == n_few:
            product_tile(a, few + j * d, 2, d, &sums[4 * j])
        elif j < n_few:
            product_tile(a, few + j * d, 1, d, &sums[4 * j])
        if many_step == 1 and i + 4 <= n_many:
            for j in range(n_few):
                memcpy(out + i + j * few_step, &sums[4 * j], 4 * sizeof(real))
        else:
            for u in range(min(n_many - i, 4)):
                for j in range(n_few):
                    out[(i + u) * many_step + j * few_step] = sums[4 * j + u]
        i += 4


cdef inline void chosen_products(
    const real* matrix, Py_ssize_t d, const int* chosen, Py_ssize_t n, const real* x, real* out
) noexcept nogil:
    """out = matrix[chosen] @ x. These rows may be of any length."""
    cdef Py_ssize_t u, j = 0
    cdef const real* rows[4]
    cdef real sums[4]
    while j < n and d >= lanes(x):
        for u in range(4):
            rows[u] = matrix + chosen[min(j + u, n - 1)] * d
        product_tile(rows, x, 1, d, out + j if j + 4 <= n else &sums[0])
        for u in range(n - j if j + 4 > n else 0):
            out[j + u] = sums[u]
        j += 4
    for j in range(n if d < lanes(x) else 0):
        out[j] = 0
        for u in range(d):
            out[j] += matrix[chosen[j] * d + u] * x[u]


cdef inline void combine_rows(
    const real* matrix, Py_ssize_t d, const row_index* chosen, const real* weights, Py_ssize_t n,
    real* out,
) noexcept nogil:
    """out = weights @ matrix[chosen], four rows at a time. These rows may be of any length."""
    cdef Py_ssize_t f, u, j = 0, width = lanes(out)
    cdef const real* rows[4]
    cdef Vec[real] factors[4]
    cdef Vec[real] total, last, zero = broadcast(<real>0)
    if d < width or n == 0:
        memset(out, 0, d * sizeof(real))
        for j in range(n):
            for f in range(d):
                out[f] += weights[j] * matrix[chosen[j] * d + f]
        return
    while j < n:
        last = load(out + d - width) if j else zero  # may overlap the vector before, and agrees
        for u in range(4):
            rows[u] = matrix + chosen[min(j + u, n - 1)] * d
            factors[u] = broadcast(<real>(weights[j + u] if j + u < n else 0))
            last = last + factors[u] * load(rows[u] + d - width)
        f = 0
        while f + width < d:
            total = load(out + f) if j else zero
            for u in range(4):
                total = total + factors[u] * load(rows[u] + f)
            store(out + f, total)
            f += width
        store(out + d - width, last)
        j += 4
