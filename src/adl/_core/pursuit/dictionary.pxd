# Products with a synthesis dictionary, through its Gram matrix if it has one.

from libc.string cimport memset

from adl._core.pursuit.support cimport Support, fresh_given
from adl._core.simd.arena cimport Arena, carve
from adl._core.simd.blas cimport correlate, dot, gemm, lower_products, may_use_threads
from adl._core.simd.peaks cimport block_count, block_size, block_vectors, mark_peaks, row_stride
from adl._core.simd.rows cimport observe
from adl._core.simd.thin_products cimport chosen_products, combine_rows
from adl._core.simd.vector cimport (
    Vec, broadcast, epsilon, lanes, largest, load, magnitude, maximum, real, store,
)
from adl._core.threads.checkpoint cimport checkpoint

ctypedef fused measure:
    float
    double

ctypedef int (*Checkpoint)() noexcept nogil

cdef cppclass Atoms[T]:
    const T* atoms  # n_atoms x n_features
    const T* gram  # NULL, or n_atoms x stride, padded with zeros
    const short* coarse  # NULL, or its 16-bit copy: see omp/coarse.pxd
    Py_ssize_t n_atoms, n_features, stride
    const unsigned char* observed  # NULL or, without a Gram matrix, the features that count
    T* seen  # with those: room for one atom
    T rounding  # of a product of two unit vectors; equal terms err alike, so it grows with length
    Checkpoint checkpoint  # NULL, or called now and then; anything but 0 stops the pursuits
    double spent  # multiply-adds since that call
    bint stopped

cdef cppclass Scratch[T]:
    T* scores  # one an atom
    T* peaks  # of the scores: see peaks.pxd
    T* signal  # n_features
    T* block  # block_rows x stride, for `correlations`


cdef inline void describe(
    Atoms[real]* D, const real* atoms, Py_ssize_t n_atoms, Py_ssize_t n_features, const real* gram
) noexcept nogil:
    D.checkpoint, D.spent, D.stopped = <Checkpoint>NULL, 0, False
    D.atoms, D.gram, D.coarse = atoms, gram, <const short*>NULL
    D.n_atoms, D.n_features, D.stride = n_atoms, n_features, row_stride(n_atoms)
    D.observed = NULL
    D.rounding = epsilon(atoms) * (4 + n_features / 256.0)


cdef inline void describe_arrays(
    Atoms[real]* D, const real[:, ::1] atoms, const real[:, ::1] gram
) noexcept:
    """For a call from Python, which Ctrl-C may stop. One of the two may be None."""
    cdef Py_ssize_t n_atoms = gram.shape[0] if atoms is None else atoms.shape[0]
    describe[real](D, start_of[real](atoms), n_atoms, n_atoms if atoms is None else atoms.shape[1],
                   start_of[real](gram))
    D.checkpoint = <Checkpoint>checkpoint


cdef inline void lay_out_scratch(
    Scratch[real]* scratch, Atoms[real]* D, Py_ssize_t n_rows, Arena* arena
) noexcept nogil:
    carve[real](arena, &scratch.scores, row_stride((D.n_atoms + 127) & -128))  # the screens' spans
    carve[real](arena, &scratch.peaks, D.stride)
    carve[real](arena, &scratch.signal, D.n_features)
    carve[real](arena, &D.seen, D.n_features)
    carve[real](arena, &scratch.block, min(n_rows, block_rows(D)) * D.stride)


cdef inline bint must_stop(Atoms[real]* D, Py_ssize_t n_signals, Py_ssize_t size) noexcept nogil:
    """Count a step of so many signals with supports of that size."""
    D.spent += n_signals * (D.n_atoms + 2 * size) * (size + 16 if D.gram else D.n_features + size)
    if D.spent > 3e8 and not D.stopped:
        D.spent, D.stopped = 0, D.checkpoint != NULL and D.checkpoint() != 0
    return D.stopped


cdef inline const real* start_of(const real[:, ::1] matrix) noexcept nogil:
    """NULL for None."""
    return <const real*>NULL if matrix is None else &matrix[0, 0]


cdef inline void fill_gram(
    const real* atoms, Py_ssize_t n_atoms, Py_ssize_t n_features, Py_ssize_t first, Py_ssize_t last,
    real* gram,  # out: n_atoms x row_stride(n_atoms)
) noexcept nogil:
    """Write the overlaps of atoms first to last - 1 with all atoms before `last`, both ways."""
    cdef Py_ssize_t i, j, tile = 0, stride = row_stride(n_atoms), d = n_features
    if first:
        gemm[real](False, True, last - first, first, d, 1, atoms + first * d, d, atoms, d,
                   0, gram + first * stride, stride)
    cdef const real* band = atoms + first * d
    if not may_use_threads(last - first, d, last - first):
        correlate(band, last - first, d, band, last - first, gram + first * (stride + 1), stride)
    else:
        lower_products(band, last - first, d, gram + first * (stride + 1), stride)
    while tile < last:
        for i in range(first, last):
            for j in range(tile, min(tile + 16, i)):
                gram[j * stride + i] = gram[i * stride + j]
        tile += 16
    for i in range(first, last):
        memset(gram + i * stride + n_atoms, 0, (stride - n_atoms) * sizeof(real))


cdef inline bint unscale_code(
    real* values, const int* indices, Py_ssize_t n, const measure* lengths
) noexcept nogil:
    """From a code over unit atoms to one over atoms of these lengths. False if it overflows."""
    cdef Py_ssize_t i
    cdef bint finite = True
    for i in range(n):
        values[i] /= lengths[indices[i]]
        finite &= abs(values[i]) <= largest(values)
    return finite


cdef inline Py_ssize_t block_rows(Atoms[real]* D) noexcept nogil:
    """Signals in one GEMM: few if they can share the cache with a small dictionary."""
    return 192 if D.n_atoms * D.n_features <= 32768 else 640


cdef inline real* correlations(
    Atoms[real]* D, const real* X, Py_ssize_t n_rows, Py_ssize_t i, Scratch[real]* scratch
) noexcept nogil:
    """Row i of X times the atoms, padded with zeros, for i = 0, 1, ... in turn."""
    cdef Py_ssize_t size = block_rows(D), place = i % size
    cdef real* row = scratch.block + place * D.stride
    if place == 0:
        correlate(X + i * D.n_features, min(size, n_rows - i), D.n_features, D.atoms, D.n_atoms,
                  row, D.stride)
    if i < size:
        memset(row + D.n_atoms, 0, (D.stride - D.n_atoms) * sizeof(real))
    return row


cdef inline void support_products(
    Atoms[real]* D, Support[real]* s, const real* signal
) noexcept nogil:
    """Set s.given to a signal's products with the support's atoms."""
    chosen_products(D.atoms, D.n_features, s.atoms, s.size, signal, fresh_given[real](s))


cdef inline real overlaps(Atoms[real]* D, Support[real]* s, Py_ssize_t atom) noexcept nogil:
    """Set s.given to the atom's overlaps with the support; return its squared length."""
    cdef Py_ssize_t j, d = D.n_features
    cdef real* given = fresh_given[real](s)
    cdef const real* row = D.atoms + atom * d if D.atoms else D.atoms
    if D.gram:
        for j in range(s.size):
            given[j] = D.gram[atom * D.stride + s.atoms[j]]
        return D.gram[atom * D.stride + atom]
    if D.observed:
        observe(row, D.observed, d, D.seen)
        row = D.seen
    support_products(D, s, row)
    return dot(row, row, d)


cdef inline void synthesise(
    Atoms[real]* D, Support[real]* s, const real* weights, real* signal
) noexcept nogil:
    """signal = the weighted sum of the support's atoms."""
    combine_rows(D.atoms, D.n_features, <const int*>s.atoms, weights, s.size, signal)
    if D.observed:
        observe[real](signal, D.observed, D.n_features, signal)


cdef inline void subtract_gram_rows(
    Atoms[real]* D, const int* atoms, const real* weights, Py_ssize_t n, const real* start,
    real* out, real* peaks,
) noexcept nogil:
    """One pass: a block stays in registers while each row is subtracted from it."""
    cdef Py_ssize_t block, offset, j, v, width = lanes(out), stride = D.stride
    cdef const real* gram = D.gram
    cdef const real* row
    cdef Vec[real] total[8]
    cdef Vec[real] weight, even, odd
    for block in range(block_count(out, D.n_atoms)):
        offset = block * block_size(out)
        for v in range(block_vectors(out)):
            total[v] = load(start + offset + v * width) if start else broadcast(<real>0)
        for j in range(n):
            row = gram + atoms[j] * stride + offset
            weight = broadcast(<real>weights[j])
            for v in range(block_vectors(out)):
                total[v] = total[v] - weight * load(row + v * width)
        for v in range(block_vectors(out)):
            store(out + offset + v * width, total[v])
        even, odd = magnitude(total[0]), magnitude(total[1])
        for v in range(1, block_vectors(out) // 2):
            even = maximum(even, magnitude(total[2 * v]))
            odd = maximum(odd, magnitude(total[2 * v + 1]))
        store(peaks + block * width, maximum(even, odd))


cdef inline void subtract_overlaps(
    Atoms[real]* D, Support[real]* s, const real* weights,
    const real* start,  # in: one an atom, or NULL for zeros
    real* out,  # out: one an atom; the peaks of their sizes go to the scratch
    Scratch[real]* scratch,
) noexcept nogil:
    """out = start - every atom's overlap with the weighted sum of the support's atoms."""
    cdef Py_ssize_t j
    if D.gram:
        for j in range(0, max(s.size, 1), 16):  # the prefetcher follows no more rows at once
            subtract_gram_rows[real](D, s.atoms + j, weights + j, min(s.size - j, 16),
                                     <const real*>out if j else start, out, scratch.peaks)
        return
    memset(out, 0, D.stride * sizeof(real))
    if s.size:
        synthesise(D, s, weights, scratch.signal)
        correlate[real](scratch.signal, 1, D.n_features, D.atoms, D.n_atoms, out, D.stride)
    for j in range(D.stride):
        out[j] = (start[j] if start else 0) - out[j]
    mark_peaks(out, D.n_atoms, True, scratch.peaks)
