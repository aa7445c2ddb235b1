"""Sequential minimal optimisation of two-class SVM duals.

With beta = y alpha in [low, high] and gradient = y - K beta, each step moves the pair of variables
chosen by the second-order rule of Fan, Chen and Lin (2005).
"""

from libc.math cimport INFINITY

from adl._core.simd.vector cimport (
    Vec, bits, broadcast, first_bit, lane_max, lane_min, lanes, load, maximum, minimum, store,
)
from adl._core.threads.checkpoint cimport checkpoint

import numpy as np

cdef enum:
    PAD = 16  # two vectors of the widest kind
    VECTORS = 8
    BETWEEN_CHECKS = 100_000_000  # for Ctrl-C, in steps times variables


cdef struct Problem:
    Py_ssize_t n_first, n, stride  # rows of the first class come first
    const float* first  # kernel blocks: within each class, and between them
    const float* second
    const float* between
    Py_ssize_t ld_first, ld_second, ld_between
    double* beta
    double* gradient
    double* low
    double* high
    double* diagonal
    double* rise  # 0 where beta may rise, else -inf
    double* fall  # 0 where beta may fall, else +inf
    double* gain
    double* rows  # kernel rows, assembled on first use
    int* slot
    int n_slots


cdef class Workspace:
    cdef double[::1] numbers
    cdef int[::1] slots

    def __init__(self, Py_ssize_t n):
        self.numbers = np.empty((n + VECTORS) * (n + PAD))
        self.slots = np.empty(n, np.intc)

    cdef void lay_out(self, Problem* p, Py_ssize_t n_first, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i, stride = (n + PAD - 1) // PAD * PAD
        cdef double* at = &self.numbers[0]
        p.n_first, p.n, p.stride, p.slot, p.n_slots = n_first, n, stride, &self.slots[0], 0
        p.beta, p.gradient, p.low, p.high = at, at + stride, at + 2 * stride, at + 3 * stride
        p.diagonal, p.rise, p.fall = at + 4 * stride, at + 5 * stride, at + 6 * stride
        p.gain, p.rows = at + 7 * stride, at + VECTORS * stride
        for i in range(VECTORS * stride):  # padding has low = high, so it never moves
            at[i] = 0
        for i in range(n):
            p.slot[i] = -1


cdef const double* kernel_row(Problem* p, Py_ssize_t i) noexcept nogil:
    if p.slot[i] >= 0:
        return p.rows + p.slot[i] * p.stride
    cdef double* row = p.rows + p.n_slots * p.stride
    cdef Py_ssize_t j, other = i - p.n_first
    p.slot[i] = p.n_slots
    p.n_slots += 1
    if other < 0:
        for j in range(p.n_first):
            row[j] = p.first[i * p.ld_first + j]
        for j in range(p.n - p.n_first):
            row[p.n_first + j] = p.between[i * p.ld_between + j]
    else:
        for j in range(p.n_first):
            row[j] = p.between[j * p.ld_between + other]
        for j in range(p.n - p.n_first):
            row[p.n_first + j] = p.second[other * p.ld_second + j]
    for j in range(p.n, p.stride):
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
    cdef Py_ssize_t i, j, t, stride = p.stride, width = lanes(p.beta)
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
        p.diagonal[t] = p.first[t * (p.ld_first + 1)]
    for t in range(p.n - p.n_first):
        p.diagonal[p.n_first + t] = p.second[t * (p.ld_second + 1)]
    for t in range(stride):
        mark_bounds(p, t)
        flat = max(flat, 1e-12 * diagonal[t])  # stands in for a curvature of zero
    flat = flat if flat > 0 else 1e-12

    while True:
        best, worst = broadcast(<double>-INFINITY), broadcast(<double>INFINITY)
        t = 0
        while t < stride:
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
        budget[0] -= stride
        if budget[0] < 0:
            return False

        i = find(gain, stride, top)
        row_i = kernel_row(p, i)
        best = zero
        t = 0
        while t < stride:
            lead = maximum(broadcast(top) - load(gradient + t) - load(fall + t), zero)
            curvature = broadcast(<double>diagonal[i]) + load(diagonal + t)
            curvature = curvature - broadcast(<double>2) * load(row_i + t)
            g = lead * lead / maximum(curvature, broadcast(flat))
            store(gain + t, g)
            best = maximum(best, g)
            t += width
        j = find(gain, stride, lane_max(best))
        row_j = kernel_row(p, j)

        step = (top - gradient[j]) / max(diagonal[i] + diagonal[j] - 2 * row_i[j], flat)
        step = min(step, p.high[i] - p.beta[i], p.beta[j] - p.low[j])
        p.beta[i] = p.high[i] if step == p.high[i] - p.beta[i] else p.beta[i] + step
        p.beta[j] = p.low[j] if step == p.beta[j] - p.low[j] else p.beta[j] - step
        mark_bounds(p, i)
        mark_bounds(p, j)


def improve(
    const float[:, ::1] K, const double[::1] low, const double[::1] high,
    const double[::1] gradient, double[::1] beta, double tolerance, double budget,
):
    """Improve beta in place, on a working set whose kernel matrix is K."""
    cdef Py_ssize_t i, n = K.shape[0]
    cdef Workspace work = Workspace(n)
    cdef Problem p
    cdef double bias
    with nogil:
        work.lay_out(&p, n, n)
        p.first, p.ld_first, p.between, p.ld_between = &K[0, 0], n, &K[0, 0], 0
        for i in range(n):
            p.beta[i], p.gradient[i], p.low[i], p.high[i] = beta[i], gradient[i], low[i], high[i]
        optimise(&p, tolerance, &budget, &bias)
        for i in range(n):
            beta[i] = p.beta[i]


def solve_pairs(
    Py_ssize_t a, Py_ssize_t begin, Py_ssize_t end, const Py_ssize_t[::1] starts,
    const float[::1] within, const Py_ssize_t[::1] offsets, const float[:, ::1] between,
    const double[::1] bounds, double tolerance, double budget,
    double[:, ::1] alphas, double[:, ::1] biases,
):
    """Solve class a against each of the classes begin..end; return the first over its budget.

    Class c has rows starts[c]..starts[c + 1], and its own kernel block at within[offsets[c]].
    `between` is the kernel from a's rows to a run of rows that ends with the last class's.
    alphas[i, c] is row i's multiplier against class c.
    """
    cdef Py_ssize_t i, b, n_b, n_a = starts[a + 1] - starts[a]
    cdef Py_ssize_t largest = max([starts[b + 1] - starts[b] for b in range(begin, end)])
    cdef Workspace work = Workspace(n_a + largest)
    cdef Problem p
    cdef double left, spent = 0
    b = begin
    with nogil:
        while b < end:
            n_b = starts[b + 1] - starts[b]
            work.lay_out(&p, n_a, n_a + n_b)
            p.first, p.ld_first = &within[offsets[a]], n_a
            p.second, p.ld_second = &within[offsets[b]], n_b
            p.ld_between = between.shape[1]
            p.between = &between[0, p.ld_between - (starts[end] - starts[b])]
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
