"""The penalty on pairs of unit atoms that are too much alike."""

from libcpp.vector cimport vector

from adl._core.simd.blas cimport axpy, correlate, dot
from adl._core.simd.vector cimport bits, broadcast, first_bit, lanes, load, magnitude, real

import numpy as np

cdef enum:
    TILE = 512  # atoms whose overlaps with a band stay in the second-level cache


def close_pairs(const float[:, ::1] W, Py_ssize_t first, Py_ssize_t last, float level):
    """Pairs i, j, end to end, with first <= i < last, j < i and |<wi, wj>| above the level."""
    cdef Py_ssize_t i, j, at, stop, start = 0, d = W.shape[1], width = lanes(&level)
    cdef float[:, ::1] overlaps = np.empty((last - first, TILE), np.float32)
    cdef vector[int] pairs
    cdef unsigned hits
    with nogil:
        while start < last:
            correlate[float](&W[first, 0], last - first, d, &W[start, 0],
                             min(<Py_ssize_t>TILE, last - start), &overlaps[0, 0], TILE)
            for i in range(first, last):
                at, stop = 0, min(<Py_ssize_t>TILE, i - start)
                while at < stop:
                    hits = bits(magnitude(load(&overlaps[i - first, at])) > broadcast(level))
                    while hits:
                        j = at + first_bit(hits)
                        if j < stop:
                            pairs.push_back(i)
                            pairs.push_back(start + j)
                        hits &= hits - 1
                    at += width
            start += TILE
    return np.array(<int[:pairs.size()]>pairs.data() if pairs.size() else (), np.intc)


def excess(
    const real[:, ::1] W, const int[:, ::1] pairs, real free,  # in (n_atoms, d) and (n_pairs, 2)
    real[:, ::1] push, real[::1] partners,  # in and out (n_atoms, d) and (n_atoms)
):
    """The sum over pairs of max(|<wi, wj>| - free, 0)^2.

    Half its gradient is added to `push`, and each atom's count of such pairs to `partners`.
    """
    cdef Py_ssize_t at, i, j, d = W.shape[1]
    cdef real over
    cdef double total = 0
    with nogil:
        for at in range(pairs.shape[0]):
            i, j = pairs[at, 0], pairs[at, 1]
            over = dot(&W[i, 0], &W[j, 0], d)
            if abs(over) > free:
                over -= free if over > 0 else -free
                total += <double>over * over
                axpy(over, &W[j, 0], &push[i, 0], d)
                axpy(over, &W[i, 0], &push[j, 0], d)
                partners[i] += 1
                partners[j] += 1
    return total
