"""The two-class linear SVM by Mehrotra's (1992) interior-point method.

With Z the rows y [x, 1] and the plane [w, b], it minimises |w|^2 / 2 + bounds . errors, where
Z plane + errors - 1 = margins and neither errors nor margins are negative.
"""

from libc.math cimport INFINITY, sqrt
from libc.string cimport memset

from adl._core.simd.blas cimport axpy, dot, gemm, gemv
from adl._core.threads.checkpoint cimport checkpoint

import numpy as np

cdef enum:
    MAX_STEPS = 200
    BLOCK_ROWS = 256

cdef double GAP = 1e-8  # between the primal and the dual objective, as a share of them
cdef double SHORT = 0.995  # of the way to the boundary


cdef struct State:
    Py_ssize_t n, d
    const double* Z
    double* plane
    double* slacks  # the margins, then the errors
    double* duals  # their multipliers; a row's two add up to its bound
    double* weights  # of the rows in the normal equations
    double* factor  # d x d: those equations' Cholesky factor
    double* work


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
            p.work[filled * d + j] = root * p.Z[i * d + j]
        filled += 1
        if filled == BLOCK_ROWS or i == n - 1:
            gemm[double](True, False, d, d, filled, 1, p.work, d, p.work, d, 1, p.factor, d)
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
    cdef double* slack_step = p.work
    cdef double* dual_step = p.work + 2 * n
    cdef double* change = p.work + 4 * n  # wanted in the slacks, were the duals to stay
    cdef double* scores = p.work + 6 * n
    cdef double* wanted = p.work + 7 * n
    cdef double* forces = p.work + 8 * n
    cdef double* plane_step = p.work + 9 * n
    cdef double steepest, centre, length = 0
    gemv[double](False, n, d, 1, p.Z, d, p.plane, 0, scores)
    for i in range(2 * n):
        change[i] = -s[i]
    for _ in range(2):
        if length:  # the first step predicts how far to centre, and the second's curvature
            for i in range(2 * n):
                change[i] = u[i] + length * dual_step[i]
            centre = dot[double](s, change, 2 * n) + length * dot[double](slack_step, change, 2 * n)
            centre = (centre / gap) ** 3 * gap / (2 * n)
            for i in range(2 * n):
                change[i] = (centre - length * length * slack_step[i] * dual_step[i]) / u[i] - s[i]
        for i in range(n):
            wanted[i] = 1 + s[i] - s[n + i] - scores[i] + change[i] - change[n + i]
        for i in range(n):
            forces[i] = u[i] + p.weights[i] * wanted[i]
        gemv[double](True, n, d, 1, p.Z, d, forces, 0, plane_step)
        axpy[double](-1, p.plane, plane_step, d - 1)
        solve(p.factor, d, plane_step)
        gemv[double](False, n, d, -1, p.Z, d, plane_step, 1, wanted)
        for i in range(n):
            dual_step[i] = p.weights[i] * wanted[i]
            dual_step[n + i] = -dual_step[i]
        for i in range(2 * n):
            slack_step[i] = change[i] - s[i] * dual_step[i] / u[i]
        steepest = SHORT
        for i in range(2 * n):
            if -slack_step[i] > steepest * s[i] or -dual_step[i] > steepest * u[i]:
                steepest = max(-slack_step[i] / s[i], -dual_step[i] / u[i])
        length = SHORT / steepest
    axpy[double](length, plane_step, p.plane, d)
    axpy[double](length, slack_step, s, 2 * n)
    axpy[double](length, dual_step, u, 2 * n)
    return length


def minimise(const double[:, ::1] Z, const double[::1] bounds, double[::1] plane):
    """Move `plane` from zero to the optimum; return whether that was reached."""
    cdef Py_ssize_t i, _, n = Z.shape[0], d = Z.shape[1]
    cdef double[::1] room = np.empty(14 * n + (d + 1 + BLOCK_ROWS) * d)
    cdef State p = State(n, d, &Z[0, 0], &plane[0], &room[0], &room[2 * n], &room[4 * n],
                         &room[5 * n], &room[5 * n + d * d])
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
