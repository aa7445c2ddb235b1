# OMP without a Gram matrix: for masked signals, each of which has a Gram matrix of its own, for
# huge dictionaries, for few signals, and for atoms too nearly dependent for batch_omp.pxd.
# A block of signals advances in step, so that one GEMM correlates them all with the atoms.
# The chosen atoms are kept as L Q, with orthonormal rows Q, so errors grow with the condition
# number and not with its square. Here a support's factor is L. Atoms have length one or zero.

from libc.float cimport FLT_EPSILON
from libc.math cimport cbrt, hypot, sqrt
from libc.string cimport memcpy, memmove, memset

from adl._core.pursuit.dictionary cimport (
    STOPPED, Checkpoint, Dictionary, aligned, describe, length, measure, must_stop, observe,
)
from adl._core.pursuit.gains cimport best_gain
from adl._core.pursuit.support cimport (
    Support, factor_row, holds, list_size, place_support, support_work_size, write_code,
)
from adl._core.simd.blas cimport axpy, correlate, dot
from adl._core.simd.peaks cimport (
    block_count, block_size, highest, lowest_bit, mark_peaks, reaching, row_stride,
)
from adl._core.simd.thin_products cimport chosen_products, combine_rows, most_thin
from adl._core.simd.vector cimport bits, broadcast, epsilon, lanes, largest, load, real

cdef enum:
    MOST_ROWS = 128
    BLOCK_ENTRIES = 4194304
    WELL_CONDITIONED = 16  # below this, one projection is accurate

cdef cppclass Pursuit[T]:
    Support[T] support
    const unsigned char* observed  # NULL if all entries are
    const int* inherited  # the atoms to start with
    Py_ssize_t n_inherited
    T* residual
    T* basis  # Q
    T* direction  # its newest row
    T advance  # along that
    T* correlations
    T* distances  # squared; classic selection keeps the atoms' inverse lengths here
    double norm, remaining  # of the signal, and of the residual
    double rounding  # what the code's precision adds to the residual
    double settled  # the residual's norm when it was last made orthogonal to the span
    double condition  # the longest row of the inverse of L

cdef cppclass Block[T]:
    Pursuit[T]* running[MOST_ROWS]
    Py_ssize_t n_running, limit
    double bound
    double precision  # of the atoms
    int* places  # 0, 1, 2, ...
    T* signal
    T* probes  # one row for each running signal, to multiply by the atoms
    T* products
    T* peaks


cdef inline Py_ssize_t signal_work_size(
    Py_ssize_t n_atoms, Py_ssize_t n_features, Py_ssize_t limit
) noexcept nogil:
    return (support_work_size(limit) + 3 * row_stride(n_atoms)
            + (2 + limit) * list_size(n_features))


cdef inline Py_ssize_t rows_in_step(
    Py_ssize_t n_rows, Py_ssize_t n_atoms, Py_ssize_t n_features, Py_ssize_t limit
) noexcept nogil:
    cdef Py_ssize_t size = signal_work_size(n_atoms, n_features, limit)
    cdef Py_ssize_t least = min(32, 1 + 32 * <Py_ssize_t>BLOCK_ENTRIES // size)  # mostly untouched
    return min(n_rows, <Py_ssize_t>MOST_ROWS, max(BLOCK_ENTRIES // size, least))


cdef inline Py_ssize_t residual_omp_work_size(
    Py_ssize_t n_rows, Py_ssize_t n_atoms, Py_ssize_t n_features, Py_ssize_t limit
) noexcept nogil:
    cdef Py_ssize_t shared = 16 + row_stride(n_atoms) + list_size(limit) + list_size(n_features)
    return shared + (rows_in_step(n_rows, n_atoms, n_features, limit)
                     * signal_work_size(n_atoms, n_features, limit))


cdef inline double project_off(
    Dictionary[real]* D, Block[real]* block, Pursuit[real]* p, real* vector, real* parts
) noexcept nogil:
    """Set parts = Q vector, and take them off the vector. Returns the length left."""
    cdef Py_ssize_t d = D.n_features, size = p.support.size
    chosen_products[real](p.basis, d, block.places, size, vector, parts)
    combine_rows(<const real*>p.basis, d, <const int*>block.places, <const real*>parts, size,
                 block.signal)
    axpy[real](-1, block.signal, vector, d)
    return length[real](vector, d)


cdef inline real substitute(Support[real]* s, const real* parts) noexcept nogil:
    """Set `solved` to the weights w of the atoms that sum to parts @ Q. Returns |(1, w)|."""
    cdef Py_ssize_t j
    cdef real* row
    cdef real total = 1
    memmove(s.solved, parts, s.size * sizeof(real))
    for j in range(s.size - 1, -1, -1):
        row = factor_row(s.factor, j)
        s.solved[j] /= row[j]
        axpy[real](-s.solved[j], row, s.solved, j)
        total += s.solved[j] * s.solved[j]
    return sqrt(total)


cdef inline bint is_short(Block[real]* block, Pursuit[real]* p) noexcept nogil:
    """Whether neither limit is reached, nor an exact fit."""
    return (p.support.size < block.limit and p.remaining > 2 * p.rounding
            and hypot(p.remaining, p.rounding) > block.bound)


cdef inline bint extend(
    Dictionary[real]* D, Block[real]* block, Pursuit[real]* p, Py_ssize_t atom
) noexcept nogil:
    """Add an atom, unless it offers only rounding error. Returns whether the pursuit goes on."""
    cdef Py_ssize_t j, d = D.n_features
    cdef Support[real]* s = &p.support
    if atom < 0 or holds(s, atom):
        return False
    cdef real* row = factor_row(s.factor, s.size)
    p.direction = p.basis + s.size * d
    observe(D.atoms + atom * d, p.observed, d, p.direction)
    cdef real distance = project_off(D, block, p, p.direction, row)
    cdef real spread = substitute(s, <const real*>row)
    p.condition = max(p.condition, spread / distance)
    if p.condition > WELL_CONDITIONED:
        distance = project_off(D, block, p, p.direction, s.given)
        axpy[real](1, s.given, row, s.size)
        spread = substitute(s, <const real*>row)
    if not distance > 64 * block.precision * spread:
        return False
    cdef real scale = 1 / distance
    for j in range(d):
        p.direction[j] *= scale
    p.advance = dot[real](p.direction, p.residual, d)
    # The atoms' rounding, times the step's coefficients, must not undo what it gains.
    if not abs(p.advance) > 2 * p.rounding + block.precision * p.remaining * spread * scale:
        return False
    axpy[real](-p.advance * scale, s.solved, s.coefs, s.size)
    s.atoms[s.size], s.coefs[s.size], row[s.size] = atom, p.advance * scale, distance
    s.size += 1
    axpy[real](-p.advance, p.direction, p.residual, d)
    p.remaining = length[real](p.residual, d)
    if p.remaining < cbrt(epsilon(row)) * p.settled:  # earlier rounding would now mislead
        p.remaining = p.settled = project_off(D, block, p, p.residual, s.given)
        substitute(s, <const real*>s.given)
        axpy[real](1, s.solved, s.coefs, s.size)
    p.rounding = epsilon(row) * (p.norm + length[real](s.coefs, s.size))
    return is_short(block, p)


cdef inline void step(
    Dictionary[real]* D, Block[real]* block, Pursuit[real]* p, Py_ssize_t atom
) noexcept nogil:
    """Extend a pursuit, and put it back among the running unless it has ended."""
    block.running[block.n_running] = p
    block.n_running += extend(D, block, p, atom)


cdef inline void clear_padding(
    real* products, Py_ssize_t n_rows, Py_ssize_t n_atoms
) noexcept nogil:
    cdef Py_ssize_t i, stride = row_stride(n_atoms)
    for i in range(n_rows):
        memset(products + i * stride + n_atoms, 0, (stride - n_atoms) * sizeof(real))


cdef inline void pursue_least_squares(
    Dictionary[real]* D, Block[real]* block, const real* squares
) noexcept nogil:
    """Each new direction's overlaps with the atoms update their correlations and distances."""
    cdef Py_ssize_t i, j, n = block.n_running, d = D.n_features
    cdef Pursuit[real]* p
    cdef real* products
    cdef double settled
    if squares:
        for i in range(n):
            for j in range(d):
                block.probes[i * d + j] = block.running[i].observed[j] != 0
        correlate[real](block.probes, n, d, squares, D.n_atoms, block.products, D.stride)
    clear_padding[real](block.products, n, D.n_atoms)
    for i in range(n):
        p = block.running[i]
        for j in range(D.stride):
            p.distances[j] = block.products[i * D.stride + j] if squares else 1
            p.correlations[j] = 0
        p.direction, p.advance = p.residual, -1  # which brings c from zero to its start
    while block.n_running and not must_stop(D, block.n_running, block.running[0].support.size):
        n, block.n_running = block.n_running, 0
        for i in range(n):
            memcpy(block.probes + i * d, block.running[i].direction, d * sizeof(real))
        correlate[real](block.probes, n, d, D.atoms, D.n_atoms, block.products, D.stride)
        for i in range(n):
            p, products = block.running[i], block.products + i * D.stride
            j = best_gain[real](products, p.advance, p.support.size > 0, D.n_atoms, p.norm,
                                p.correlations, p.distances, products, block.peaks)
            if p.support.size < p.n_inherited:
                j = p.inherited[p.support.size]
            p.distances[max(j, 0)], settled = largest(products), p.settled
            step[real](D, block, p, j)
            if p.settled != settled:  # the running correlations hold that rounding too
                correlate[real](p.residual, 1, d, D.atoms, D.n_atoms, p.correlations, D.stride)
                p.advance = 0


cdef inline Py_ssize_t most_correlated(
    Dictionary[real]* D, Pursuit[real]* p, measure* cosines, measure* peaks
) noexcept nogil:
    """The best atom, given cosines with the residual; -1 if there is none.

    If they are in lower precision, atoms within its error of the top are compared again.
    """
    cdef Py_ssize_t block, first, atom, d = D.n_features
    cdef unsigned long long found
    cdef real size, top = 0
    cdef real* seen = p.basis + p.support.size * d
    mark_peaks[measure](cosines, D.n_atoms, True, peaks)
    cdef Py_ssize_t best = highest[measure](cosines, D.n_atoms, True, peaks)
    if best < 0 or cosines[best] == 0:
        return -1
    if sizeof(measure) == sizeof(real):
        return best
    cdef measure level = max(abs(cosines[best]) - 2 * (d + 4) * FLT_EPSILON, 1e-30)
    for block in range(block_count(cosines, D.n_atoms)):
        if not bits(load(peaks + block * lanes(peaks)) >= broadcast(level)):
            continue
        first = block * block_size(cosines)
        found = reaching[measure](cosines + first, level, True)
        while found:
            atom = first + lowest_bit(found)
            found &= found - 1
            observe[real](D.atoms + atom * d, p.observed, d, seen)
            size = abs(dot[real](seen, p.residual, d)) / length[real](seen, d)
            if size > top:
                best, top = atom, size
    return best


cdef inline void pursue_classic(
    Dictionary[real]* D, Block[real]* block, const measure* atoms, const measure* squares
) noexcept nogil:
    """The residuals meet these atoms, which may be in lower precision, to shortlist them."""
    cdef Py_ssize_t i, j, n = block.n_running, d = D.n_features
    cdef Pursuit[real]* p
    cdef measure* probes = <measure*>block.probes
    cdef measure* products = <measure*>block.products
    cdef measure* row
    cdef measure* scales
    cdef measure least = 32 * block.precision  # of an atom's squared length, where observed
    cdef real scale
    clear_padding[measure](products, n, D.n_atoms)
    if squares:
        for i in range(n):
            for j in range(d):
                probes[i * d + j] = block.running[i].observed[j] != 0
        correlate[measure](probes, n, d, squares, D.n_atoms, products, D.stride)
        for i in range(n):
            row, scales = products + i * D.stride, <measure*>block.running[i].distances
            for j in range(D.n_atoms):
                scales[j] = 1 / sqrt(row[j]) if row[j] > least else 0
    while block.n_running and not must_stop(D, block.n_running, block.running[0].support.size):
        n, block.n_running = block.n_running, 0
        for i in range(n):
            p = block.running[i]
            scale = min(1 / p.remaining, largest(D.atoms))
            for j in range(d):
                probes[i * d + j] = p.residual[j] * scale
        correlate[measure](probes, n, d, atoms, D.n_atoms, products, D.stride)
        for i in range(n):
            p, row = block.running[i], products + i * D.stride
            scales = <measure*>p.distances
            for j in range(D.n_atoms if squares else 0):
                row[j] *= scales[j]
            step[real](D, block, p, most_correlated(D, p, row, <measure*>block.peaks))


cdef inline Py_ssize_t residual_omp(
    const real* X, Py_ssize_t n_rows, Py_ssize_t n_features, const real* atoms, Py_ssize_t n_atoms,
    double precision,  # of the atoms as they were given
    const float* singles,  # NULL, or for classic selection the atoms in single precision
    const unsigned char* mask,  # NULL, or like X
    const void* squares,  # with a mask: the entries of `singles`, or else of the atoms, squared
    Py_ssize_t limit, double bound, bint least_squares,
    real* values, int* indices, int* counts,  # in and out: as batch_omp leaves them
    real* work,  # residual_omp_work_size entries
    Checkpoint checkpoint,
) noexcept nogil:
    """Finish the unfinished rows, over the entries of X where the mask is not zero.

    Returns the number of non-zeros, STOPPED, or -1 if a signal or a coefficient is not finite.
    """
    cdef Dictionary[real] D
    cdef Block[real] block
    cdef Pursuit[real] pursuits[MOST_ROWS]
    cdef Pursuit[real]* p
    cdef Py_ssize_t i, ahead, last = 0, first = 0, read = 0, total = 0, d = n_features
    cdef Py_ssize_t size = rows_in_step(n_rows, n_atoms, d, limit)
    cdef bint running
    # Which rows are handed over depends on the limit; thin products round alike whatever they are.
    if n_rows and counts[0] != ~0:
        size = min(size, most_thin(d))
    describe(&D, atoms, n_atoms, d, <const real*>NULL)
    D.checkpoint = checkpoint
    block.limit, block.bound, block.peaks = limit, bound, aligned(work)
    block.precision = max(precision, epsilon(atoms), 1e-11)
    block.places = <int*>(block.peaks + D.stride)
    for i in range(limit):
        block.places[i] = i
    block.signal = block.peaks + D.stride + list_size(limit)
    block.products = block.signal + list_size(d)
    block.probes = block.products + size * D.stride
    work = block.probes + size * list_size(d)
    for i in range(size):
        p = pursuits + i
        p.residual = work
        p.basis = work + list_size(d)
        p.distances = p.basis + limit * list_size(d)
        p.correlations = place_support(&p.support, limit, p.distances + D.stride)
        work = p.correlations + D.stride
    while first < n_rows:
        p, ahead, block.n_running = pursuits, read, 0
        while last < n_rows and p < pursuits + size:
            if counts[last] < 0:
                p.support.size, p.condition, p.rounding = 0, 1, 0
                p.inherited, p.n_inherited = indices + ahead, ~counts[last]
                p.observed = mask + last * d if mask else NULL
                observe(X + last * d, p.observed, d, p.residual)
                p.norm = p.remaining = p.settled = length(p.residual, d)
                if not p.norm <= largest(X):
                    return -1
                running = is_short(&block, p)
                while running and not least_squares and p.support.size < p.n_inherited:
                    running = extend(&D, &block, p, p.inherited[p.support.size])
                block.running[block.n_running] = p
                block.n_running += running
                p += 1
            ahead += counts[last] if counts[last] >= 0 else limit
            last += 1
        if block.n_running and least_squares:
            pursue_least_squares[real](&D, &block, <const real*>squares)
            # Gains favour the nearest atoms to the span. Where one was refused, others may help.
            for i in range(0 if D.stopped else p - pursuits):
                block.running[block.n_running] = pursuits + i
                block.n_running += is_short(&block, pursuits + i)
        if block.n_running and singles:
            pursue_classic[real, float](&D, &block, singles, <const float*>squares)
        elif block.n_running:
            pursue_classic[real, real](&D, &block, atoms, <const real*>squares)
        if D.stopped:
            return STOPPED
        p = pursuits
        for i in range(first, last):
            if counts[i] >= 0:
                memmove(values + total, values + read, counts[i] * sizeof(real))
                memmove(indices + total, indices + read, counts[i] * sizeof(int))
                read += counts[i]
            else:
                counts[i] = write_code(&p.support, values + total, indices + total)
                read += limit
                p += 1
            if counts[i] < 0:
                return -1
            total += counts[i]
        first = last
    return total
