"""K-SVD's update of each atom in turn, shared among threads.

The samples are cut into shards. In a phase, each shard refits its users of the last atom and
gathers its sums for this one; whoever finishes last adds the sums in order, moves the atom and
opens the next phase. Any thread takes any shard that is left, so one alone completes the sweep.
"""

from libcpp.algorithm cimport lower_bound
from libcpp.atomic cimport atomic

from adl._core.learn.atom_update cimport (
    Sums, Update, choose_unit, gather, lay_out, move_atom, refit,
)
from adl._core.simd.arena cimport Arena, arena_on, carve, entries_needed, measuring
from adl._core.simd.blas cimport axpy
from adl._core.simd.vector cimport real
from adl._core.threads.checkpoint cimport checkpoint

import numpy as np

cdef extern from "<sched.h>" nogil:
    int sched_yield()

cpdef enum:
    MOST_SHARDS = 8

cdef enum:
    OVER = -1
    PATIENCE = 4096  # looks at the phase before giving up the processor
    PROMPT_ENTRIES = 1 << 24  # of the residuals, visited between chances for Ctrl-C

ctypedef atomic[Py_ssize_t] Counter

cdef struct Board:  # what the threads share; all starts at zero
    Counter* phase  # or OVER
    Counter* n_finished  # shards, in this phase
    Py_ssize_t* atom  # the one to gather for
    Py_ssize_t* n_moves  # that it has made; before the first, the atom before it awaits its refit
    Counter* free_in[MOST_SHARDS]  # the next phase in which each shard can be claimed


cdef void lay_out_board(
    Board* board, Sums[real]* sums, Arena* arena, Py_ssize_t n_shards, Py_ssize_t d
):
    cdef Py_ssize_t shard
    carve(arena, <Py_ssize_t**>&board.phase, 1)
    carve(arena, <Py_ssize_t**>&board.n_finished, 1)
    carve(arena, &board.atom, 1)
    carve(arena, &board.n_moves, 1)
    for shard in range(n_shards):
        carve(arena, <Py_ssize_t**>&board.free_in[shard], 1)
        lay_out[real](&sums[shard], arena, d)


def new_board(const real[:, ::1] atoms, Py_ssize_t n_shards):
    """The memory that all threads of one sweep are given."""
    cdef Arena arena = measuring()
    cdef Board board
    cdef Sums[real] sums[MOST_SHARDS]
    lay_out_board[real](&board, sums, &arena, n_shards, atoms.shape[1])
    return np.zeros(entries_needed(&arena, &atoms[0, 0]), atoms.base.dtype)


cdef inline Update[real] within(Update[real] u, int low, int high) noexcept nogil:
    """The part of an update that falls to the samples from `low` up to `high`."""
    cdef int* end = <int*>u.rows + u.n_users
    cdef int* first = lower_bound(<int*>u.rows, end, low)
    u.coefs += first - u.rows
    u.rows, u.n_users = first, lower_bound(first, end, high) - first
    return u


def take_part(
    real[:, ::1] atoms,  # in and out (n_atoms, d)
    const real[:, ::1] old,  # in: a copy of the atoms
    real[:, ::1] residuals,  # in and out (n_samples, d)
    const unsigned char[:, ::1] mask,  # in (n_samples, d), or None
    real[::1] coefs, const int[::1] rows, const Py_ssize_t[::1] starts,  # CSC; coefs in and out
    const double[::1] thresholds, const double[::1] inertia,  # in (n_atoms); see Update
    double least_seen, Py_ssize_t most_moves, real[::1] shared, Py_ssize_t n_shards, own,
):
    """Work until the sweep is over, in the range of shards `own` first."""
    cdef Py_ssize_t n_atoms = atoms.shape[0], n = residuals.shape[0], d = atoms.shape[1]
    cdef Py_ssize_t first = own.start, last = own.stop - 1 + n_shards
    cdef Py_ssize_t i, shard, phase, expected, k, j, looks, visited = 0
    cdef Arena arena = arena_on(&shared[0])
    cdef Board board
    cdef Sums[real] sums[MOST_SHARDS]
    cdef Update[real] u, part
    lay_out_board[real](&board, sums, &arena, n_shards, d)
    u.residuals, u.n_features, u.least_seen = &residuals[0, 0], d, least_seen
    u.mask = <const unsigned char*>NULL if mask is None else &mask[0, 0]
    with nogil:
        phase = board.phase.load()
        while phase != OVER:
            for i in range(n_shards):
                # To and fro, since the shard that was gathered last is still in the cache.
                shard, expected = (last - i if phase & 1 else first + i) % n_shards, phase
                if not board.free_in[shard].compare_exchange_strong(expected, phase + 1):
                    continue
                k = board.atom[0]
                for j in range(k if board.n_moves[0] else max(k - 1, 0), min(k + 1, n_atoms)):
                    u.atom, u.old = &atoms[j, 0], &old[j, 0]
                    u.rows, u.coefs = &rows[0] + starts[j], &coefs[0] + starts[j]
                    u.n_users = starts[j + 1] - starts[j]
                    u.threshold, u.inertia = thresholds[j], inertia[j]
                    if j == k:
                        choose_unit[real](&u)
                    part = within[real](u, n * shard // n_shards, n * (shard + 1) // n_shards)
                    visited += part.n_users * d
                    if j == k:
                        gather[real](&part, &sums[shard])
                    else:
                        refit[real](&part, &sums[shard])
                if board.n_finished.fetch_add(1) + 1 == n_shards:
                    board.n_finished.store(0)
                    if k < n_atoms:
                        close_phase[real](&board, sums, &u, n_shards, most_moves)
                    board.phase.store(phase + 1 if k < n_atoms else <Py_ssize_t>OVER)
                    break
            if visited > PROMPT_ENTRIES:  # no shard is held here, so the others can go on
                visited = 0
                checkpoint()
            looks = 0
            while board.phase.load() == phase:
                looks += 1
                if looks > PATIENCE:
                    sched_yield()
            phase = board.phase.load()


cdef inline void close_phase(
    Board* board, Sums[real]* sums, Update[real]* u, Py_ssize_t n_shards, Py_ssize_t most_moves
) noexcept nogil:
    """Move the atom by all shards' sums; go on to the next one if it has come to rest."""
    cdef Py_ssize_t shard
    for shard in range(1, n_shards):
        axpy[real](1, sums[shard].pull, sums[0].pull, u.n_features)
        axpy[real](1, sums[shard].weights, sums[0].weights, u.n_features)
    board.n_moves[0] += 1
    if not (u.n_users and move_atom[real](u, &sums[0])) or board.n_moves[0] == most_moves:
        board.atom[0] += 1
        board.n_moves[0] = 0
