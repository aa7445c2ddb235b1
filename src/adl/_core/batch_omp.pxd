# Batch OMP (Rubinstein, Zibulevsky and Elad, 2008): one GEMM for a block of signals, then each
# pursuit runs on the Gram matrix alone. Atoms have length one or zero.
# A step is a chain of short dependent operations, so a few signals take each stage of it together,
# and the processor overlaps their waits.

from libc.string cimport memset

from adl._core.blas cimport axpy
from adl._core.dictionary cimport (
    Dictionary, aligned, block_rows, correlations, describe, length, overlaps, subtract_overlaps,
    synthesise,
)
from adl._core.gains cimport best_gain
from adl._core.greedy_step cimport admit, refine
from adl._core.peaks cimport row_stride
from adl._core.screening cimport (
    Scratch, Screen, expect, place_screen, rebase, screen_work_size, screened_atom,
)
from adl._core.support cimport (
    Support, explained, list_size, place_support, support_work_size, write_code,
)
from adl._core.vector cimport epsilon, largest, real

cdef enum:
    MOST_TOGETHER = 4  # divides every block of `correlations`
    SHORT_PURSUIT = 16384  # Gram entries read; longer ones would evict each other from the cache

cdef cppclass Signal[T]:
    Support[T] support
    Screen[T] screen
    const T* x
    T* correlations  # with x; for orthogonal least squares, with the residual
    T* distances  # each atom's from the support's span, squared
    T* direction  # the newest, as `admit` returns it
    T diagonal, correlation, advance  # of the newest atom
    Py_ssize_t atom  # the next to add
    double norm, energy  # the residual's energy is a share of norm^2


cdef inline Py_ssize_t signals_together(Py_ssize_t n_atoms, Py_ssize_t limit) noexcept nogil:
    return MOST_TOGETHER if n_atoms * min(limit, 32) <= SHORT_PURSUIT else 1


cdef inline Py_ssize_t omp_work_size(
    Py_ssize_t n_rows, Py_ssize_t n_atoms, Py_ssize_t n_features, Py_ssize_t limit
) noexcept nogil:
    cdef Py_ssize_t stride = row_stride(n_atoms)
    cdef Py_ssize_t each = support_work_size(limit) + screen_work_size(n_atoms, limit) + stride
    return (16 + (3 + block_rows(n_rows, n_atoms, n_features)) * stride + list_size(n_features)
            + signals_together(n_atoms, limit) * each)


cdef inline bint within(
    Dictionary[real]* D, Signal[real]* p, double bound, real* signal
) noexcept nogil:
    """Whether the newest atom has brought the residual within the bound."""
    cdef double goal = (bound / p.norm) ** 2
    p.energy -= (p.advance / p.norm) ** 2
    if abs(p.energy - goal) < 32 * p.support.size * epsilon(signal):  # too close for a running sum
        synthesise(D, &p.support, <const real*>p.support.coefs, signal)
        axpy(<real>-1, p.x, signal, D.n_features)
        p.energy = (length(signal, D.n_features) / p.norm) ** 2
    return p.energy <= goal


cdef inline Py_ssize_t next_atom(
    Dictionary[real]* D, Signal[real]* p, bint least_squares, Scratch[real]* scratch
) noexcept nogil:
    if not least_squares:
        # No correlation was above the chosen atom's, and none has changed by more than the advance.
        return screened_atom(&p.screen, D, &p.support, <const real*>p.correlations,
                             <real>(abs(p.correlation) + abs(p.advance)), scratch)
    subtract_overlaps(D, &p.support, <const real*>p.direction, <const real*>scratch.zeros,
                      scratch.scores, scratch.peaks, scratch.signal)
    p.distances[p.atom] = 0
    return best_gain(<const real*>scratch.scores, <real>-p.advance, <real>1, D.n_atoms, p.norm,
                     p.correlations, p.distances, scratch.scores, scratch.peaks)


cdef inline void pursue(
    Dictionary[real]* D, Signal[real]* signals, Py_ssize_t n, Py_ssize_t limit, double bound,
    bint least_squares, Scratch[real]* scratch,
) noexcept nogil:
    cdef Signal[real]* running[MOST_TOGETHER]
    cdef Signal[real]* p
    cdef Py_ssize_t i, j, n_running = 0
    for i in range(n):
        p = signals + i
        p.support.size, p.energy = 0, 1
        if p.norm > bound:
            p.atom = rebase(&p.screen, D, &p.support, <const real*>p.correlations, scratch)
            for j in range(D.stride if least_squares else 0):
                p.distances[j] = 1
            running[n_running] = p
            n_running += 1
    while n_running:
        n, n_running = n_running, 0
        for i in range(n):
            p = running[i]
            if p.atom >= 0:
                p.diagonal = overlaps[real](D, &p.support, p.atom)
                running[n_running] = p
                n_running += 1
        n, n_running = n_running, 0
        for i in range(n):
            p = running[i]
            p.correlation = p.correlations[p.atom]
            if not least_squares:
                p.correlation -= explained[real](&p.support)
            p.direction = admit[real](&p.support, p.atom, p.correlation, p.diagonal, p.norm)
            if p.direction and p.support.size < limit:
                p.advance = p.correlation * p.direction[p.support.size - 1]
                running[n_running] = p
                n_running += bound == 0 or not within(D, p, bound, scratch.signal)
        for i in range(n_running):
            running[i].atom = next_atom[real](D, running[i], least_squares, scratch)
            if running[i].atom >= 0 and D.coarse:
                expect[real](D, &running[i].support, running[i].atom)


cdef inline Py_ssize_t batch_omp(
    const real* X, Py_ssize_t n_rows, Py_ssize_t n_features, const real* atoms, Py_ssize_t n_atoms,
    const real* gram,  # from dictionary.fill_gram
    Py_ssize_t limit, double bound, bint least_squares,
    real* values, int* indices, int* counts,  # out: packed rows, and the length of each
    real* work,  # omp_work_size entries
    const short* coarse=NULL,  # from screening.coarsen_gram: the same codes, sooner
) noexcept nogil:
    """Code each row with up to `limit` atoms, or until its residual's norm is within `bound`.

    Returns the number of non-zeros, or -1 if a signal or a coefficient is not finite.
    """
    cdef Dictionary[real] D
    cdef Scratch[real] scratch
    cdef Signal[real] signals[MOST_TOGETHER]
    cdef Signal[real]* p
    cdef Py_ssize_t i, n, first = 0, total = 0, together = signals_together(n_atoms, limit)
    describe(&D, atoms, n_atoms, n_features, gram)
    D.coarse = coarse
    scratch.zeros = aligned(work)
    memset(scratch.zeros, 0, D.stride * sizeof(real))
    scratch.scores = scratch.zeros + D.stride
    scratch.peaks = scratch.scores + D.stride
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
        for i in range(n):
            p = signals + i
            refine(&D, &p.support, p.x, NULL, p.norm, scratch.signal)
            counts[first + i] = write_code(&p.support, values + total, indices + total)
            if counts[first + i] < 0:
                return -1
            total += counts[first + i]
        first += n
    return total
