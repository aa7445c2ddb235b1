# Batch OMP (Rubinstein, Zibulevsky and Elad, 2008): one GEMM for a block of signals, then each
# pursuit runs on the Gram matrix alone. Atoms have length one or zero.
# A step is a chain of short dependent operations, so a few signals take each stage of it together,
# and the processor overlaps their waits.
# A Gram matrix squares the condition number. A pursuit that it can no longer resolve is left
# unfinished, for residual_omp.pxd to go on with.

from libc.string cimport memcpy

from adl._core.pursuit.dictionary cimport (
    Atoms, Scratch, correlations, lay_out_scratch, must_stop, overlaps, subtract_overlaps,
)
from adl._core.pursuit.gains cimport Gains, take_off, withdraw
from adl._core.pursuit.greedy_step cimport Pursuit, admit, has_lost_digits, misfit, refine
from adl._core.pursuit.omp.gain_screen cimport UNDECIDED, most_gaining
from adl._core.pursuit.omp.screen cimport Screen, expect, lay_out_screen, most_correlated, rebase
from adl._core.pursuit.support cimport (
    Codes, Support, explained, factor_row, lay_out_support, write_code,
)
from adl._core.simd.arena cimport Arena, carve, carve_bytes
from adl._core.simd.rows cimport length
from adl._core.simd.vector cimport largest, real

cdef enum:
    MOST_TOGETHER = 4  # divides every block of `correlations`
    SHORT_PURSUIT = 16384  # Gram entries read; longer ones would evict each other from the cache
    CACHED_ATOMS = 512  # the Gram matrix of no more is near enough not to be fetched ahead

cdef cppclass Signal[T]:
    const T* x
    Support[T] support
    Screen[T] screen
    Gains[T] gains  # its correlations are with x or, if tracked, with the residual
    bint tracked  # orthogonal least squares in full precision
    bint stalled  # neither limit is reached, but no atom is seen to help
    double energy  # of the residual, as a share of the signal's
    Py_ssize_t atom  # the next to add
    T diagonal, correlation  # of that atom
    T* direction  # the newest, as `admit` returns it
    T advance  # along it

cdef cppclass Batch[T]:
    Pursuit pursuit
    Signal[T]* signals
    Py_ssize_t together  # how many
    Scratch[T] scratch


cdef inline void lay_out_batch(
    Batch[real]* batch, Atoms[real]* D, Py_ssize_t n_rows, Pursuit pursuit, Arena* arena
) noexcept nogil:
    cdef Py_ssize_t i
    cdef Signal[real] measured
    cdef Signal[real]* p
    batch.pursuit = pursuit
    batch.together = MOST_TOGETHER if D.n_atoms * min(pursuit.limit, 32) <= SHORT_PURSUIT else 1
    lay_out_scratch[real](&batch.scratch, D, n_rows, arena)
    batch.signals = <Signal[real]*>carve_bytes(arena, batch.together * sizeof(measured))
    for i in range(min(batch.together, n_rows)):
        p = batch.signals + i if batch.signals else &measured
        lay_out_support[real](&p.support, pursuit.limit, arena)
        lay_out_screen[real](&p.screen, D.n_atoms, pursuit.limit, arena)
        carve[real](arena, &p.gains.distances, D.stride)


cdef inline bint is_within(Atoms[real]* D, Batch[real]* batch, Signal[real]* p) noexcept nogil:
    """Whether the newest atom has brought the residual within the bound."""
    cdef double norm = p.gains.norm, goal = (batch.pursuit.bound / norm) ** 2
    cdef double error = 8 * D.rounding * p.support.size  # of the running sum
    p.energy -= (p.advance / norm) ** 2
    if p.energy < goal + error and (p.energy > goal - error or has_lost_digits(&p.support, norm)):
        p.energy = (misfit(D, &p.support, p.x, batch.scratch.signal) / norm) ** 2
    return p.energy <= goal


cdef inline Py_ssize_t track_newest(
    Atoms[real]* D, Gains[real]* gains, Support[real]* s, real advance, Scratch[real]* scratch
) noexcept nogil:
    """Take the newest direction of `s` off every correlation and distance; return the best atom."""
    withdraw(gains, s.atoms[s.size - 1])
    return take_off[real](gains, D, s, factor_row(s.factor, s.size - 1), advance, 1, scratch)


cdef inline void start_tracking(
    Atoms[real]* D, Signal[real]* p, Scratch[real]* scratch
) noexcept nogil:
    """Compute the residual's correlations, and the distances as they were a step ago."""
    cdef Support[real] earlier = p.support
    cdef Py_ssize_t j
    p.tracked = True
    for j in range(D.stride):
        p.gains.distances[j] = 1
    for j in range(1, p.support.size):
        earlier.size = j
        track_newest[real](D, &p.gains, &earlier, 0, scratch)
    if p.support.size:
        subtract_overlaps[real](D, &p.support, p.support.coefs, p.gains.correlations,
                                p.gains.correlations, scratch)


cdef inline Py_ssize_t next_atom(
    Atoms[real]* D, Batch[real]* batch, Signal[real]* p
) noexcept nogil:
    cdef Scratch[real]* scratch = &batch.scratch
    cdef Py_ssize_t atom
    if p.tracked:
        return track_newest[real](D, &p.gains, &p.support, p.advance, scratch)
    if not D.coarse:
        return rebase[real](&p.screen, D, &p.support, scratch)
    if batch.pursuit.least_squares:
        atom = most_gaining[real](&p.screen, D, &p.support, p.direction, p.advance, p.gains.norm,
                                  scratch)
    else:  # No correlation was above the chosen atom's, and none has changed by over the advance.
        atom = most_correlated[real](&p.screen, D, &p.support,
                                     abs(p.correlation) + abs(p.advance), scratch)
    if atom == UNDECIDED:
        start_tracking(D, p, scratch)
        return track_newest[real](D, &p.gains, &p.support, 0, scratch)
    if atom >= 0 and D.n_atoms > CACHED_ATOMS:
        expect[real](D, &p.support, atom)
    return atom


cdef inline void pursue(Atoms[real]* D, Batch[real]* batch, Py_ssize_t n) noexcept nogil:
    """Run the first n signals to their ends."""
    cdef Signal[real]* running[MOST_TOGETHER]
    cdef Signal[real]* p
    cdef Py_ssize_t i, n_running = 0
    for i in range(n):
        p = &batch.signals[i]
        p.support.size, p.energy, p.tracked, p.stalled = 0, 1, False, False
        if p.gains.norm > batch.pursuit.bound:
            p.atom = rebase[real](&p.screen, D, &p.support, &batch.scratch)
            if batch.pursuit.least_squares and not D.coarse:
                start_tracking[real](D, p, &batch.scratch)
            running[n_running] = p
            n_running += 1
    while n_running and not must_stop(D, n_running, running[0].support.size):
        for i in range(n_running):
            if running[i].atom >= 0:
                running[i].diagonal = overlaps[real](D, &running[i].support, running[i].atom)
        n, n_running = n_running, 0
        for i in range(n):
            p = running[i]
            p.stalled = True
            if p.atom < 0:
                continue
            p.correlation = p.gains.correlations[p.atom]
            if not p.tracked:
                p.correlation -= explained[real](&p.support)
            p.direction = admit[real](D, &p.support, p.atom, p.correlation, p.diagonal,
                                      p.gains.norm)
            p.stalled = not p.direction
            if p.direction and p.support.size < batch.pursuit.limit:
                p.advance = p.correlation * p.direction[p.support.size - 1]
                running[n_running] = p
                n_running += batch.pursuit.bound == 0 or not is_within(D, batch, p)
        for i in range(n_running):
            running[i].atom = next_atom[real](D, batch, running[i])


cdef inline Py_ssize_t batch_omp(
    Atoms[real]* D, Batch[real]* batch,
    const real* X, Py_ssize_t n_rows,  # in: n_rows x n_features
    Codes[real]* codes,  # out: room for `limit` a row
) noexcept nogil:
    """Code each row. Returns how many are unfinished, or -1 if stopped or something is not finite.

    An unfinished row takes `limit` places, which start with its n atoms, and has the count ~n.
    """
    cdef Signal[real]* p
    cdef real* signal = batch.scratch.signal
    cdef Py_ssize_t i, n, first = 0, unfinished = 0
    while first < n_rows:
        n = min(batch.together, n_rows - first)
        for i in range(n):
            p = &batch.signals[i]
            p.x = X + (first + i) * D.n_features
            p.gains.correlations = correlations[real](D, X, n_rows, first + i, &batch.scratch)
            p.screen.initial, p.gains.norm = p.gains.correlations, length(p.x, D.n_features)
            if not p.gains.norm <= largest(X):
                return -1
        pursue(D, batch, n)
        for i in range(n):
            p = &batch.signals[i]
            refine(D, &p.support, p.x, p.gains.norm, signal)
            if p.stalled and misfit(D, &p.support, p.x, signal) > 2 * D.rounding * p.gains.norm:
                memcpy(codes.indices + codes.size, p.support.atoms, p.support.size * sizeof(int))
                codes.counts[first + i] = ~p.support.size
                codes.size += batch.pursuit.limit
                unfinished += 1
            elif D.stopped or not write_code(&p.support, codes, first + i):
                return -1
        first += n
    return unfinished
