# Vector operations on four scattered rows at once, so that what they share is read once.

from adl._core.simd.vector cimport Vec, broadcast, lane_sum, lanes, load, real, store


cdef inline void dot_four(
    const real** rows, const real* x, Py_ssize_t n, real* out
) noexcept nogil:
    cdef Py_ssize_t j, f = 0, width = lanes(x)
    cdef Vec[real] totals[4]
    for j in range(4):
        totals[j] = broadcast(<real>0)
    while f + width <= n:
        for j in range(4):
            totals[j] = totals[j] + load(rows[j] + f) * load(x + f)
        f += width
    for j in range(4):
        out[j] = lane_sum(totals[j])
    while f < n:
        for j in range(4):
            out[j] += rows[j][f] * x[f]
        f += 1


cdef inline void add_four(
    const real* weights, const real** rows, Py_ssize_t n, const real* x, real* out
) noexcept nogil:
    """out = x + the weighted rows. It may be x."""
    cdef Py_ssize_t j, f = 0, width = lanes(x)
    cdef Vec[real] total
    cdef real last
    while f + width <= n:
        total = load(x + f)
        for j in range(4):
            total = total + broadcast(<real>weights[j]) * load(rows[j] + f)
        store(out + f, total)
        f += width
    while f < n:
        last = x[f]
        for j in range(4):
            last += weights[j] * rows[j][f]
        out[f] = last
        f += 1


cdef inline void exchange_four(
    real** rows, Py_ssize_t n, const real* a, const real* x, const real* b, const real* y
) noexcept nogil:
    """rows[j] += a[j] x - b[j] y. A row may be listed more than once."""
    cdef Py_ssize_t j, f = 0, width = lanes(x)
    cdef Vec[real] u, v
    while f + width <= n:
        u, v = load(x + f), load(y + f)
        for j in range(4):
            store(rows[j] + f,
                  load(rows[j] + f) + broadcast(<real>a[j]) * u - broadcast(<real>b[j]) * v)
        f += width
    while f < n:
        for j in range(4):
            rows[j][f] += a[j] * x[f] - b[j] * y[f]
        f += 1
