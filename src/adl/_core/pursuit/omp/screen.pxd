# A signal's correlations in 16-bit fixed point, from which its next atom is shortlisted.
#
# From exact correlations c' at coefficients z', later ones are c = c' - G (z - z'). Only the atoms
# that come within that sum's error of the top can be the best, and they are compared in full
# precision, so the choice is exact. If the range overflows or the units grow too coarse, c' is
# computed afresh.

from libc.string cimport memcpy, memset

from adl._core.pursuit.dictionary cimport Atoms, Scratch, overlaps, subtract_overlaps
from adl._core.pursuit.omp.coarse cimport (
    FULL_SCALE, MOST_CANDIDATES, MOST_TERMS, coarse_pass, coarse_stride, list_above, nearest,
    to_fixed,
)
from adl._core.pursuit.support cimport Support, explained
from adl._core.simd.arena cimport Arena, carve
from adl._core.simd.peaks cimport highest, mark_peaks
from adl._core.simd.vector cimport (
    Fixed, Vec, broadcast, fixed_of, lane_max, lanes, largest, load, magnitude, maximum, prefetch,
    real, store,
)

cdef enum:
    RANGE = 32000  # of a sum or a weight, with a margin
    BASE_TOP = 14000  # the largest of a new base, which leaves the sums room to double

cdef cppclass Screen[T]:  # of one signal
    const T* initial  # the signal's own correlations
    T unit  # fixed-point units in a correlation of one; 0 if there is no base
    short* base  # c'
    T* base_coefs  # z'
    T* moves  # z - z', as weights
    Py_ssize_t n_coefs  # room in those two
    short* sums  # c
    float* distances  # for gain_screen.pxd: lower bounds on the squared distances from the span,
    float error_energy  # and the squared error of the overlaps that went into them


cdef inline void lay_out_screen(
    Screen[real]* screen, Py_ssize_t n_atoms, Py_ssize_t limit, Arena* arena
) noexcept nogil:
    screen.n_coefs = limit + lanes(screen.moves)
    carve[real](arena, &screen.base_coefs, screen.n_coefs)
    carve[real](arena, &screen.moves, screen.n_coefs)
    carve[short](arena, &screen.base, coarse_stride(n_atoms))
    carve[short](arena, &screen.sums, coarse_stride(n_atoms))
    carve[float](arena, &screen.distances, coarse_stride(n_atoms))
    if screen.base:
        memset(screen.base + n_atoms, 0, (coarse_stride(n_atoms) - n_atoms) * sizeof(short))


cdef inline Py_ssize_t rebase(
    Screen[real]* screen, Atoms[real]* D, Support[real]* s, Scratch[real]* scratch
) noexcept nogil:
    """The most correlated atom, from correlations in full precision, which become the base."""
    cdef const real* exact = screen.initial
    if s.size:
        subtract_overlaps[real](D, s, s.coefs, screen.initial, scratch.scores, scratch)
        exact = scratch.scores
    else:
        mark_peaks(exact, D.n_atoms, True, scratch.peaks)
    cdef Py_ssize_t best = highest(exact, D.n_atoms, True, scratch.peaks)
    screen.unit = 0
    if D.coarse and best >= 0 and abs(exact[best]) > 65536 / largest(exact):
        screen.unit = BASE_TOP / abs(exact[best])
        to_fixed(exact, <real>screen.unit, D.n_atoms, screen.base)
        memcpy(screen.base_coefs, s.coefs, s.size * sizeof(real))
        memset(screen.base_coefs + s.size, 0, (screen.n_coefs - s.size) * sizeof(real))
    return best


cdef inline bint measure_moves(Screen[real]* screen, Support[real]* s, real ceiling) noexcept nogil:
    """Set the moves. False if they, or correlations up to `ceiling`, are out of range."""
    cdef Py_ssize_t j = 0
    cdef Vec[real] move, greatest = broadcast(<real>0)
    cdef Vec[real] unit = broadcast(<real>(screen.unit * <real>(32768.0 / FULL_SCALE)))
    if s.size > MOST_TERMS or not 0 < ceiling * screen.unit < RANGE:
        return False
    while j < s.size:
        move = (load(s.coefs + j) - load(screen.base_coefs + j)) * unit
        store(screen.moves + j, move)
        greatest = maximum(greatest, magnitude(move))
        j += lanes(s.coefs)
    return lane_max(greatest) < RANGE


cdef inline real completed(
    Screen[real]* screen, Atoms[real]* D, Support[real]* s, Py_ssize_t atom
) noexcept nogil:
    """The size of one atom's sum, with every move in it and no product rounded."""
    cdef Py_ssize_t j = 0, stride = coarse_stride(D.n_atoms)
    cdef const short* column = D.coarse + atom
    cdef real even = 0, odd = 0
    while j + 1 < s.size:
        even += screen.moves[j] * column[s.atoms[j] * stride]
        odd += screen.moves[j + 1] * column[s.atoms[j + 1] * stride]
        j += 2
    if j < s.size:
        even += screen.moves[j] * column[s.atoms[j] * stride]
    return abs(screen.base[atom] - (even + odd) * <real>(1 / 32768.0))


cdef inline real completed_error(Screen[real]* screen, Support[real]* s) noexcept nogil:
    """Half a unit of each Gram entry and of the base, and a margin for floating point."""
    cdef Py_ssize_t j
    cdef real total = 0
    for j in range(s.size):
        total += abs(screen.moves[j])
    return total / 65536 + 1 + s.size / <real>32


cdef inline Py_ssize_t shortlist(
    Screen[real]* screen, Atoms[real]* D, Support[real]* s, Scratch[real]* scratch,
    int* atoms,  # out: up to MOST_CANDIDATES + 1
) noexcept nogil:
    """List the atoms that may be the most correlated; 0 if that fails."""
    cdef const short* rows[MOST_TERMS]
    cdef Fixed weights[MOST_TERMS]
    cdef real sizes[MOST_CANDIDATES]
    cdef short* peaks = <short*>scratch.peaks
    cdef Py_ssize_t i, n = 0, stride = coarse_stride(D.n_atoms)
    for i in range(s.size):
        rows[i], weights[i] = D.coarse + s.atoms[i] * stride, fixed_of(nearest(screen.moves[i]))
    cdef real level = coarse_pass(screen.base, rows, weights, s.size, D.n_atoms, screen.sums, peaks)
    level -= 3 * s.size + 4  # the rounding of two sums
    if level < 1:
        return 0
    cdef Py_ssize_t count = list_above(screen.sums, peaks, D.n_atoms, <short>level,
                                       <int*>scratch.scores, atoms)
    if not 2 < count <= MOST_CANDIDATES:
        return count
    level = 0
    for i in range(count):
        sizes[i] = completed(screen, D, s, atoms[i])
        level = max(level, sizes[i])
    level -= 2 * completed_error(screen, s)
    for i in range(count):
        atoms[n] = atoms[i]
        n += sizes[i] >= level
    return n


cdef inline Py_ssize_t most_correlated(
    Screen[real]* screen, Atoms[real]* D, Support[real]* s, real ceiling, Scratch[real]* scratch
) noexcept nogil:
    """The atom most correlated with the residual, given that none is above `ceiling`."""
    cdef int atoms[MOST_CANDIDATES + 1]
    cdef Py_ssize_t j, count = 0, best = -1
    cdef real size, top = -1
    if measure_moves(screen, s, ceiling):
        count = shortlist(screen, D, s, scratch, atoms)
    if not 0 < count <= min(16, 2 + D.n_atoms // 64):  # more take longer than a new base
        return rebase(screen, D, s, scratch)
    if count == 1:
        return atoms[0]
    for j in range(count):
        overlaps[real](D, s, atoms[j])
        size = abs(screen.initial[atoms[j]] - explained[real](s))
        if size > top:
            best, top = atoms[j], size
    return best


cdef inline void expect(Atoms[real]* D, Support[real]* s, Py_ssize_t atom) noexcept nogil:
    """Start to fetch what adding an atom will read."""
    cdef Py_ssize_t j
    for j in range(s.size):
        prefetch(D.gram + atom * D.stride + s.atoms[j], 1)
    prefetch(D.gram + atom * D.stride + atom, 1)
    prefetch(D.coarse + atom * coarse_stride(D.n_atoms), 2 * D.n_atoms)
