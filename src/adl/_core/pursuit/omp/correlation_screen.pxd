# Classic OMP's next atom, from few rows of the 16-bit Gram matrix: see screen.pxd.
#
# In a long pursuit, running sums take in only the coefficients that have moved much. If the others
# have moved by w, the sum misses at most |g| |w| for an atom whose overlaps with the support are g.
# It is completed only for the atoms that come this near the top.

from libc.math cimport sqrtf
from libc.string cimport memset

from adl._core.pursuit.dictionary cimport Dictionary, overlaps
from adl._core.pursuit.omp.coarse cimport (
    FULL_SCALE, MOST_CANDIDATES, MOST_TERMS, coarse_pass, coarse_stride, list_above, nearest,
    subtract_squares,
)
from adl._core.pursuit.omp.screen cimport (
    RANGE, Scratch, Screen, completed, completed_error, measure_moves, rebase,
)
from adl._core.pursuit.support cimport Support, explained
from adl._core.simd.vector cimport (
    Fixed, Vec, broadcast, compress, fixed_of, keep, lane_sum, lanes, load, magnitude, real,
)


cdef inline bint is_long(Screen[real]* screen, Dictionary[real]* D) noexcept nogil:
    """Whether leaving moves out repays its bookkeeping."""
    return D.n_atoms * screen.list_size >= 65536


cdef inline void note_newest(
    Screen[real]* screen, Dictionary[real]* D, Support[real]* s
) noexcept nogil:
    """Add the newest atom's overlaps to the |g|^2. Each term errs by under two units."""
    cdef Py_ssize_t i, atom = s.atoms[s.size - 1], stride = coarse_stride(D.n_atoms)
    if s.size == 1:
        screen.greatest_square = 0
        for i in range(stride):
            screen.room[i] = RANGE
    if screen.greatest_square <= RANGE:
        screen.room[atom] += FULL_SCALE - 1  # its own overlap does not count: it is no candidate
        screen.greatest_square = RANGE + subtract_squares(D.coarse + atom * stride, D.n_atoms,
                                                          screen.room)


cdef inline real least_move(Screen[real]* screen, Support[real]* s, real top) noexcept nogil:
    """The size under which moves are left out, so that |g| |w| is about a tenth of the top."""
    if s.size == 1 or screen.greatest_square > RANGE or screen.n_terms > top / 16:
        return 0
    return top * min(0.5, 0.2 * sqrtf(<float>32768 / ((screen.greatest_square + 1) * s.size)))


cdef inline int take_in(
    Screen[real]* screen, Dictionary[real]* D, Support[real]* s, real least, short* peaks,
    real* rest,  # out: |w|^2
) noexcept nogil:
    """Add the moves above that size to the sums. Returns their top, or -1 if out of range."""
    cdef const short* rows[MOST_TERMS]
    cdef Fixed weights[MOST_TERMS]
    cdef int places[MOST_TERMS + 16]
    cdef Py_ssize_t i, j = 0, n = 0, stride = coarse_stride(D.n_atoms)
    cdef Vec[real] size, energy = broadcast(<real>0), bar = broadcast(least)
    cdef const short* start = screen.sums if screen.n_terms else screen.base
    cdef real move
    if least == 0:
        for j in range(s.size):
            rows[j], weights[j] = D.coarse + s.atoms[j] * stride, fixed_of(nearest(screen.moves[j]))
        screen.n_terms = rest[0] = 0
        return coarse_pass(screen.base, rows, weights, s.size, D.n_atoms, s.size, screen.sums,
                           peaks)
    if screen.n_terms == 0:
        memset(screen.taken, 0, screen.list_size * sizeof(real))
    while j < s.size:
        size = magnitude(load(screen.moves + j) - load(screen.taken + j))
        energy = energy + keep(size <= bar, size * size)
        n += compress(size > bar, j, &places[n])
        j += lanes(s.coefs)
    for i in range(n):
        j = places[i]
        move = screen.moves[j] - screen.taken[j]
        if not abs(move) < RANGE:
            return -1
        screen.taken[j] += nearest(move)
        rows[i], weights[i] = D.coarse + s.atoms[j] * stride, fixed_of(nearest(move))
    screen.n_terms += n
    rest[0] = lane_sum(energy)
    return coarse_pass(start, rows, weights, n, D.n_atoms, s.size, screen.sums, peaks)


cdef inline Py_ssize_t keep_level_with_top(
    Screen[real]* screen, Dictionary[real]* D, Support[real]* s, int* atoms, Py_ssize_t count,
    int known, real known_size,
) noexcept nogil:
    """Complete the atoms' sums, but for one that is known; keep those level with the top."""
    cdef real sizes[MOST_CANDIDATES]
    cdef Py_ssize_t i, n = 0
    cdef real top = 0
    for i in range(count):
        sizes[i] = known_size if atoms[i] == known else completed(screen, D, s, atoms[i])
        top = max(top, sizes[i])
    top -= 2 * completed_error(screen, s)
    for i in range(count):
        atoms[n] = atoms[i]
        n += sizes[i] >= top
    return n


cdef inline Py_ssize_t shortlist(
    Screen[real]* screen, Dictionary[real]* D, Support[real]* s, real least, real ceiling,
    Scratch[real]* scratch, int* atoms,
) noexcept nogil:
    """List the atoms that may be the best, leaving out moves up to `least`; 0 if that fails."""
    cdef Py_ssize_t i, n = 0
    cdef short* peaks = <short*>scratch.peaks
    cdef int* groups = <int*>scratch.scores
    cdef real gap, rest = 0
    cdef int first = -1
    cdef real top = take_in(screen, D, s, least, peaks, &rest)
    cdef real rounding = 3 * s.size + screen.n_terms * (0.5 if rest else 1) + 4  # of two sums
    if not (top > 0 and ceiling * screen.unit + sqrtf(rest) + rounding < FULL_SCALE):
        return 0
    if rest:
        list_above(screen.sums, peaks, D.n_atoms, <short>top - 1, groups, atoms)
        first = atoms[0]
        top = completed(screen, D, s, first)
    rest /= 32768
    cdef real level = top - rounding - sqrtf(rest * (screen.greatest_square + 2 * s.size))
    if not 1 <= level < FULL_SCALE:
        return 0
    cdef Py_ssize_t count = list_above(screen.sums, peaks, D.n_atoms, <short>level, groups, atoms)
    if count > MOST_CANDIDATES:
        return 0
    if count > 1 and rest:  # each atom's own |g| is a closer bound than the greatest
        for i in range(count):
            gap = max(top - rounding - abs(<int>screen.sums[atoms[i]]), 0)
            atoms[n] = atoms[i]
            n += gap * gap <= rest * (RANGE - screen.room[atoms[i]] + 2 * s.size)
        count = n
    if count < 2 or count == 2 and not is_long(screen, D):
        return count
    return keep_level_with_top(screen, D, s, atoms, count, first, top)


cdef inline Py_ssize_t most_correlated(
    Screen[real]* screen, Dictionary[real]* D, Support[real]* s, const real* initial,
    real last, real advance, Scratch[real]* scratch,
) noexcept nogil:
    """The atom most correlated with the residual, given the newest's correlation and advance."""
    cdef int atoms[MOST_CANDIDATES + 1]
    cdef Py_ssize_t j, count = 0, best = -1
    cdef Py_ssize_t most = min(16, 2 + D.n_atoms // 64)  # more take longer than a new base
    # No correlation was above the chosen atom's, and none has changed by more than the advance.
    cdef real least, size, top = -1, ceiling = abs(last) + abs(advance)
    if s.size > MOST_TERMS:
        return rebase(screen, D, s, initial, scratch)
    if measure_moves(screen, s, ceiling):
        least = least_move(screen, s, <real>(abs(last) * screen.unit)) if is_long(screen, D) else 0
        while True:
            count = shortlist(screen, D, s, least, ceiling, scratch, atoms)
            if 0 < count <= most or least == 0:
                break
            least = 0
    if is_long(screen, D):
        note_newest(screen, D, s)
    if not 0 < count <= most:
        return rebase(screen, D, s, initial, scratch)
    if count == 1:
        return atoms[0]
    for j in range(count):
        overlaps[real](D, s, atoms[j])
        size = abs(initial[atoms[j]] - explained[real](s))
        if size > top:
            best, top = atoms[j], size
    return best
