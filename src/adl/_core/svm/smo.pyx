"""Sequential minimal optimisation of two-class SVM duals.

With beta = y alpha in [low, high] and gradient = y - K beta, each step moves the pair of variables
chosen by the second-order rule of Fan, Chen and Lin (2005).
"""

from libc.math cimport INFINITY

from adl._core.simd.arena cimport Arena, allocate, carve, measuring
from adl._core.simd.vector cimport (
    Vec, bits, broadcast, first_bit, lane_max, lane_min, lanes, load, maximum, minimum, store,
)
from adl._core.threads.checkpoint cimport checkpoint

cdef enum:
    PAD = 16  # two vectors of the widest kind
    BETWEEN_CHECKS = 100_000_000  # for Ctrl-C, in steps times variables


cdef struct Block:  # of the kernel matrix
    const float* entries
    Py_ssize_t stride


cdef struct Problem:
    Py_ssize_t n_first, n, padded  # rows of the first class come first
    Block first, second, between  # within each class, and from the first to the second
    double* beta
    double* gradient
    double* low
    double* high
    double* diagonal
    double* rise  # 0 where beta may rise, else -inf
    double* fall  # 0 where beta may fall, else +inf
    double* gain
    double* rows  # (n_slots, padded): kernel rows, assembled on first use
    int* slot  # of each variable's kernel row, or -1
    int n_slots


cdef void lay_out(Problem* p, Arena* arena, Py_ssize_t most) noexcept:
    """For problems of up to so many variables."""
    carve(arena, &p.beta, most + PAD)
    carve(arena, &p.gradient, most + PAD)
    carve(arena, &p.low, most + PAD)
    carve(arena, &p.high, most + PAD)
    carve(arena, &p.diagonal, most + PAD)
    carve(arena, &p.rise, most + PAD)
    carve(arena, &p.fall, most + PAD)
    carve(arena, &p.gain, most + PAD)
    carve(arena, &p.rows, most * (most + PAD))
    carve(arena, &p.slot, most + PAD)


cdef void clear(Problem* p, Py_ssize_t n_first, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    p.n_first, p.n, p.padded, p.n_slots = n_first, n, (n + PAD - 1) // PAD * PAD, 0
    for i in range(p.padded):  # padding has low = high, so it never moves
        p.beta[i] = p.gradient[i] = p.low[i] = p.high[i] = p.diagonal[i] = 0
        p.slot[i] = -1


cdef inline float entry(Block block, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return block.entries[i * block.stride + j]


cdef const double* kernel_row(Problem* p, Py_ssize_t i) noexcept nogil:
    if p.slot[i] >= 0:
        return p.rows + p.slot[i] * p.padded
    cdef double* row = p.rows + p.n_slots * p.padded
    cdef Py_ssize_t j, other = i - p.n_first
    p.slot[i] = p.n_slots
    p.n_slots += 1
    if other < 0:
        for j in range(p.n_first):
            row[j] = entry(p.first, i, j)
        for j in range(p.n - p.n_first):
            row[p.n_first + j] = entry(p.between, i, j)
    else:
        for j in range(p.n_first):
            row[j] = entry(p.between, j, other)
        for j in range(p.n - p.n_first):
            row[p.n_first + j] = entry(p.second, other, j)
    for j in range(p.n, p.padded):
        row[j] = 0
    return row


cdef inline void mark_bounds(Problem* p, Py_ssize_t i) noexcept nogil:
    p.rise[i] = 0 if p.beta[i] < p.high[i] else -INFINITY
    p.fall[i] = 0 if p.beta[i] > p.low[i] else INFINITY


cdef inline Py_ssize_t find(const double* values, Py_ssize_t n, double wanted) noexcept nogil:
    cdef Py_ssize_t i = 0
    cdef unsigned hits
    while i < n:
        hits = bits(load(values + i) == broadcast(wanted))
        if hits:
            return i + first_bit(hits)
        i += lanes(values)
    return 0


cdef bint optimise(Problem* p, double tolerance, double* budget, double* bias) noexcept nogil:
    """Return whether it converged. Each step takes its length from the budget."""
    cdef Py_ssize_t i, j, t, padded = p.padded, width = lanes(p.beta)
    cdef double* gradient = p.gradient
    cdef double* gain = p.gain
    cdef const double* rise = p.rise
    cdef const double* fall = p.fall
    cdef const double* diagonal = p.diagonal
    cdef const double* row_i = gain
    cdef const double* row_j = gain
    cdef double top, bottom, flat = 0, step = 0
    cdef Vec[double] g, lead, curvature, best, worst, zero = broadcast(<double>0)
    for t in range(p.n_first):
        p.diagonal[t] = entry(p.first, t, t)
    for t in range(p.n - p.n_first):
        p.diagonal[p.n_first + t] = entry(p.second, t, t)
    for t in range(padded):
        mark_bounds(p, t)
        flat = max(flat, 1e-12 * diagonal[t])  # stands in for a curvature of zero
    flat = flat if flat > 0 else 1e-12

    while True:
        best, worst = broadcast(<double>-INFINITY), broadcast(<double>INFINITY)
        t = 0
        while t < padded:
            g = load(gradient + t)
            if step != 0:
                g = g - broadcast(step) * (load(row_i + t) - load(row_j + t))
                store(gradient + t, g)
            store(gain + t, g + load(rise + t))
            best, worst = maximum(best, g + load(rise + t)), minimum(worst, g + load(fall + t))
            t += width
        top, bottom = lane_max(best), lane_min(worst)
        bias[0] = (top + bottom) / 2
        if not top - bottom > tolerance:
            return True
        budget[0] -= padded
        if budget[0] < 0:
            return False

        i = find(gain, padded, top)
        row_i = kernel_row(p, i)
        best = zero
        t = 0
        while t < padded:
            lead = maximum(broadcast(top) - load(gradient + t) - load(fall + t), zero)
            curvature = broadcast(<double>diagonal[i]) + load(diagonal + t)
            curvature = curvature - broadcast(<double>2) * load(row_i + t)
            g = lead * lead / maximum(curvature, broadcast(flat))
            store(gain + t, g)
            best = maximum(best, g)
            t += width
        j = find(gain, padded, lane_max(best))
        row_j = kernel_row(p, j)

        step = (top - gradient[j]) / max(diagonal[i] + diagonal[j] - 2 * row_i[j], flat)
        step = min(step, p.high[i] - p.beta[i], p.beta[j] - p.low[j])
        p.beta[i] = p.high[i] if step == p.high[i] - p.beta[i] else p.beta[i] + step
        p.beta[j] = p.low[j] if step == p.beta[j] - p.low[j] else p.beta[j] - step
        mark_bounds(p, i)
        mark_bounds(p, j)


def improve(
    const float[:, ::1] K,  # in (n, n): the working set's kernel matrix
    const double[::1] low, const double[::1] high, const double[::1] gradient,  # in (n,)
    double[::1] beta,  # in and out (n,)
    double tolerance, double budget,
):
    """Improve beta on a working set."""
    cdef Py_ssize_t i, n = K.shape[0]
    cdef Problem p
    cdef double bias
    cdef Arena arena = measuring()
    lay_out(&p, &arena, n)
    _room = allocate(&arena)
    lay_out(&p, &arena, n)
    p.first = p.second = p.between = Block(&K[0, 0], n)
    with nogil:
        clear(&p, n, n)
        for i in range(n):
            p.beta[i], p.gradient[i], p.low[i], p.high[i] = beta[i], gradient[i], low[i], high[i]
        optimise(&p, tolerance, &budget, &bias)
        for i in range(n):
            beta[i] = p.beta[i]


def solve_pairs(
    within,  # in: the solver's ClassBlocks
    const float[:, ::1] between,  # in: from a's rows to a run of rows that ends with class end - 1
    Py_ssize_t a, Py_ssize_t begin, Py_ssize_t end,
    const double[::1] bounds,  # in (n_rows,)
    double tolerance, double budget,
    double[:, ::1] alphas,  # out (n_rows, n_classes): each row's multiplier against each class
    double[:, ::1] biases,  # out (n_classes, n_classes)
):
    """Solve class a against each of the classes begin..end; return the first over its budget."""
    cdef const Py_ssize_t[::1] starts = within.starts, offsets = within.offsets
    cdef const float[::1] entries = within.entries
    cdef Py_ssize_t i, b, n_b, n_a = starts[a + 1] - starts[a], width = between.shape[1]
    cdef Py_ssize_t most = n_a + max([starts[b + 1] - starts[b] for b in range(begin, end)])
    cdef Problem p
    cdef double left, spent = 0
    cdef Arena arena = measuring()
    lay_out(&p, &arena, most)
    _room = allocate(&arena)
    lay_out(&p, &arena, most)
    b = begin
    with nogil:
        while b < end:
            n_b = starts[b + 1] - starts[b]
            clear(&p, n_a, n_a + n_b)
            p.first, p.second = Block(&entries[offsets[a]], n_a), Block(&entries[offsets[b]], n_b)
            p.between = Block(&between[0, width - (starts[end] - starts[b])], width)
            for i in range(n_a):
                p.gradient[i], p.high[i] = 1, bounds[starts[a] + i]
            for i in range(n_b):
                p.gradient[n_a + i], p.low[n_a + i] = -1, -bounds[starts[b] + i]
            left = budget
            if not optimise(&p, tolerance, &left, &biases[a, b]):
                break
            for i in range(n_a):
                alphas[starts[a] + i, b] = p.beta[i]
            for i in range(n_b):
                alphas[starts[b] + i, a] = -p.beta[n_a + i]
            b += 1
            spent += budget - left
            if spent > BETWEEN_CHECKS:
                spent = 0
                checkpoint()
    return b
