"""The steps of K-SVD other than sparse coding and the atom update."""

from libc.math cimport INFINITY
from libc.string cimport memcpy

from adl._core.simd.arena cimport Arena, allocate, carve, measuring
from adl._core.simd.blas cimport axpy, correlate, dot
from adl._core.simd.rows cimport length, normalise, observe
from adl._core.simd.vector cimport (
    Mask, Vec, broadcast, epsilon, lanes, largest, load, maximum, real, store, where,
)

import numpy as np

cdef enum:
    BLOCK = 128  # rows, and centres, scored at once; a multiple of every vector width
    POWER_STEPS = 4


def residuals(
    const real[:, ::1] X, const unsigned char[:, ::1] mask,  # in (n, d); mask may be None
    const real[:, ::1] atoms,  # in (n_atoms, d)
    const real[::1] values, const int[::1] indices, const int[::1] counts,  # in: packed codes
    real[:, ::1] out, double[::1] lengths,  # out (n, d) and (n)
):
    """out = X - codes @ atoms, and zero where the mask is."""
    cdef Py_ssize_t i, j, start = 0, d = X.shape[1]
    with nogil:
        for i in range(X.shape[0]):
            memcpy(&out[i, 0], &X[i, 0], d * sizeof(real))
            for j in range(start, start + counts[i]):
                axpy[real](-values[j], &atoms[indices[j], 0], &out[i, 0], d)
            start += counts[i]
            if mask is not None:
                observe[real](&out[i, 0], &mask[i, 0], d, &out[i, 0])
            lengths[i] = length(&out[i, 0], d)


def sort_by_atom(
    const real[::1] values, const int[::1] indices, const Py_ssize_t[::1] row_starts,  # in: CSR
    real[::1] coefs, int[::1] rows, Py_ssize_t[::1] starts,  # out: CSC; starts comes as zeros
):
    """A counting sort, so each atom's rows ascend."""
    cdef Py_ssize_t i, j, place, total = 0
    with nogil:
        for j in range(indices.shape[0]):
            starts[indices[j] + 1] += 1
        for i in range(1, starts.shape[0]):  # entry k + 1 runs from atom k's start to its end
            starts[i], total = total, total + starts[i]
        for i in range(row_starts.shape[0] - 1):
            for j in range(row_starts[i], row_starts[i + 1]):
                place = starts[indices[j] + 1]
                coefs[place], rows[place] = values[j], i
                starts[indices[j] + 1] = place + 1


def leading_direction(
    const real[:, ::1] residuals, const int[:] users,  # in (n, d), and some rows of that
    const real[::1] apart,  # in (d): a unit vector to stay orthogonal to, or None
    real[::1] direction, real[::1] pull,  # out and scratch (d)
):
    """Nearly those rows' first right singular vector; returns their mean square along it."""
    cdef Py_ssize_t i, step, d = residuals.shape[1], n = users.shape[0]
    cdef double size, along, longest = 0, total = 0
    with nogil:
        for i in range(n):
            size = length(&residuals[users[i], 0], d)
            if size > longest:
                longest = size
                memcpy(&pull[0], &residuals[users[i], 0], d * sizeof(real))
        for step in range(POWER_STEPS + 1 if longest else 0):
            if apart is not None:
                axpy[real](-dot[real](&pull[0], &apart[0], d), &apart[0], &pull[0], d)
            normalise(&pull[0], d, length(&pull[0], d), &direction[0])
            pull[:], total = 0, 0
            for i in range(n):
                along = dot[real](&residuals[users[i], 0], &direction[0], d) / longest
                total += along * along
                if step < POWER_STEPS:
                    axpy[real](along / n, &residuals[users[i], 0], &pull[0], d)
    return total / n * longest * longest


cdef inline void solve(double* system, double* sides, Py_ssize_t size) noexcept nogil:
    """Eliminate in a positive definite system's upper triangle; `sides` becomes the solution."""
    cdef Py_ssize_t i, j
    cdef double ratio
    for i in range(size):
        for j in range(i + 1, size):
            ratio = system[i * size + j] / system[i * size + i]
            axpy[double](-ratio, system + i * size + j, system + j * size + j, size - j)
            sides[j] -= ratio * sides[i]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            sides[i] -= system[i * size + j] * sides[j]
        sides[i] /= system[i * size + i]


def shrink(
    const real[:, ::1] X, const unsigned char[:, ::1] mask,  # in (n, d)
    const real[:, ::1] atoms, const double[::1] ridges,  # in (n_atoms, d) and (n_atoms)
    double noise, double pooling,
    real[::1] values, const int[::1] indices, const int[::1] counts,  # codes; values in and out
):
    """Turn packed least-squares codes z into ridge codes, z - (G + L)^-1 L z.

    G is the Gram matrix of a row's atoms over its observed entries. L holds their `ridges`, times
    the share missing, times the row's noise variance over noise^2. That variance is estimated
    from its residual and `pooling` more entries of size `noise`.
    """
    cdef Py_ssize_t i, j, other, size, n_seen, start = 0, d = X.shape[1]
    cdef Py_ssize_t most = np.max(counts, initial=1)
    cdef double* system
    cdef double* shifts
    cdef real* residual
    cdef real* seen
    cdef Arena arena = measuring()
    for placing in (False, True):
        _room = allocate(&arena) if placing else None
        carve(&arena, &system, most * most)
        carve(&arena, &shifts, most)
        carve(&arena, &residual, d)
        carve(&arena, &seen, d)
    cdef double strength, ridge
    with nogil:
        for i in range(X.shape[0] if noise > 0 else 0):
            size, n_seen = counts[i], 0
            for j in range(d):
                n_seen += mask[i, j]
            observe[real](&X[i, 0], &mask[i, 0], d, residual)
            for j in range(size):
                observe[real](&atoms[indices[start + j], 0], &mask[i, 0], d, seen)
                axpy[real](-values[start + j], seen, residual, d)
                for other in range(j, size):
                    system[j * size + other] = dot[real](seen, &atoms[indices[start + other], 0], d)
            strength = (min(length(residual, d) / noise, 1e100) ** 2 + pooling) * (d - n_seen) / d
            strength /= max(n_seen - size, 0) + pooling
            for j in range(size):
                ridge = strength * ridges[indices[start + j]]
                system[j * size + j] *= 1 + 4 * size * epsilon(seen)  # outweighs G's rounding
                system[j * size + j] += ridge
                shifts[j] = ridge * values[start + j]
            solve(system, shifts, size)
            for j in range(size):
                values[start + j] -= shifts[j]
            start += size


cdef inline double distance(const real* x, const real* y, Py_ssize_t d, real* gap) noexcept nogil:
    cdef Py_ssize_t f
    for f in range(d):
        gap[f] = x[f] - y[f]
    return length(gap, d)


def nearest(
    const real[:, ::1] X,  # in (n, d)
    const real[:, ::1] centres, const real[:, ::1] directions,  # in (n_centres, d)
    const real[::1] offsets, const double[::1] doubts,  # in (n_centres)
    int[::1] labels,  # out (n)
):
    """Each row's nearest centre has the largest x . direction + offset. False if not finite.

    Rows lie along the vectors, so nothing is compared across lanes. Where the winner leads by less
    than its doubt, the distances themselves decide.
    """
    cdef Py_ssize_t row = 0, first, i, j, n_rows, count, d = X.shape[1]
    cdef real[:, ::1] scores = np.zeros((min(len(centres), <Py_ssize_t>BLOCK), BLOCK), X.base.dtype)
    cdef real[::1] gap = np.empty(d, X.base.dtype)
    cdef real tops[BLOCK]
    cdef real seconds[BLOCK]
    cdef real places[BLOCK]
    cdef double least, away
    cdef Py_ssize_t width = lanes(&tops[0])
    cdef Vec[real] score, top
    cdef Mask[real] higher
    cdef bint finite = True
    with nogil:
        while row < X.shape[0]:
            n_rows, first = min(X.shape[0] - row, <Py_ssize_t>BLOCK), 0
            for i in range(BLOCK):
                tops[i] = seconds[i] = -largest(&tops[0])
            while first < centres.shape[0]:
                count = min(centres.shape[0] - first, <Py_ssize_t>BLOCK)
                correlate[real](&directions[first, 0], count, d, &X[row, 0], n_rows,
                                &scores[0, 0], BLOCK)
                for i in range(BLOCK):
                    places[i] = -1
                for j in range(count):
                    for i in range((n_rows + width - 1) // width):
                        score = load(&scores[j, i * width]) + broadcast(offsets[first + j])
                        top = load(&tops[i * width])
                        higher = score > top
                        store(&tops[i * width], where(higher, score, top))
                        store(&seconds[i * width],
                              maximum(load(&seconds[i * width]), where(higher, top, score)))
                        store(&places[i * width],
                              where(higher, broadcast(<real>j), load(&places[i * width])))
                for i in range(n_rows):
                    if places[i] >= 0:
                        labels[row + i] = first + <int>places[i]
                first += count
            for i in range(n_rows):
                finite &= abs(tops[i]) < largest(&tops[0])
                if finite and tops[i] - seconds[i] < doubts[labels[row + i]]:
                    least = INFINITY
                    for j in range(centres.shape[0]):
                        away = distance(&X[row + i, 0], &centres[j, 0], d, &gap[0])
                        if away < least:
                            least, labels[row + i] = away, j
            row += n_rows
    return finite


def pull(
    const real[:, ::1] X, const real[:, ::1] centres,  # in (n, d) and (n_centres, d)
    const int[::1] labels, double[::1] distances,  # (n): in, and out
):
    """Each row's distance from its centre. Returns the sum of the differences for each centre."""
    cdef Py_ssize_t i, d = X.shape[1]
    cdef real[:, ::1] sums = np.zeros((len(centres) + 1, d), centres.base.dtype)
    cdef real* gap = &sums[centres.shape[0], 0]
    with nogil:
        for i in range(X.shape[0]):
            distances[i] = distance(&X[i, 0], &centres[labels[i], 0], d, gap)
            axpy[real](1, gap, &sums[labels[i], 0], d)
    return sums.base[: len(centres)]
