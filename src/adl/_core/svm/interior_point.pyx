"""The two-class linear SVM by Mehrotra's (1992) interior-point method.

With Z the rows y [x, 1] and the plane [w, b], it minimises |w|^2 / 2 + bounds . errors, where
Z plane + errors - 1 = margins and neither errors nor margins are negative.
"""

from libc.math cimport INFINITY, sqrt
from libc.string cimport memset

from adl._core.simd.arena cimport Arena, allocate, carve, measuring
from adl._core.simd.blas cimport axpy, dot, gemm, gemv
from adl._core.threads.checkpoint cimport checkpoint

cdef enum:
    MAX_STEPS = 200
    BLOCK_ROWS = 256

cdef double GAP = 1e-8  # between the primal and the dual objective, as a share of them
cdef double SHORT = 0.995  # of the way to the boundary


cdef struct State:
    Py_ssize_t n, d
    const double* Z  # (n, d)
    double* plane  # (d,), like its step
    double* plane_step
    double* slacks  # (2, n), like the four below: the margins, then the errors
    double* duals  # their multipliers; a row's two add up to its bound
    double* slack_step
    double* dual_step
    double* change  # wanted in the slacks, were the duals to stay
    double* weights  # (n,), like the three below: of the rows in the normal equations
    double* scores
    double* wanted
    double* forces
    double* factor  # (d, d): those equations' Cholesky factor
    double* block  # (BLOCK_ROWS, d): weighted rows


cdef void lay_out(State* p, Arena* arena) noexcept:
    carve(arena, &p.slacks, 2 * p.n)
    carve(arena, &p.duals, 2 * p.n)
    carve(arena, &p.slack_step, 2 * p.n)
    carve(arena, &p.dual_step, 2 * p.n)
    carve(arena, &p.change, 2 * p.n)
    carve(arena, &p.weights, p.n)
    carve(arena, &p.scores, p.n)
    carve(arena, &p.wanted, p.n)
    carve(arena, &p.forces, p.n)
    carve(arena, &p.plane_step, p.d)
    carve(arena, &p.factor, p.d * p.d)
    carve(arena, &p.block, BLOCK_ROWS * p.d)


cdef int form_equations(State* p) except -1 nogil:
    """Z' diag(weights) Z, plus the penalty on w."""
    cdef Py_ssize_t i, j, filled = 0, n = p.n, d = p.d
    cdef double root
    memset(p.factor, 0, d * d * sizeof(double))
    for j in range(d - 1):
        p.factor[j * d + j] = 1
    for i in range(n):
        p.weights[i] = 1 / (p.slacks[i] / p.duals[i] + p.slacks[n + i] / p.duals[n + i])
    for i in range(n):
        root = sqrt(p.weights[i])
        for j in range(d):
            p.block[filled * d + j] = root * p.Z[i * d + j]
        filled += 1
        if filled == BLOCK_ROWS or i == n - 1:
            gemm[double](True, False, d, d, filled, 1, p.block, d, p.block, d, 1, p.factor, d)
            filled = 0
            if n * d * d > 1e8:  # let Ctrl-C in
                checkpoint()
    return 0


cdef int factorise(double* L, Py_ssize_t d) except -1 nogil:
    """Cholesky's method. A direction that rounding has hidden is frozen by an infinite pivot."""
    cdef Py_ssize_t i, j
    cdef double pivot
    for i in range(d):
        for j in range(i):
            L[i * d + j] = (L[i * d + j] - dot[double](L + i * d, L + j * d, j)) / L[j * d + j]
        pivot = L[i * d + i] - dot[double](L + i * d, L + i * d, i)
        L[i * d + i] = sqrt(pivot) if pivot > 1e-15 * L[i * d + i] else INFINITY
        if i > 1000 and i % 16 == 0:
            checkpoint()
    return 0


cdef void solve(const double* L, Py_ssize_t d, double* x) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(d):
        x[j] = (x[j] - dot[double](L + j * d, x, j)) / L[j * d + j]
    for j in range(d - 1, -1, -1):
        x[j] /= L[j * d + j]
        axpy[double](-x[j], L + j * d, x, j)


cdef double advance(State* p, double gap) noexcept nogil:
    """Take a predictor-corrector step; return what share of a full one it was."""
    cdef Py_ssize_t i, _, n = p.n, d = p.d
    cdef double* s = p.slacks
    cdef double* u = p.duals
    cdef double steepest, centre, curvature, length = 0
    gemv[double](False, n, d, 1, p.Z, d, p.plane, 0, p.scores)
    for i in range(2 * n):
        p.change[i] = -s[i]
    for _ in range(2):
        if length:  # the first step predicts how far to centre, and the second's curvature
            for i in range(2 * n):
                p.change[i] = u[i] + length * p.dual_step[i]
            centre = dot[double](s, p.change, 2 * n)
            centre += length * dot[double](p.slack_step, p.change, 2 * n)
            centre = (centre / gap) ** 3 * gap / (2 * n)
            for i in range(2 * n):
                curvature = length * length * p.slack_step[i] * p.dual_step[i]
                p.change[i] = (centre - curvature) / u[i] - s[i]
        for i in range(n):
            p.wanted[i] = 1 + s[i] - s[n + i] - p.scores[i] + p.change[i] - p.change[n + i]
        for i in range(n):
            p.forces[i] = u[i] + p.weights[i] * p.wanted[i]
        gemv[double](True, n, d, 1, p.Z, d, p.forces, 0, p.plane_step)
        axpy[double](-1, p.plane, p.plane_step, d - 1)
        solve(p.factor, d, p.plane_step)
        gemv[double](False, n, d, -1, p.Z, d, p.plane_step, 1, p.wanted)
        for i in range(n):
            p.dual_step[i] = p.weights[i] * p.wanted[i]
            p.dual_step[n + i] = -p.dual_step[i]
        for i in range(2 * n):
            p.slack_step[i] = p.change[i] - s[i] * p.dual_step[i] / u[i]
        steepest = SHORT
        for i in range(2 * n):
            if -p.slack_step[i] > steepest * s[i] or -p.dual_step[i] > steepest * u[i]:
                steepest = max(-p.slack_step[i] / s[i], -p.dual_step[i] / u[i])
        length = SHORT / steepest
    axpy[double](length, p.plane_step, p.plane, d)
    axpy[double](length, p.slack_step, s, 2 * n)
    axpy[double](length, p.dual_step, u, 2 * n)
    return length


def minimise(
    const double[:, ::1] Z,  # in (n, d)
    const double[::1] bounds,  # in (n,)
    double[::1] plane,  # in and out (d,)
):
    """Move `plane` from zero to the optimum; return whether that was reached."""
    cdef Py_ssize_t i, _, n = Z.shape[0], d = Z.shape[1]
    cdef State p
    p.n, p.d, p.Z, p.plane = n, d, &Z[0, 0], &plane[0]
    cdef Arena arena = measuring()
    lay_out(&p, &arena)
    _room = allocate(&arena)
    lay_out(&p, &arena)
    cdef double gap, objective, infeasible = 1  # the share left of the start's residuals
    cdef bint optimal = False
    with nogil:
        for i in range(2 * n):
            p.slacks[i], p.duals[i] = 2, bounds[i % n] / 2
        for _ in range(MAX_STEPS):
            gap = dot[double](p.slacks, p.duals, 2 * n)
            objective = dot[double](p.plane, p.plane, d - 1) / 2
            objective += dot[double](&bounds[0], p.slacks + n, n)
            optimal = gap <= GAP * objective and infeasible <= GAP
            if optimal:
                break
            form_equations(&p)
            factorise(p.factor, d)
            infeasible *= 1 - advance(&p, gap)
    return optimal
