# Finding OMP's next atom in 16-bit arithmetic, which reads a half or a quarter of the memory.
#
# From exact correlations c' at coefficients z', later ones are c = c' - G (z - z'). That sum is
# taken in fixed point, where each term errs by at most 1.5 units. Only the atoms that come within
# twice the total error of the top can be the best, and they are compared in full precision, so the
# choice is exact. If the range overflows or the units grow too coarse, c' is computed afresh.

from libc.string cimport memcpy, memset

from adl._core.dictionary cimport Dictionary, overlaps, subtract_overlaps
from adl._core.peaks cimport highest, lowest_bit, mark_peaks, row_stride, zigzag
from adl._core.support cimport Support, explained, list_size
from adl._core.vector cimport (
    Fixed, bits_above, fixed_lanes, fixed_load, fixed_magnitude, fixed_max, fixed_maximum,
    fixed_of, fixed_store, largest, prefetch, real,
)

cdef enum:
    FULL_SCALE = 32767  # a Gram entry of one; a product divides by 32768
    GROUP = 64  # atoms under one peak; a pass keeps two groups in registers
    MOST_TERMS = 160  # beyond this the error leaves too many candidates
    MOST_CANDIDATES = 16

cdef cppclass Screen[T]:  # of one signal
    short* base  # c'
    T* base_coefs  # z'
    T unit  # fixed-point units in a correlation of one; 0 if there is no base

cdef cppclass Scratch[T]:
    T* scores
    T* peaks
    T* signal
    T* zeros


cdef inline Py_ssize_t coarse_stride(Py_ssize_t n_atoms) noexcept nogil:
    return (n_atoms + 127) // 128 * 128 + 32


cdef inline void to_fixed(const real* x, real unit, Py_ssize_t n, short* out) noexcept nogil:
    """Round x * unit, which must fit."""
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = <int>(x[i] * unit + <real>32768.5) - 32768


cdef inline void coarsen_gram(const real* gram, Py_ssize_t n_atoms, short* coarse) noexcept nogil:
    """Write the 16-bit copy of unit atoms' Gram matrix: n_atoms x coarse_stride(n_atoms)."""
    cdef Py_ssize_t i, stride = coarse_stride(n_atoms)
    for i in range(n_atoms):
        to_fixed(gram + i * row_stride(n_atoms), <real>FULL_SCALE, n_atoms, coarse + i * stride)
        memset(coarse + i * stride + n_atoms, 0, (stride - n_atoms) * sizeof(short))


cdef inline Py_ssize_t screen_work_size(Py_ssize_t n_atoms, Py_ssize_t limit) noexcept nogil:
    return coarse_stride(n_atoms) // 2 + list_size(limit)


cdef inline real* place_screen(
    Screen[real]* screen, Py_ssize_t n_atoms, Py_ssize_t limit, real* work
) noexcept nogil:
    screen.base_coefs = work
    screen.base = <short*>(work + list_size(limit))
    memset(screen.base, 0, coarse_stride(n_atoms) * sizeof(short))
    return work + screen_work_size(n_atoms, limit)


cdef inline Py_ssize_t rebase(
    Screen[real]* screen, Dictionary[real]* D, Support[real]* s, const real* initial,
    Scratch[real]* scratch,
) noexcept nogil:
    """The best atom, from correlations in full precision, which become the new base."""
    cdef const real* exact = initial
    if s.size:
        subtract_overlaps(D, s, <const real*>s.coefs, initial, scratch.scores, scratch.peaks,
                          scratch.signal)
        exact = scratch.scores
    else:
        mark_peaks(initial, D.n_atoms, True, scratch.peaks)
    cdef Py_ssize_t best = highest(exact, D.n_atoms, True, scratch.peaks)
    screen.unit = 0
    if D.coarse and best >= 0 and abs(exact[best]) > 65536 / largest(exact):
        screen.unit = 14000 / abs(exact[best])
        to_fixed(exact, <real>screen.unit, D.n_atoms, screen.base)
        memcpy(screen.base_coefs, s.coefs, s.size * sizeof(real))
    return best


cdef inline short coarse_pass(
    const short* base, const short** rows, const Fixed* weights, Py_ssize_t n_rows,
    Py_ssize_t n_atoms, short* sizes, short* peaks,
) noexcept nogil:
    """sizes = |base - weights @ rows|, with each group's lane-wise peaks. Returns the top."""
    cdef Py_ssize_t i, block, at, j, v, width = fixed_lanes(), vectors = GROUP // fixed_lanes()
    cdef Py_ssize_t n_blocks = (n_atoms + 2 * GROUP - 1) // (2 * GROUP)
    cdef Fixed total[16]
    cdef Fixed peak, top = fixed_of(0)
    for i in range(n_blocks):
        block = zigzag(i, n_blocks, n_rows)
        at = block * 2 * GROUP
        for v in range(2 * vectors):
            total[v] = fixed_load(base + at + v * width)
        for j in range(n_rows):
            for v in range(2 * vectors):
                total[v] = total[v] - weights[j] * fixed_load(rows[j] + at + v * width)
        for j in range(2):
            peak = fixed_of(0)
            for v in range(j * vectors, (j + 1) * vectors):
                fixed_store(sizes + at + v * width, fixed_magnitude(total[v]))
                peak = fixed_maximum(peak, fixed_magnitude(total[v]))
            fixed_store(peaks + (2 * block + j) * width, peak)
            top = fixed_maximum(top, peak)
    return fixed_max(top)


cdef inline Py_ssize_t list_above(
    const short* sizes, const short* peaks, Py_ssize_t n_atoms, short level, int* groups,
    int* atoms,
) noexcept nogil:
    """List the atoms whose size is above the level, giving up once there are too many."""
    cdef Py_ssize_t i, v, n_groups = 0, count = 0, width = fixed_lanes()
    cdef unsigned long long found
    cdef Fixed bar = fixed_of(level)
    for i in range((n_atoms + GROUP - 1) // GROUP):
        groups[n_groups] = i * GROUP
        n_groups += bits_above(fixed_load(peaks + i * width), bar) != 0
    for i in range(n_groups):
        found = 0
        for v in range(GROUP // width):
            found |= (<unsigned long long>bits_above(fixed_load(sizes + groups[i] + v * width), bar)
                      << v * width)
        while found and count <= MOST_CANDIDATES:
            atoms[count] = groups[i] + lowest_bit(found)
            count += 1
            found &= found - 1
    return count


cdef inline void expect(Dictionary[real]* D, Support[real]* s, Py_ssize_t atom) noexcept nogil:
    """Start to fetch what adding an atom will read."""
    cdef Py_ssize_t j
    for j in range(s.size):
        prefetch(D.gram + atom * D.stride + s.atoms[j], 1)
    prefetch(D.gram + atom * D.stride + atom, 1)
    prefetch(D.coarse + atom * coarse_stride(D.n_atoms), 2 * D.n_atoms)


cdef inline Py_ssize_t screened_atom(
    Screen[real]* screen, Dictionary[real]* D, Support[real]* s, const real* initial,
    real ceiling, Scratch[real]* scratch,
) noexcept nogil:
    """The atom most correlated with the residual, given that no correlation exceeds `ceiling`."""
    cdef const short* rows[MOST_TERMS]
    cdef Fixed weights[MOST_TERMS]
    cdef int candidates[MOST_CANDIDATES + 1]
    cdef Py_ssize_t j, count, best = -1, stride = coarse_stride(D.n_atoms)
    cdef real size, weight, unit = screen.unit, reach = ceiling * unit
    if s.size > MOST_TERMS or unit == 0:
        return rebase(screen, D, s, initial, scratch)
    screen.base_coefs[s.size - 1] = 0
    for j in range(s.size):
        weight = (s.coefs[j] - screen.base_coefs[j]) * unit
        if not (abs(weight) < 32000 and reach < 32000):
            return rebase(screen, D, s, initial, scratch)
        rows[j] = D.coarse + s.atoms[j] * stride
        weights[j] = fixed_of(<int>(weight * <real>(32768.0 / FULL_SCALE) + <real>32768.5) - 32768)
    cdef short* sizes = <short*>scratch.scores
    cdef short* peaks = <short*>scratch.peaks
    cdef int level = coarse_pass(screen.base, rows, weights, s.size, D.n_atoms, sizes, peaks)
    level -= 3 * s.size + 3
    count = list_above(sizes, peaks, D.n_atoms, level, <int*>(peaks + stride // 2), candidates)
    if level <= 0 or count > min(<Py_ssize_t>MOST_CANDIDATES, 2 + D.n_atoms // 64):
        return rebase(screen, D, s, initial, scratch)
    if count == 1:
        return candidates[0]
    reach = -1
    for j in range(count):
        overlaps[real](D, s, candidates[j])
        size = abs(initial[candidates[j]] - explained[real](s))
        if size > reach:
            best, reach = candidates[j], size
    return best
