# Orthogonal least squares' next atom, from the 16-bit Gram matrix: see screen.pxd and gains.pxd.
#
# One pass gives each atom's correlation c and its overlap with the newest direction, whose square
# is taken off its distance n. Errors are all counted towards a higher gain c^2 / n.

from libc.float cimport FLT_EPSILON
from libc.math cimport INFINITY, sqrtf

from adl._core.pursuit.dictionary cimport Atoms, Scratch, overlaps
from adl._core.pursuit.gains cimport gain_of
from adl._core.pursuit.omp.coarse cimport (
    MOST_CANDIDATES, MOST_TERMS, SPAN, coarse_stride, nearest, span_count, subtract_rows,
)
from adl._core.pursuit.omp.screen cimport (
    RANGE, Screen, completed, completed_error, measure_moves, rebase,
)
from adl._core.pursuit.support cimport Support, explained, solve
from adl._core.simd.peaks cimport highest, list_reaching, mark_peaks
from adl._core.simd.vector cimport Fixed, fixed_lanes, fixed_load, fixed_of, fixed_store, real

cdef enum:
    UNDECIDED = -2


cdef inline void bound_gains(
    Screen[real]* screen, Atoms[real]* D, Support[real]* s,
    const real* direction,  # NULL if the distances have it already
    float rounding,  # of a correlation
    float* gains,
) noexcept nogil:
    cdef const short* rows[MOST_TERMS]
    cdef Fixed moves[MOST_TERMS]
    cdef Fixed weights[MOST_TERMS]
    cdef Fixed total[16]
    cdef short sums[SPAN]
    cdef short products[SPAN]
    cdef Py_ssize_t i, j, at, width = fixed_lanes(), n_weights = s.size if direction else 0
    cdef float* distances = screen.distances
    cdef float size, overlap, bulk = 0, greatest = 1
    for j in range(n_weights):
        bulk += abs(direction[j])
        greatest = max(greatest, <float>abs(direction[j]))
    cdef float unit = RANGE / greatest, step = <float>(32768.0 / 32767) / unit
    cdef float error = (n_weights * <float>1.02 + bulk * unit / 65536) * step
    for j in range(s.size):
        rows[j] = D.coarse + s.atoms[j] * coarse_stride(D.n_atoms)
        moves[j] = fixed_of(nearest(screen.moves[j]))
    for j in range(n_weights):
        weights[j] = fixed_of(nearest(<real>(direction[j] * unit)))
    screen.error_energy += error * error
    for i in range(span_count(D.n_atoms)):
        at = i * SPAN
        for j in range(SPAN // width):
            total[j] = fixed_load(screen.base + at + j * width)
        subtract_rows(rows, moves, s.size, at, total)
        for j in range(SPAN // width):
            fixed_store(&sums[j * width], total[j])
            total[j] = fixed_of(0)
        subtract_rows(rows, weights, n_weights, at, total)
        for j in range(SPAN // width):
            fixed_store(&products[j * width], total[j])
        for j in range(SPAN):
            overlap = abs(<float>products[j]) * step + error
            size = abs(<float>sums[j]) + rounding
            distances[at + j] -= overlap * overlap
            gains[at + j] = size * size / max(distances[at + j], <float>1e-12)


cdef inline float least_gain(Screen[real]* screen, Py_ssize_t atom, float size) noexcept nogil:
    """A lower bound, given one on the correlation's size."""
    cdef float distance = screen.distances[atom]
    if not (size > 0 and distance > 2048 * FLT_EPSILON):
        return 0
    distance += 4 * sqrtf((1 - distance) * screen.error_energy) + 2048 * FLT_EPSILON
    return size * size / distance


cdef inline Py_ssize_t shortlist(
    Screen[real]* screen, Atoms[real]* D, Support[real]* s, const real* direction,
    Scratch[real]* scratch, int* atoms,
) noexcept nogil:
    """List the atoms that may gain most; 0 if that fails."""
    cdef float sizes[MOST_CANDIDATES]
    cdef float* gains = <float*>scratch.scores
    cdef float* peaks = <float*>scratch.peaks
    cdef float error = completed_error(screen, s), rounding = s.size + error
    cdef Py_ssize_t i, n = 0
    bound_gains(screen, D, s, direction, rounding, gains)
    mark_peaks[float](gains, D.n_atoms, False, peaks)
    cdef Py_ssize_t best = highest[float](gains, D.n_atoms, False, peaks)
    if best < 0 or not screen.distances[best] > 0:
        return 0
    cdef float level = least_gain(screen, best,
                                  sqrtf(gains[best] * screen.distances[best]) - 2 * rounding)
    if not level > 0:
        return 0
    cdef Py_ssize_t count = list_reaching[float](gains, D.n_atoms, level, peaks,
                                                 MOST_CANDIDATES, atoms)
    if count > MOST_CANDIDATES or count < 2:
        return count == 1
    for i in range(count):
        sizes[i] = completed(screen, D, s, atoms[i])
        level = max(level, least_gain(screen, atoms[i], sizes[i] - error))
    for i in range(count):
        atoms[n] = atoms[i]
        n += (sizes[i] + error) ** 2 >= level * screen.distances[atoms[i]]
    return n


cdef inline Py_ssize_t most_gaining(
    Screen[real]* screen, Atoms[real]* D, Support[real]* s, const real* direction, real advance,
    double norm, Scratch[real]* scratch,
) noexcept nogil:
    """The atom that would lower the residual most, -1 if none would, or UNDECIDED."""
    cdef int atoms[MOST_CANDIDATES + 1]
    cdef Py_ssize_t j, count = 0, best = -1, most = 2 + D.n_atoms // 256
    cdef real distance, gain, top = 0
    if s.size > MOST_TERMS:
        return UNDECIDED
    if s.size == 1:
        screen.error_energy = 0
        for j in range(coarse_stride(D.n_atoms)):
            screen.distances[j] = 1 - 256 * FLT_EPSILON if j < D.n_atoms else INFINITY
    screen.distances[s.atoms[s.size - 1]] = INFINITY
    # No correlation was above the advance, and none has changed by more.
    if measure_moves(screen, s, <real>(2 * abs(advance))):
        count = shortlist(screen, D, s, direction, scratch, atoms)
        direction = NULL
    if not 0 < count <= most:
        rebase(screen, D, s, scratch)
        if not (screen.unit and measure_moves(screen, s, <real>(1 / screen.unit))):
            return UNDECIDED
        count = shortlist(screen, D, s, direction, scratch, atoms)
    if not 0 < count <= most:
        return UNDECIDED
    if count == 1:
        return atoms[0]
    for j in range(count):
        distance = overlaps[real](D, s, atoms[j])
        distance -= solve[real](s)
        gain = gain_of(<real>((screen.initial[atoms[j]] - explained[real](s)) / norm), distance)
        if gain > top:
            best, top = atoms[j], gain
    return best
