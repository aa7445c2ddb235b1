"""K-SVD's update of each atom in turn, shared among threads.

The samples are cut into shards. In a phase, each shard refits its users of the last atom and
gathers its sums for this one; whoever finishes last adds the sums in order, moves the atom and
opens the next phase. Any thread takes any shard that is left, so one alone completes the sweep.
"""

from libcpp.algorithm cimport lower_bound
from libcpp.atomic cimport atomic

from adl._core.learn.atom_update cimport Users, atom_update_work_size, begin, gather, improve, refit
from adl._core.pursuit.dictionary cimport aligned
from adl._core.simd.blas cimport axpy
from adl._core.simd.vector cimport real

import numpy as np

cdef extern from "<sched.h>" nogil:
    int sched_yield()

cdef enum:  # rows of the shared counters, a cache line or two apart
    PHASE  # from 0, or OVER
    FINISHED  # shards, in this phase
    PLAN  # the atom to gather for, the steps it has had, and whether the one before awaits refit
    CLAIMS  # from here, the next phase in which each shard is free

cdef enum:
    OVER = -1
    PATIENCE = 4096  # looks at the phase before giving up the processor


def shared_state(Py_ssize_t n_shards, Py_ssize_t n_features, dtype):
    """The counters and sums that all threads of one sweep are given."""
    room = (atom_update_work_size(n_features) + 31) // 16 * 16
    return np.zeros((CLAIMS + n_shards, 16), np.intp), np.empty((n_shards, room), dtype)


cdef inline Users[real] within(Users[real] users, int low, int high) noexcept nogil:
    """Those from sample `low` up to `high`."""
    cdef int* end = <int*>users.rows + users.count
    cdef int* first = lower_bound(<int*>users.rows, end, low)
    users.coefs += first - users.rows
    users.rows, users.count = first, lower_bound(first, end, high) - first
    return users


def take_part(
    real[:, ::1] atoms, const real[:, ::1] old, real[:, ::1] residuals,
    const unsigned char[:, ::1] mask, real[::1] coefs, const int[::1] rows,
    const Py_ssize_t[::1] starts, Py_ssize_t steps, const double[::1] thresholds,
    const double[::1] inertia, Py_ssize_t[:, ::1] counters, real[:, ::1] sums, own,
):
    """Work until the sweep is over, in the range of shards `own` first. `old` copies the atoms.

    Atom k's users are entries starts[k] to starts[k + 1] - 1, in the order of their rows.
    """
    cdef Py_ssize_t n_atoms = atoms.shape[0], d = atoms.shape[1], n_shards = sums.shape[0]
    cdef Py_ssize_t turn, shard, now, free, k, other, looks = 0, n = residuals.shape[0]
    cdef atomic[Py_ssize_t]* phase = <atomic[Py_ssize_t]*>&counters[PHASE, 0]
    cdef atomic[Py_ssize_t]* finished = <atomic[Py_ssize_t]*>&counters[FINISHED, 0]
    cdef Py_ssize_t* plan = &counters[PLAN, 0]
    cdef Users[real] users, part
    cdef real* work
    cdef Py_ssize_t first = own.start, last = own.stop - 1 + n_shards
    cdef int low, high
    cdef bint moving
    if not len(coefs):
        return
    users.residuals, users.n_features = &residuals[0, 0], d
    users.mask = <const unsigned char*>NULL if mask is None else &mask[0, 0]
    with nogil:
        while phase.load() != OVER:
            now = phase.load()
            for turn in range(n_shards):
                # To and fro, since the shard that was gathered last is still in the cache.
                shard, free = (last - turn if now & 1 else first + turn) % n_shards, now
                if not (<atomic[Py_ssize_t]*>&counters[CLAIMS + shard, 0]).compare_exchange_strong(
                    free, now + 1
                ):
                    continue
                k, work = plan[0], aligned(&sums[shard, 0])
                low, high = n * shard // n_shards, n * (shard + 1) // n_shards
                if plan[2]:
                    users.rows, users.coefs = &rows[0] + starts[k - 1], &coefs[0] + starts[k - 1]
                    users.count, users.threshold = starts[k] - starts[k - 1], thresholds[k - 1]
                    part = within[real](users, low, high)
                    refit[real](&part, &old[k - 1, 0], &atoms[k - 1, 0], work)
                if k < n_atoms:
                    begin[real](&users, &rows[0] + starts[k], &coefs[0] + starts[k],
                                starts[k + 1] - starts[k], thresholds[k], inertia[k])
                    part = within[real](users, low, high)
                    gather[real](&part, &old[k, 0], &atoms[k, 0], work)
                if finished.fetch_add(1) + 1 < n_shards:
                    continue

                finished.store(0)
                if k == n_atoms:
                    phase.store(OVER)
                    break
                work = aligned(&sums[0, 0])
                for other in range(1, n_shards):
                    axpy[real](1, aligned(&sums[other, 0]), work, 2 * d)
                moving = users.count and improve[real](&users, &old[k, 0], &atoms[k, 0], inertia[k],
                                                       work)
                plan[2] = not moving or plan[1] + 1 == steps
                plan[0], plan[1] = k + plan[2], 0 if plan[2] else plan[1] + 1
                phase.store(now + 1)
                break
            looks = 0
            while now != OVER and phase.load() == now:
                looks += 1
                if looks > PATIENCE:
                    sched_yield()
