"""Convex codes over a few atoms, one row in each vector lane: see coding/by_size/few_atoms.py."""

from adl._core.simd.blas cimport correlate
from adl._core.simd.vector cimport (
    Mask, Vec, bits, broadcast, lanes, largest, load, magnitude, maximum, minimum, real, store,
    where,
)

import numpy as np

cdef enum:
    MOST_ATOMS = 8
    BLOCK_ROWS = 512


cdef inline bint solve_lanes(
    const real* tests, Py_ssize_t n_cases, Py_ssize_t n_tests, const real* factors, Py_ssize_t m,
    real* columns,  # m x BLOCK_ROWS; in: correlations, out: codes
) noexcept nogil:
    """Take the case whose worst test is passed best. False if a value is not finite."""
    cdef Vec[real] c[MOST_ATOMS]
    cdef Vec[real] z[MOST_ATOMS]
    cdef Vec[real] margins[2 * MOST_ATOMS]
    cdef Vec[real] limit = broadcast(largest(tests)), zero = broadcast(<real>0)
    cdef Vec[real] worst, margin, best = zero - limit
    cdef Mask[real] better, finite = limit <= limit
    cdef Py_ssize_t _, test, j
    for j in range(m):
        c[j], z[j] = load(columns + j * BLOCK_ROWS), zero
    for _ in range(n_cases):
        worst = limit
        for test in range(n_tests):
            margin = broadcast(<real>tests[m])
            for j in range(m):
                margin = margin + broadcast(<real>tests[j]) * c[j]
            margins[test], worst = margin, minimum(worst, margin)
            tests += m + 1
        better, best = worst > best, maximum(worst, best)
        for j in range(m):
            z[j] = where(better, maximum(margins[j], zero) * broadcast(<real>factors[j]), z[j])
        factors += m
    for j in range(m):
        finite = finite & (magnitude(c[j]) <= limit) & (magnitude(z[j]) <= limit)
        store(columns + j * BLOCK_ROWS, z[j])
    return bits(finite) == (1u << lanes(tests)) - 1


def encode(
    const real[:, ::1] X, const real[:, ::1] atoms,
    const real[:, :, ::1] tests,  # cases x tests x (atoms + 1): affine in the correlations
    const real[:, ::1] factors,  # cases x atoms: from the first tests' margins to the code
    real[::1] values, int[::1] indices, int[::1] counts,  # out: room for every atom of each row
):
    """Returns 0, or -1 if it met a NaN or infinity."""
    cdef Py_ssize_t i, j, n, start, first = 0, total = 0, m = atoms.shape[0]
    cdef real[:, ::1] columns = np.zeros((m, BLOCK_ROWS), values.base.dtype)
    cdef bint finite = True
    if m > MOST_ATOMS:
        raise ValueError(f"At most {MOST_ATOMS} atoms fit, not {m}.")
    with nogil:
        while first < X.shape[0]:
            n = min(<Py_ssize_t>BLOCK_ROWS, X.shape[0] - first)
            correlate[real](&atoms[0, 0], m, X.shape[1], &X[first, 0], n, &columns[0, 0],
                            BLOCK_ROWS)
            i = 0
            while i < n:
                finite &= solve_lanes[real](&tests[0, 0, 0], tests.shape[0], tests.shape[1],
                                            &factors[0, 0], m, &columns[0, i])
                i += lanes(&X[0, 0])
            for i in range(n):
                start = total
                for j in range(m):
                    values[total], indices[total] = columns[j, i], j
                    total += columns[j, i] != 0
                counts[first + i] = total - start
            first += n
    return 0 if finite else -1
