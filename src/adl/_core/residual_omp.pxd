# OMP without a Gram matrix: for masked signals, each of which has a Gram matrix of its own, for
# huge dictionaries, and for few signals. A block of signals advances in step, so that one GEMM
# correlates them all with the atoms. Atoms have length one or zero.

from libc.float cimport FLT_EPSILON
from libc.math cimport sqrtf
from libc.string cimport memcpy, memset

from adl._core.blas cimport axpy, correlate, dot
from adl._core.dictionary cimport (
    STOPPED, Checkpoint, Dictionary, aligned, describe, length, must_stop, observe,
    support_products, synthesise,
)
from adl._core.gains cimport best_gain, least_distance
from adl._core.greedy_step cimport admit, refine
from adl._core.peaks cimport (
    block_count, block_size, highest, lowest_bit, mark_peaks, reaching, row_stride,
)
from adl._core.support cimport (
    Support, list_size, place_support, support_work_size, write_code,
)
from adl._core.vector cimport bits, broadcast, lanes, largest, load, real

cdef enum:
    MOST_ROWS = 128
    BLOCK_ENTRIES = 4194304

cdef cppclass Pursuit[T]:
    Support[T] support
    const unsigned char* observed  # NULL if all entries are
    T* residual
    T* direction  # the unit vector that the newest atom added to the span
    T advance  # along it
    T* correlations
    T* distances  # squared; classic selection keeps the atoms' inverse lengths here, as floats
    double norm, remaining  # of the signal, and of the residual

cdef cppclass Block[T]:
    Pursuit[T]* running[MOST_ROWS]
    Py_ssize_t n_running, limit
    double bound
    T* probes  # one row for each running signal, to multiply by the atoms
    T* products
    T* peaks


cdef inline Py_ssize_t signal_work_size(
    Py_ssize_t n_atoms, Py_ssize_t n_features, Py_ssize_t limit
) noexcept nogil:
    return support_work_size(limit) + 3 * row_stride(n_atoms) + 3 * list_size(n_features)


cdef inline Py_ssize_t rows_in_step(
    Py_ssize_t n_rows, Py_ssize_t n_atoms, Py_ssize_t n_features, Py_ssize_t limit
) noexcept nogil:
    cdef Py_ssize_t size = signal_work_size(n_atoms, n_features, limit)
    cdef Py_ssize_t least = min(32, 1 + 32 * <Py_ssize_t>BLOCK_ENTRIES // size)  # mostly untouched
    return min(n_rows, <Py_ssize_t>MOST_ROWS, max(BLOCK_ENTRIES // size, least))


cdef inline Py_ssize_t residual_omp_work_size(
    Py_ssize_t n_rows, Py_ssize_t n_atoms, Py_ssize_t n_features, Py_ssize_t limit
) noexcept nogil:
    return 16 + row_stride(n_atoms) + (rows_in_step(n_rows, n_atoms, n_features, limit)
                                       * signal_work_size(n_atoms, n_features, limit))


cdef inline void extend(
    Dictionary[real]* D, Block[real]* block, Pursuit[real]* p, Py_ssize_t atom
) noexcept nogil:
    """Add an atom, and put the pursuit back among the running unless it has ended."""
    cdef Py_ssize_t d = D.n_features
    cdef Support[real]* s = &p.support
    if atom < 0:
        return
    cdef const real* seen = D.atoms + atom * d
    if p.observed:
        observe(seen, p.observed, d, p.direction)
        seen = p.direction
    support_products(D, s, seen)
    cdef real correlation = dot(seen, p.residual, d)
    cdef real* weights = admit(s, atom, correlation, <real>dot(seen, seen, d), p.norm)
    if not weights or s.size == block.limit:
        return
    synthesise(D, s, <const real*>weights, p.direction)
    if p.observed:
        observe[real](p.direction, p.observed, d, p.direction)
    p.advance = correlation * weights[s.size - 1]
    axpy[real](-p.advance, p.direction, p.residual, d)
    p.remaining = length[real](p.residual, d)
    block.running[block.n_running] = p
    block.n_running += p.remaining > block.bound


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
        memcpy(p.direction, p.residual, d * sizeof(real))  # which brings c from zero to its start
        p.advance = -1
    while block.n_running and not must_stop(D, block.n_running, block.running[0].support.size):
        n, block.n_running = block.n_running, 0
        for i in range(n):
            memcpy(block.probes + i * d, block.running[i].direction, d * sizeof(real))
        correlate[real](block.probes, n, d, D.atoms, D.n_atoms, block.products, D.stride)
        for i in range(n):
            p, products = block.running[i], block.products + i * D.stride
            j = best_gain[real](products, p.advance, p.support.size > 0, D.n_atoms, p.norm,
                                p.correlations, p.distances, products, block.peaks)
            p.distances[max(j, 0)] = 0
            extend[real](D, block, p, j)


cdef inline Py_ssize_t most_correlated(
    Dictionary[real]* D, Pursuit[real]* p, float* cosines, float* peaks
) noexcept nogil:
    """The best atom, given cosines with the residual in single precision; -1 if there is none.

    Atoms within rounding error of the top are compared in the signal's own precision.
    """
    cdef Py_ssize_t block, first, atom, d = D.n_features
    cdef unsigned long long found
    cdef real size, top = 0
    mark_peaks[float](cosines, D.n_atoms, True, peaks)
    cdef Py_ssize_t best = highest[float](cosines, D.n_atoms, True, peaks)
    if best < 0 or cosines[best] == 0:
        return -1
    if real is float:
        return best
    cdef float level = max(abs(cosines[best]) - 2 * (d + 4) * FLT_EPSILON, 1e-30)
    for block in range(block_count(cosines, D.n_atoms)):
        if not bits(load(peaks + block * lanes(peaks)) >= broadcast(level)):
            continue
        first = block * block_size(cosines)
        found = reaching[float](cosines + first, level, True)
        while found:
            atom = first + lowest_bit(found)
            found &= found - 1
            observe[real](D.atoms + atom * d, p.observed, d, p.direction)
            size = abs(dot[real](p.direction, p.residual, d)) / length[real](p.direction, d)
            if size > top:
                best, top = atom, size
    return best


cdef inline void pursue_classic(
    Dictionary[real]* D, Block[real]* block, const float* atoms, const float* squares
) noexcept nogil:
    """The residuals meet the atoms in single precision, which is enough to shortlist them."""
    cdef Py_ssize_t i, j, n = block.n_running, d = D.n_features
    cdef Pursuit[real]* p
    cdef float* probes = <float*>block.probes
    cdef float* products = <float*>block.products
    cdef float* row
    cdef float* scales
    cdef float least = least_distance(D.atoms)
    cdef real scale
    clear_padding[float](products, n, D.n_atoms)
    if squares:
        for i in range(n):
            for j in range(d):
                probes[i * d + j] = block.running[i].observed[j] != 0
        correlate[float](probes, n, d, squares, D.n_atoms, products, D.stride)
        for i in range(n):
            row, scales = products + i * D.stride, <float*>block.running[i].distances
            for j in range(D.n_atoms):
                scales[j] = 1 / sqrtf(row[j]) if row[j] > least else 0
    while block.n_running and not must_stop(D, block.n_running, block.running[0].support.size):
        n, block.n_running = block.n_running, 0
        for i in range(n):
            p = block.running[i]
            scale = min(1 / p.remaining, largest(D.atoms))
            for j in range(d):
                probes[i * d + j] = p.residual[j] * scale
        correlate[float](probes, n, d, atoms, D.n_atoms, products, D.stride)
        for i in range(n):
            p, row = block.running[i], products + i * D.stride
            scales = <float*>p.distances
            for j in range(D.n_atoms if squares else 0):
                row[j] *= scales[j]
            extend[real](D, block, p, most_correlated[real](D, p, row, <float*>block.peaks))


cdef inline Py_ssize_t residual_omp(
    const real* X, Py_ssize_t n_rows, Py_ssize_t n_features, const real* atoms, Py_ssize_t n_atoms,
    const float* singles,  # the atoms in single precision; NULL selects by least squares
    const unsigned char* mask,  # NULL, or like X
    const void* squares,  # with a mask: the entries of `singles`, or else of the atoms, squared
    Py_ssize_t limit, double bound,
    real* values, int* indices, int* counts,  # out: packed rows, and the length of each
    real* work,  # residual_omp_work_size entries
    Checkpoint checkpoint,
) noexcept nogil:
    """As batch_omp, over the entries of X where the mask is not zero."""
    cdef Dictionary[real] D
    cdef Block[real] block
    cdef Pursuit[real] pursuits[MOST_ROWS]
    cdef Pursuit[real]* p
    cdef Py_ssize_t i, n, first = 0, total = 0, d = n_features
    cdef Py_ssize_t size = rows_in_step(n_rows, n_atoms, d, limit)
    describe(&D, atoms, n_atoms, d, <const real*>NULL)
    D.checkpoint = checkpoint
    block.limit, block.bound, block.peaks = limit, bound, aligned(work)
    block.products = block.peaks + D.stride
    block.probes = block.products + size * D.stride
    work = block.probes + size * list_size(d)
    for i in range(size):
        p = pursuits + i
        p.residual = work
        p.direction = work + list_size(d)
        p.distances = p.direction + list_size(d)
        p.correlations = place_support(&p.support, limit, p.distances + D.stride)
        work = p.correlations + D.stride
    while first < n_rows:
        n, block.n_running = min(size, n_rows - first), 0
        for i in range(n):
            p = pursuits + i
            p.support.size = 0
            p.observed = mask + (first + i) * d if mask else NULL
            observe(X + (first + i) * d, p.observed, d, p.residual)
            p.norm = p.remaining = length(p.residual, d)
            if not p.norm <= largest(X):
                return -1
            block.running[block.n_running] = p
            block.n_running += p.norm > bound
        if block.n_running and singles:
            pursue_classic[real](&D, &block, singles, <const float*>squares)
        elif block.n_running:
            pursue_least_squares[real](&D, &block, <const real*>squares)
        if D.stopped:
            return STOPPED
        for i in range(n):
            p = pursuits + i
            refine(&D, &p.support, X + (first + i) * d, p.observed, p.norm, p.residual)
            counts[first + i] = write_code(&p.support, values + total, indices + total)
            if counts[first + i] < 0:
                return -1
            total += counts[first + i]
        first += n
    return total
