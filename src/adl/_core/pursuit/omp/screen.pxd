# A signal's correlations in 16-bit fixed point, from which its next atom is shortlisted.
#
# From exact correlations c' at coefficients z', later ones are c = c' - G (z - z'). Only the atoms
# that come within that sum's error of the top can be the best, and they are compared in full
# precision, so the choice is exact. If the range overflows or the units grow too coarse, c' is
# computed afresh.

from libc.string cimport memcpy, memset

from adl._core.pursuit.dictionary cimport Dictionary, subtract_overlaps
from adl._core.pursuit.omp.coarse cimport FULL_SCALE, coarse_stride, to_fixed
from adl._core.pursuit.support cimport Support, list_size
from adl._core.simd.peaks cimport highest, mark_peaks
from adl._core.simd.vector cimport (
    Vec, broadcast, lane_max, lanes, largest, load, magnitude, maximum, prefetch, real, store,
)

cdef enum:
    RANGE = 32000  # of a sum or a weight, with a margin

cdef cppclass Screen[T]:  # of one signal
    T unit  # fixed-point units in a correlation of one; 0 if there is no base
    short* base  # c'
    T* base_coefs  # z'
    T* moves  # z - z', as weights
    Py_ssize_t list_size
    # For correlation_screen.pxd:
    short* sums
    T* taken  # the part of each move that is in the sums
    Py_ssize_t n_terms  # products in each sum; 0 if the sums are still to be started
    short* room  # RANGE - |g|^2
    int greatest_square  # of the |g|^2
    # For gain_screen.pxd:
    float* distances  # lower bounds
    float error_energy  # of the overlaps that went into them

cdef cppclass Scratch[T]:
    T* scores
    T* peaks
    T* signal
    T* zeros


cdef inline Py_ssize_t screen_work_size(Py_ssize_t n_atoms, Py_ssize_t limit) noexcept nogil:
    return 3 * coarse_stride(n_atoms) // 2 + 3 * list_size(limit)


cdef inline real* place_screen(
    Screen[real]* screen, Py_ssize_t n_atoms, Py_ssize_t limit, real* work
) noexcept nogil:
    screen.list_size = list_size(limit)
    screen.base_coefs = work
    screen.moves = work + screen.list_size
    screen.taken = work + 2 * screen.list_size
    screen.base = <short*>(work + 3 * screen.list_size)
    screen.sums = screen.base + coarse_stride(n_atoms)
    screen.room = screen.sums + coarse_stride(n_atoms)
    screen.distances = <float*>screen.sums
    memset(screen.base, 0, coarse_stride(n_atoms) * sizeof(short))
    return work + screen_work_size(n_atoms, limit)


cdef inline Py_ssize_t rebase(
    Screen[real]* screen, Dictionary[real]* D, Support[real]* s, const real* initial,
    Scratch[real]* scratch,
) noexcept nogil:
    """The most correlated atom, from correlations in full precision, which become the base."""
    cdef const real* exact = initial
    if s.size:
        subtract_overlaps(D, s, <const real*>s.coefs, initial, scratch.scores, scratch.peaks,
                          scratch.signal)
        exact = scratch.scores
    else:
        mark_peaks(initial, D.n_atoms, True, scratch.peaks)
    cdef Py_ssize_t best = highest(exact, D.n_atoms, True, scratch.peaks)
    screen.unit = screen.n_terms = 0
    if D.coarse and best >= 0 and abs(exact[best]) > 65536 / largest(exact):
        screen.unit = 14000 / abs(exact[best])
        to_fixed(exact, <real>screen.unit, D.n_atoms, screen.base)
        memcpy(screen.base_coefs, s.coefs, s.size * sizeof(real))
        memset(screen.base_coefs + s.size, 0, (screen.list_size - s.size) * sizeof(real))
    return best


cdef inline bint measure_moves(Screen[real]* screen, Support[real]* s, real ceiling) noexcept nogil:
    """Set the moves. False if they, or correlations up to `ceiling`, are out of range."""
    cdef Py_ssize_t j = 0
    cdef Vec[real] move, greatest = broadcast(<real>0)
    cdef Vec[real] unit = broadcast(<real>(screen.unit * <real>(32768.0 / FULL_SCALE)))
    if not 0 < ceiling * screen.unit < RANGE:
        return False
    while j < s.size:
        move = (load(s.coefs + j) - load(screen.base_coefs + j)) * unit
        store(screen.moves + j, move)
        greatest = maximum(greatest, magnitude(move))
        j += lanes(s.coefs)
    return lane_max(greatest) < RANGE


cdef inline real completed(
    Screen[real]* screen, Dictionary[real]* D, Support[real]* s, Py_ssize_t atom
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


cdef inline void expect(Dictionary[real]* D, Support[real]* s, Py_ssize_t atom) noexcept nogil:
    """Start to fetch what adding an atom will read."""
    cdef Py_ssize_t j
    for j in range(s.size):
        prefetch(D.gram + atom * D.stride + s.atoms[j], 1)
    prefetch(D.gram + atom * D.stride + atom, 1)
    prefetch(D.coarse + atom * coarse_stride(D.n_atoms), 2 * D.n_atoms)
