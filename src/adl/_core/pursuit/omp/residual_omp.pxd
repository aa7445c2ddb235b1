# OMP without a Gram matrix: for masked signals, each of which has a Gram matrix of its own, for
# huge dictionaries, for few signals, and for atoms too nearly dependent for batch_omp.pxd.
# A block of signals advances in step, so that one GEMM correlates them all with the atoms.
# Atoms have length one or zero.

from libc.float cimport FLT_EPSILON
from libc.math cimport sqrt
from libc.string cimport memcpy, memmove, memset

from adl._core.pursuit.dictionary cimport Atoms, measure, must_stop
from adl._core.pursuit.gains cimport Gains, best_gain, withdraw
from adl._core.pursuit.greedy_step cimport Pursuit
from adl._core.pursuit.omp.qr cimport Fit, Fitter, extend, is_short, start_fit
from adl._core.pursuit.support cimport Codes, lay_out_support, write_code
from adl._core.simd.arena cimport Arena, carve, carve_bytes, measuring
from adl._core.simd.blas cimport correlate, dot
from adl._core.simd.peaks cimport block_count, block_size, highest, lowest_bit, mark_peaks, reaching
from adl._core.simd.rows cimport length, observe
from adl._core.simd.thin_products cimport most_thin
from adl._core.simd.vector cimport bits, broadcast, epsilon, lanes, largest, load, real

cdef enum:
    MOST_ROWS = 128
    BLOCK_BYTES = 16777216

cdef cppclass Row[T]:
    Fit[T] fit
    Gains[T] gains  # classic selection keeps the atoms' inverse lengths in its distances
    const int* inherited  # the atoms to start with
    Py_ssize_t n_inherited

cdef cppclass Block[T]:
    Fitter[T] fitter
    Row[T]* rows
    Row[T]* running[MOST_ROWS]
    Py_ssize_t size, n_running
    T* probes  # size x n_features: one for each running row, to multiply by the atoms
    T* products  # size x stride
    T* peaks
    const float* singles  # NULL, or for classic selection the atoms in single precision
    const unsigned char* mask  # NULL, or like X
    const void* squares  # with a mask: the entries of `singles`, or else of the atoms, squared


cdef inline void lay_out_row(
    Row[real]* row, Atoms[real]* D, Py_ssize_t limit, Arena* arena
) noexcept nogil:
    lay_out_support[real](&row.fit.support, limit, arena)
    carve[real](arena, &row.fit.residual, D.n_features)
    carve[real](arena, &row.fit.basis, limit * D.n_features)
    carve[real](arena, &row.gains.correlations, D.stride)
    carve[real](arena, &row.gains.distances, D.stride)


cdef inline void lay_out_block(
    Block[real]* block, Atoms[real]* D, Py_ssize_t n_rows, Pursuit pursuit, Arena* arena
) noexcept nogil:
    cdef Py_ssize_t i
    cdef Arena one = measuring()
    cdef Row[real] measured
    lay_out_row[real](&measured, D, pursuit.limit, &one)
    cdef Py_ssize_t least = min(32, 1 + 32 * <Py_ssize_t>BLOCK_BYTES // one.used)  # rarely filled
    block.size = min(n_rows, <Py_ssize_t>MOST_ROWS, max(BLOCK_BYTES // one.used, least))
    block.fitter.pursuit, block.fitter.precision = pursuit, max(epsilon(D.atoms), 1e-11)
    block.singles, block.mask = <const float*>NULL, <const unsigned char*>NULL
    carve[int](arena, &block.fitter.places, pursuit.limit)
    carve[real](arena, &block.fitter.signal, D.n_features)
    carve[real](arena, &block.probes, block.size * D.n_features)
    carve[real](arena, &block.products, block.size * D.stride)
    carve[real](arena, &block.peaks, D.stride)
    block.rows = <Row[real]*>carve_bytes(arena, block.size * sizeof(measured))
    for i in range(block.size):
        lay_out_row[real](block.rows + i if block.rows else &measured, D, pursuit.limit, arena)


cdef inline void enlist(Block[real]* block, Row[real]* row, bint goes_on) noexcept nogil:
    block.running[block.n_running] = row
    block.n_running += goes_on


cdef inline void observed_lengths(
    Atoms[real]* D, Block[real]* block, measure* products
) noexcept nogil:
    """Pad the products with zeros. Under a mask, set them to the atoms' squared lengths."""
    cdef Py_ssize_t i, j, d = D.n_features
    cdef measure* probes = <measure*>block.probes
    for i in range(block.n_running):
        memset(products + i * D.stride + D.n_atoms, 0, (D.stride - D.n_atoms) * sizeof(measure))
        for j in range(d if block.mask else 0):
            probes[i * d + j] = block.running[i].fit.observed[j] != 0
    if block.mask:
        correlate[measure](probes, block.n_running, d, <const measure*>block.squares, D.n_atoms,
                           products, D.stride)


cdef inline void pursue_least_squares(Atoms[real]* D, Block[real]* block) noexcept nogil:
    """Each new direction's overlaps with the atoms update their correlations and distances."""
    cdef Py_ssize_t i, j, n, d = D.n_features
    cdef Row[real]* row
    cdef double settled
    observed_lengths[real, real](D, block, block.products)
    for i in range(block.n_running):
        row = block.running[i]
        for j in range(D.stride):
            row.gains.distances[j] = block.products[i * D.stride + j] if block.mask else 1
            row.gains.correlations[j] = 0
        row.fit.direction, row.fit.advance = row.fit.residual, -1  # brings c from zero to its start
        row.gains.norm = row.fit.norm
    while block.n_running and not must_stop(D, block.n_running, block.running[0].fit.support.size):
        n, block.n_running = block.n_running, 0
        for i in range(n):
            memcpy(block.probes + i * d, block.running[i].fit.direction, d * sizeof(real))
        correlate[real](block.probes, n, d, D.atoms, D.n_atoms, block.products, D.stride)
        for i in range(n):
            row = block.running[i]
            j = best_gain[real](&row.gains, D.n_atoms, row.fit.advance, row.fit.support.size > 0,
                                block.products + i * D.stride, block.peaks)
            if row.fit.support.size < row.n_inherited:
                j = row.inherited[row.fit.support.size]
            withdraw[real](&row.gains, max(j, 0))
            settled = row.fit.settled
            enlist(block, row, extend[real](D, &block.fitter, &row.fit, j))
            if row.fit.settled != settled:  # the running correlations hold that rounding too
                correlate[real](row.fit.residual, 1, d, D.atoms, D.n_atoms, row.gains.correlations,
                                D.stride)
                row.fit.advance = 0


cdef inline Py_ssize_t most_correlated(
    Atoms[real]* D, Block[real]* block, Fit[real]* fit, measure* cosines
) noexcept nogil:
    """The best atom, given cosines with the residual; -1 if there is none.

    If they are in lower precision, atoms within its error of the top are compared again.
    """
    cdef Py_ssize_t part, first, atom, d = D.n_features
    cdef unsigned long long found
    cdef real size, top = 0
    cdef real* seen = block.fitter.signal
    cdef measure* peaks = <measure*>block.peaks
    mark_peaks[measure](cosines, D.n_atoms, True, peaks)
    cdef Py_ssize_t best = highest[measure](cosines, D.n_atoms, True, peaks)
    if best < 0 or cosines[best] == 0:
        return -1
    if sizeof(measure) == sizeof(real):
        return best
    cdef measure level = max(abs(cosines[best]) - 2 * (d + 4) * FLT_EPSILON, 1e-30)
    for part in range(block_count(cosines, D.n_atoms)):
        if not bits(load(peaks + part * lanes(peaks)) >= broadcast(level)):
            continue
        first = part * block_size(cosines)
        found = reaching[measure](cosines + first, level, True)
        while found:
            atom = first + lowest_bit(found)
            found &= found - 1
            observe[real](D.atoms + atom * d, fit.observed, d, seen)
            size = abs(dot[real](seen, fit.residual, d)) / length[real](seen, d)
            if size > top:
                best, top = atom, size
    return best


cdef inline void pursue_classic(
    Atoms[real]* D, Block[real]* block, const measure* atoms
) noexcept nogil:
    """The residuals meet these atoms, which may be in lower precision, to shortlist them."""
    cdef Py_ssize_t i, j, n, d = D.n_features
    cdef Row[real]* row
    cdef measure* probes = <measure*>block.probes
    cdef measure* products = <measure*>block.products
    cdef measure* scores
    cdef measure* scales
    cdef measure least = 32 * block.fitter.precision  # of an atom's squared length, where observed
    cdef real scale
    observed_lengths[real, measure](D, block, products)
    for i in range(block.n_running if block.mask else 0):
        scores, scales = products + i * D.stride, <measure*>block.running[i].gains.distances
        for j in range(D.n_atoms):
            scales[j] = 1 / <measure>sqrt(scores[j]) if scores[j] > least else 0
    while block.n_running and not must_stop(D, block.n_running, block.running[0].fit.support.size):
        n, block.n_running = block.n_running, 0
        for i in range(n):
            row = block.running[i]
            scale = min(1 / row.fit.remaining, largest(D.atoms))
            for j in range(d):
                probes[i * d + j] = row.fit.residual[j] * scale
        correlate[measure](probes, n, d, atoms, D.n_atoms, products, D.stride)
        for i in range(n):
            row = block.running[i]
            scores, scales = products + i * D.stride, <measure*>row.gains.distances
            for j in range(D.n_atoms if block.mask else 0):
                scores[j] *= scales[j]
            j = most_correlated[real, measure](D, block, &row.fit, scores)
            enlist(block, row, extend[real](D, &block.fitter, &row.fit, j))


cdef inline void pursue(Atoms[real]* D, Block[real]* block, Py_ssize_t n) noexcept nogil:
    """Run the first n rows to their ends."""
    cdef Py_ssize_t i, j
    cdef Row[real]* row
    # Gains favour atoms near the span. They stop early, to leave room for the most correlated.
    block.n_running, block.fitter.margin = 0, 2048
    if block.fitter.pursuit.least_squares:
        for i in range(n):
            enlist(block, &block.rows[i], is_short[real](&block.fitter, &block.rows[i].fit))
        if block.n_running:
            pursue_least_squares(D, block)
    block.fitter.margin = 64
    for i in range(0 if D.stopped else n):
        row = &block.rows[i]
        for j in range(row.fit.support.size, row.n_inherited):  # any that is refused is left out
            if is_short[real](&block.fitter, &row.fit):
                extend[real](D, &block.fitter, &row.fit, row.inherited[j])
        enlist(block, row, is_short[real](&block.fitter, &row.fit))
    if block.n_running and block.singles:
        pursue_classic[real, float](D, block, block.singles)
    elif block.n_running:
        pursue_classic[real, real](D, block, D.atoms)


cdef inline bint residual_omp(
    Atoms[real]* D, Block[real]* block,
    const real* X, Py_ssize_t n_rows,  # in: n_rows x n_features
    Codes[real]* codes,  # in and out: as batch_omp leaves them, or with every count ~0
) noexcept nogil:
    """Finish the unfinished rows. False if stopped, or if a signal or a code is not finite."""
    cdef Row[real]* row
    cdef int* counts = codes.counts
    cdef Py_ssize_t i, n, ahead = 0, read = 0, first = 0, last = 0, d = D.n_features
    cdef Py_ssize_t limit = block.fitter.pursuit.limit, size = block.size
    for i in range(limit):
        block.fitter.places[i] = i
    # Which rows are handed over depends on the limit; thin products round alike whatever they are.
    if n_rows and counts[0] != ~0:
        size = min(size, most_thin(d))
    codes.size = 0
    while first < n_rows:
        n = 0
        while last < n_rows and n < size:
            if counts[last] < 0:
                row = &block.rows[n]
                row.inherited, row.n_inherited = codes.indices + ahead, ~counts[last]
                start_fit[real](&row.fit, X + last * d,
                                block.mask + last * d if block.mask else NULL, d)
                if not row.fit.norm <= largest(X):
                    return False
                n += 1
            ahead += counts[last] if counts[last] >= 0 else limit
            last += 1
        pursue(D, block, n)
        row = block.rows
        for i in range(first, last):
            if counts[i] >= 0:
                memmove(codes.values + codes.size, codes.values + read, counts[i] * sizeof(real))
                memmove(codes.indices + codes.size, codes.indices + read, counts[i] * sizeof(int))
                codes.size, read = codes.size + counts[i], read + counts[i]
            elif D.stopped or not write_code(&row.fit.support, codes, i):
                return False
            else:
                row, read = row + 1, read + limit
        first = last
    return True
