# Batch OMP (Rubinstein, Zibulevsky and Elad, 2008): one GEMM for a block of signals, then each
# pursuit runs on the Gram matrix alone. Atoms have length one or zero.
# A step is a chain of short dependent operations, so a few signals take each stage of it together,
# and the processor overlaps their waits.
# A Gram matrix squares the condition number. A pursuit that it can no longer resolve is left
# unfinished, for residual_omp.pxd to go on with.

from libc.string cimport memcpy, memset

from adl._core.pursuit.dictionary cimport (
    STOPPED, Checkpoint, Dictionary, aligned, block_rows, correlations, describe, length, must_stop,
    overlaps, subtract_overlaps,
)
from adl._core.pursuit.gains cimport best_gain
from adl._core.pursuit.greedy_step cimport admit, has_lost_digits, misfit, refine
from adl._core.pursuit.omp.coarse cimport coarse_stride
from adl._core.pursuit.omp.correlation_screen cimport most_correlated
from adl._core.pursuit.omp.gain_screen cimport UNDECIDED, most_gaining
from adl._core.pursuit.omp.screen cimport (
    Scratch, Screen, expect, place_screen, rebase, screen_work_size,
)
from adl._core.pursuit.support cimport (
    Support, explained, factor_row, list_size, place_support, support_work_size, write_code,
)
from adl._core.simd.peaks cimport row_stride
from adl._core.simd.vector cimport largest, real

cdef enum:
    MOST_TOGETHER = 4  # divides every block of `correlations`
    SHORT_PURSUIT = 16384  # Gram entries read; longer ones would evict each other from the cache
    CACHED_ATOMS = 512  # the Gram matrix of no more is near enough not to be fetched ahead

cdef cppclass Signal[T]:
    Support[T] support
    Screen[T] screen
    const T* x
    bint stalled  # neither limit is reached, but no atom is seen to help
    bint tracked  # orthogonal least squares in full precision
    T* correlations  # with x or, if tracked, with the residual
    T* distances  # if tracked: each atom's from the support's span, squared
    T* direction  # the newest, as `admit` returns it
    T diagonal, correlation, advance  # of the newest atom
    Py_ssize_t atom  # the next to add
    double norm, energy  # the residual's energy is a share of norm^2


cdef inline Py_ssize_t signals_together(Py_ssize_t n_atoms, Py_ssize_t limit) noexcept nogil:
    return MOST_TOGETHER if n_atoms * min(limit, 32) <= SHORT_PURSUIT else 1


cdef inline bint worth_screening(
    Py_ssize_t n_atoms, Py_ssize_t steps, bint least_squares, bint single
) noexcept nogil:
    if least_squares:
        return n_atoms * steps > (65536 if single else 4096)
    return n_atoms * steps >= (5000 if single else 2048)


cdef inline Py_ssize_t omp_work_size(
    Py_ssize_t n_rows, Py_ssize_t n_atoms, Py_ssize_t n_features, Py_ssize_t limit
) noexcept nogil:
    cdef Py_ssize_t stride = row_stride(n_atoms)
    cdef Py_ssize_t each = support_work_size(limit) + screen_work_size(n_atoms, limit) + stride
    return (16 + (2 + block_rows(n_rows, n_atoms, n_features)) * stride + coarse_stride(n_atoms)
            + list_size(n_features) + signals_together(n_atoms, limit) * each)


cdef inline bint within(
    Dictionary[real]* D, Signal[real]* p, double bound, real* signal
) noexcept nogil:
    """Whether the newest atom has brought the residual within the bound."""
    cdef double goal = (bound / p.norm) ** 2
    cdef double error = 8 * D.rounding * p.support.size  # of the running sum
    p.energy -= (p.advance / p.norm) ** 2
    if p.energy < goal + error and (p.energy > goal - error or has_lost_digits(&p.support, p.norm)):
        p.energy = (misfit(D, &p.support, p.x, signal) / p.norm) ** 2
    return p.energy <= goal


cdef inline Py_ssize_t turn(
    Dictionary[real]* D, Signal[real]* p, Support[real]* s, real advance, Scratch[real]* scratch
) noexcept nogil:
    """Take the newest direction of `s` off every correlation and distance; return the best atom."""
    subtract_overlaps[real](D, s, factor_row(s.factor, s.size - 1), scratch.zeros, scratch.scores,
                            scratch.peaks, scratch.signal)
    p.distances[s.atoms[s.size - 1]] = largest(p.distances)
    return best_gain[real](scratch.scores, -advance, 1, D.n_atoms, p.norm, p.correlations,
                           p.distances, scratch.scores, scratch.peaks)


cdef inline void start_tracking(
    Dictionary[real]* D, Signal[real]* p, Scratch[real]* scratch
) noexcept nogil:
    """Compute the residual's correlations, and the distances as they were a step ago."""
    cdef Support[real] earlier = p.support
    cdef Py_ssize_t j
    p.tracked = True
    for j in range(D.stride):
        p.distances[j] = 1
    for j in range(1, p.support.size):
        earlier.size = j
        turn[real](D, p, &earlier, 0, scratch)
    if p.support.size:
        subtract_overlaps[real](D, &p.support, p.support.coefs, p.correlations, p.correlations,
                                scratch.peaks, scratch.signal)


cdef inline Py_ssize_t next_atom(
    Dictionary[real]* D, Signal[real]* p, bint least_squares, Scratch[real]* scratch
) noexcept nogil:
    cdef Py_ssize_t atom
    if p.tracked:
        return turn[real](D, p, &p.support, p.advance, scratch)
    if not D.coarse:
        return rebase[real](&p.screen, D, &p.support, p.correlations, scratch)
    if least_squares:
        atom = most_gaining[real](&p.screen, D, &p.support, p.correlations, p.direction, p.advance,
                                  p.norm, scratch)
    else:
        atom = most_correlated[real](&p.screen, D, &p.support, p.correlations, p.correlation,
                                     p.advance, scratch)
    if atom == UNDECIDED:
        start_tracking(D, p, scratch)
        return turn[real](D, p, &p.support, 0, scratch)
    if atom >= 0 and D.n_atoms > CACHED_ATOMS:
        expect[real](D, &p.support, atom)
    return atom


cdef inline void pursue(
    Dictionary[real]* D, Signal[real]* signals, Py_ssize_t n, Py_ssize_t limit, double bound,
    bint least_squares, Scratch[real]* scratch,
) noexcept nogil:
    cdef Signal[real]* running[MOST_TOGETHER]
    cdef Signal[real]* p
    cdef Py_ssize_t i, n_running = 0
    for i in range(n):
        p = signals + i
        p.support.size, p.energy, p.tracked, p.stalled = 0, 1, False, False
        if p.norm > bound:
            p.atom = rebase(&p.screen, D, &p.support, <const real*>p.correlations, scratch)
            if least_squares and not D.coarse:
                start_tracking(D, p, scratch)
            running[n_running] = p
            n_running += 1
    while n_running and not must_stop(D, n_running, running[0].support.size):
        n, n_running = n_running, 0
        for i in range(n):
            p = running[i]
            p.stalled = p.atom < 0
            if not p.stalled:
                p.diagonal = overlaps[real](D, &p.support, p.atom)
                running[n_running] = p
                n_running += 1
        n, n_running = n_running, 0
        for i in range(n):
            p = running[i]
            p.correlation = p.correlations[p.atom]
            if not p.tracked:
                p.correlation -= explained[real](&p.support)
            p.direction = admit[real](D, &p.support, p.atom, p.correlation, p.diagonal, p.norm)
            p.stalled = not p.direction
            if p.direction and p.support.size < limit:
                p.advance = p.correlation * p.direction[p.support.size - 1]
                running[n_running] = p
                n_running += bound == 0 or not within(D, p, bound, scratch.signal)
        for i in range(n_running):
            running[i].atom = next_atom[real](D, running[i], least_squares, scratch)


cdef inline Py_ssize_t batch_omp(
    const real* X, Py_ssize_t n_rows, Py_ssize_t n_features, const real* atoms, Py_ssize_t n_atoms,
    const real* gram,  # from dictionary.fill_gram
    Py_ssize_t limit, double bound, bint least_squares,
    real* values, int* indices, int* counts,  # out: packed rows, and the length of each
    real* work,  # omp_work_size entries
    const short* coarse,  # NULL, or from coarse.coarsen_gram: the same codes, sooner
    Checkpoint checkpoint,
) noexcept nogil:
    """Code each row with up to `limit` atoms, or until its residual's norm is within `bound`.

    Returns the number of unfinished rows, STOPPED, or -1 if a signal or a code is not finite.
    An unfinished row takes `limit` places, which start with its n atoms, and has the count ~n.
    """
    cdef Dictionary[real] D
    cdef Scratch[real] scratch
    cdef Signal[real] signals[MOST_TOGETHER]
    cdef Signal[real]* p
    cdef Py_ssize_t i, n, first = 0, total = 0, unfinished = 0
    cdef Py_ssize_t together = signals_together(n_atoms, limit)
    describe(&D, atoms, n_atoms, n_features, gram)
    D.coarse, D.checkpoint = coarse, checkpoint
    scratch.zeros = aligned(work)
    memset(scratch.zeros, 0, D.stride * sizeof(real))
    scratch.scores = scratch.zeros + D.stride
    scratch.peaks = scratch.scores + coarse_stride(n_atoms)
    scratch.signal = scratch.peaks + D.stride
    work = scratch.signal + list_size(n_features)
    for i in range(together):
        signals[i].distances = work
        work = place_support(&signals[i].support, limit, work + D.stride)
        work = place_screen(&signals[i].screen, n_atoms, limit, work)
    while first < n_rows:
        n = min(together, n_rows - first)
        for i in range(n):
            p = signals + i
            p.x = X + (first + i) * n_features
            p.correlations = correlations(&D, X, n_rows, first + i, work)
            p.norm = length(p.x, n_features)
            if not p.norm <= largest(X):
                return -1
        pursue[real](&D, &signals[0], n, limit, bound, least_squares, &scratch)
        if D.stopped:
            return STOPPED
        for i in range(n):
            p = signals + i
            refine(&D, &p.support, p.x, p.norm, scratch.signal)
            if p.stalled and misfit(&D, &p.support, p.x, scratch.signal) > 2 * D.rounding * p.norm:
                memcpy(indices + total, p.support.atoms, p.support.size * sizeof(int))
                counts[first + i] = ~p.support.size
                total += limit
                unfinished += 1
                continue
            counts[first + i] = write_code(&p.support, values + total, indices + total)
            if counts[first + i] < 0:
                return -1
            total += counts[first + i]
        first += n
    return unfinished
