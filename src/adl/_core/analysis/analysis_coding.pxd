# Analysis coding of many rows: one GEMM a block, then one thresholding pass over it.

from adl._core.analysis.lane_ranks cimport keep_largest
from adl._core.analysis.threshold cimport threshold, threshold_work_size
from adl._core.simd.arena cimport Arena, arena_on, carve, entries_needed, measuring
from adl._core.simd.blas cimport correlate, gemm
from adl._core.simd.vector cimport (
    Mask, Vec, bits, broadcast, lanes, largest, load, magnitude, real, store,
)

cdef enum:
    BLOCK_ROWS = 512  # GEMM copies the atoms once a block, which costs as much as about 20 rows
    FEW_ATOMS = 64  # with no more, rows are ranked side by side


cdef inline void lay_out_block(
    real** scores, real** ranking, Py_ssize_t n_rows, Py_ssize_t n_atoms, Arena* arena
) noexcept nogil:
    carve[real](arena, ranking, threshold_work_size(n_atoms))
    carve[real](arena, scores, min(n_rows, <Py_ssize_t>BLOCK_ROWS) * n_atoms)


cdef inline Py_ssize_t analysis_work_size(Py_ssize_t n_rows, Py_ssize_t n_atoms) noexcept nogil:
    """Reals of `work` for analysis_encode. Floats need the most."""
    cdef float* unplaced
    cdef Arena arena = measuring()
    lay_out_block[float](&unplaced, &unplaced, n_rows, n_atoms, &arena)
    return entries_needed[float](&arena, NULL)


cdef inline Py_ssize_t top_k_in_lanes(
    const real* scores, Py_ssize_t n_atoms, Py_ssize_t k, real* values, int* indices, int* counts
) noexcept nogil:
    """As threshold_rows, for one short row a lane. Overwrites one entry past its output."""
    cdef real columns[16 * FEW_ATOMS]
    cdef real ranked[16 * FEW_ATOMS]
    cdef Py_ssize_t i, j, start, total = 0, width = lanes(scores), padded = (n_atoms + 7) // 8 * 8
    cdef Vec[real] limit = broadcast(largest(scores))
    cdef Mask[real] finite = limit <= limit
    for j in range(n_atoms):
        finite = finite & (magnitude(load(scores + j * width)) <= limit)
        for i in range(width):
            columns[j * width + i] = scores[i * n_atoms + j]
    if bits(finite) != (1u << width) - 1:
        return -1
    for j in range(n_atoms, padded):
        store(&columns[j * width], broadcast(<real>0))
    keep_largest[real](columns, padded, k, ranked)
    for i in range(width):
        start = total
        for j in range(n_atoms):
            values[total], indices[total] = columns[j * width + i], j
            total += columns[j * width + i] != 0
        counts[i] = total - start
    return total


cdef inline Py_ssize_t threshold_rows(
    const real* scores, Py_ssize_t n_rows, Py_ssize_t n_atoms,  # in: (n_rows, n_atoms)
    Py_ssize_t k, real alpha,
    real* values, int* indices, int* counts,  # out: packed rows, and the length of each
    real* work,
) noexcept nogil:
    """Return the number of non-zeros, or -1 if a score is not finite."""
    cdef Py_ssize_t i, count, first = 0, total = 0
    while k and n_atoms <= FEW_ATOMS and first + lanes(scores) < n_rows:
        count = top_k_in_lanes(scores + first * n_atoms, n_atoms, k, values + total,
                               indices + total, counts + first)
        if count < 0:
            return -1
        total += count
        first += lanes(scores)
    for i in range(first, n_rows):
        counts[i] = threshold(scores + i * n_atoms, n_atoms, k, alpha,
                              values + total, indices + total, work)
        if counts[i] < 0:
            return -1
        total += counts[i]
    return total


cdef inline Py_ssize_t analysis_encode(
    const real* X, Py_ssize_t n_rows, Py_ssize_t n_features,  # in: (n_rows, n_features)
    const real* W, Py_ssize_t n_atoms, Py_ssize_t k, real alpha,  # in: (n_atoms, n_features)
    real* values, int* indices, int* counts,  # out: packed rows, and the length of each
    real* work, Py_ssize_t column_stride=0,  # a stride if X is stored by columns
) noexcept nogil:
    """threshold_rows of X W'."""
    cdef Py_ssize_t n_blocks = (n_rows + BLOCK_ROWS - 1) // BLOCK_ROWS
    cdef real* scores
    cdef real* ranking
    cdef Arena arena = arena_on(work)
    cdef Py_ssize_t start = 0, size, count, total = 0
    lay_out_block[real](&scores, &ranking, n_rows, n_atoms, &arena)
    while start < n_rows:
        size = (n_rows - start) // n_blocks
        n_blocks -= 1
        if column_stride:
            gemm[real](True, True, size, n_atoms, n_features, 1, X + start, column_stride,
                       W, n_features, 0, scores, n_atoms)
        else:
            correlate(X + start * n_features, size, n_features, W, n_atoms, scores, n_atoms)
        count = threshold_rows(<const real*>scores, size, n_atoms, k, alpha,
                               values + total, indices + total, counts + start, ranking)
        if count < 0:
            return -1
        total += count
        start += size
    return total
