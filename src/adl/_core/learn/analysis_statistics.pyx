"""The sums over samples that the ADL update needs."""

from libc.string cimport memset

from adl._core.analysis.lane_ranks cimport keep_largest
from adl._core.analysis.threshold cimport threshold, threshold_work_size
from adl._core.simd.arena cimport Arena, allocate, carve, measuring
from adl._core.simd.blas cimport axpy, correlate, dot, gemm
from adl._core.simd.vector cimport Vec, broadcast, lane_sum, lanes, load, real, store

import numpy as np

cdef enum:
    BLOCK_ROWS = 512
    GEMM_ADVANTAGE = 5  # multiply-adds that GEMM does in the time of one by axpy
    LANE_ROWS = 240  # a multiple of every vector width
    FEW_ATOMS = 128


cdef double accumulate_in_lanes(
    const real[:, ::1] X, const real[:, ::1] W, Py_ssize_t k, real[:, ::1] cross
) except -1:
    """For few atoms: each vector lane selects for a sample of its own."""
    cdef Py_ssize_t n_atoms = W.shape[0], d = W.shape[1], width = lanes(&X[0, 0])
    cdef Py_ssize_t start = 0, n_rows, group, j, n_ranked = (n_atoms + 7) // 8 * 8
    cdef real* codes  # (atom, lane), with zeros past the last atom
    cdef real* ranked  # scratch of that shape
    cdef real* scores  # (atom, sample)
    cdef Arena arena = measuring()
    for placing in (False, True):
        _room = allocate(&arena) if placing else None
        carve(&arena, &codes, n_ranked * width)
        carve(&arena, &ranked, n_ranked * width)
        carve(&arena, &scores, n_atoms * LANE_ROWS)
    memset(codes, 0, n_ranked * width * sizeof(real))
    cdef real* at
    cdef Vec[real] dropped, energy
    cdef double misfit = 0
    with nogil:
        while start < X.shape[0]:
            n_rows = min(X.shape[0] - start, <Py_ssize_t>LANE_ROWS)
            if n_rows < LANE_ROWS:
                memset(scores, 0, n_atoms * LANE_ROWS * sizeof(real))
            gemm[real](False, True, n_atoms, n_rows, d, 1, &W[0, 0], d, &X[start, 0], d,
                       0, scores, LANE_ROWS)
            for group in range((n_rows + width - 1) // width):
                at, energy = scores + group * width, broadcast(<real>0)
                for j in range(n_atoms):
                    store(codes + j * width, load(at + j * LANE_ROWS))
                keep_largest[real](codes, n_ranked, k, ranked)
                for j in range(n_atoms):
                    dropped = load(at + j * LANE_ROWS) - load(codes + j * width)
                    energy = energy + dropped * dropped
                    store(at + j * LANE_ROWS, load(codes + j * width))
                misfit += lane_sum(energy)
            gemm[real](False, False, n_atoms, d, n_rows, 1, scores, LANE_ROWS, &X[start, 0], d,
                       1, &cross[0, 0], d)
            start += n_rows
    return misfit


def accumulate(
    const real[:, ::1] X, const real[:, ::1] W,  # in (n, d) and (n_atoms, d)
    Py_ssize_t k, real alpha,  # keep the k largest scores or, if k is 0, soft-threshold at alpha
    real[:, ::1] cross,  # in and out (n_atoms, d)
):
    """With Z the codes of X, add Z'X to `cross` and return |XW' - Z|^2 + 2 alpha |Z|_1."""
    cdef Py_ssize_t n_atoms = W.shape[0], d = W.shape[1]
    # Lanes save some 2000 multiply-adds a row, but always add the codes by GEMM.
    if k and n_atoms <= FEW_ATOMS and (n_atoms - GEMM_ADVANTAGE * k) * d < 2000:
        return accumulate_in_lanes(X, W, k, cross)
    cdef Py_ssize_t start = 0, n_rows, i, j, count
    dtype = np.float32 if real is float else np.float64
    cdef real[:, ::1] scores = np.empty((min(X.shape[0], BLOCK_ROWS), n_atoms), dtype)
    cdef real[::1] work = np.empty(threshold_work_size(n_atoms), dtype)
    cdef real[::1] values = np.empty(n_atoms, dtype)
    cdef int[::1] indices = np.empty(n_atoms, np.intc)
    cdef real* row
    cdef double misfit = 0
    cdef bint by_gemm, dense_seen

    with nogil:
        while start < X.shape[0]:
            n_rows = min(X.shape[0] - start, scores.shape[0])
            correlate(&X[start, 0], n_rows, d, &W[0, 0], n_atoms, &scores[0, 0], n_atoms)
            dense_seen = False
            for i in range(n_rows):
                row = &scores[i, 0]
                count = threshold(row, n_atoms, k, alpha, &values[0], &indices[0], &work[0])
                if count < 0:
                    with gil:
                        raise FloatingPointError("a score is not finite")
                for j in range(count):
                    row[indices[j]] = 0
                misfit += dot(row, row, n_atoms)
                if k == 0:  # each survivor leaves a residual of alpha
                    for j in range(count):
                        misfit += alpha * (alpha + 2.0 * abs(values[j]))

                # A full row replaces its scores and waits for GEMM; a sparse one is added now.
                by_gemm = count * GEMM_ADVANTAGE > n_atoms
                dense_seen |= by_gemm
                memset(row, 0, n_atoms * sizeof(real))
                if by_gemm:
                    for j in range(count):
                        row[indices[j]] = values[j]
                else:
                    for j in range(count):
                        axpy(values[j], &X[start + i, 0], &cross[indices[j], 0], d)
            if dense_seen:
                gemm[real](True, False, n_atoms, d, n_rows, 1, &scores[0, 0], n_atoms,
                           &X[start, 0], d, 1, &cross[0, 0], d)
            start += n_rows
    return misfit
