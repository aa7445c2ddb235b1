"""Top-k analysis coding, with the atoms shortlisted by a faster product in lower precision.

Every atom within that product's worst error of the k-th is then scored in the data's own
precision, so the choice is exact. The product is in 16-bit integers or, for float64, in float32.
"""

from libc.float cimport DBL_MAX, FLT_EPSILON
from libc.math cimport sqrt

from adl._core.analysis.analysis_coding cimport BLOCK_ROWS, analysis_encode, analysis_work_size
from adl._core.analysis.integer_products cimport (
    TILE_ROWS, in_pairs, in_panels, integer_error, integer_products, place_in_panel, to_integers,
)
from adl._core.analysis.threshold cimport Ranking, find_near_top, lay_out_ranking, top_k
from adl._core.simd.arena cimport Arena, allocate, carve, measuring
from adl._core.simd.blas cimport correlate
from adl._core.simd.rows cimport length
from adl._core.simd.thin_products cimport chosen_products
from adl._core.simd.vector cimport pair_products_are_fast, real

import numpy as np

ctypedef fused rough:
    short
    float

cdef cppclass Shortlist[T]:
    float* rough_rows  # (block, n_features), as floats or shorts
    float* rough_scores  # (block, in_panels(n_atoms))
    Ranking[float] ranking  # of one row's rough scores; its `found` is the shortlist
    T* scores  # of the shortlisted atoms, exact
    T* work  # for top_k, and for rows that are coded in full


cdef inline void lay_out(
    Shortlist[real]* s, Py_ssize_t n, Py_ssize_t block, Py_ssize_t d, Py_ssize_t m, Arena* arena
) noexcept:
    carve[float](arena, &s.rough_rows, block * d)
    carve[float](arena, &s.rough_scores, block * in_panels(m))
    lay_out_ranking[float](&s.ranking, m, arena)
    carve[real](arena, &s.scores, m)
    carve[real](arena, &s.work, analysis_work_size(n, m))


def integers_are_fast():
    """Whether, in this build, a product in 16 bits beats one in float32."""
    return pair_products_are_fast()


cdef inline void to_single(const real* x, Py_ssize_t n, double size, float* out) noexcept nogil:
    """x / size, without the entries whose products would be subnormal, which is slow.

    All zeros if the size is zero or not finite.
    """
    cdef Py_ssize_t i
    # In two halves, since 1 / size may overflow.
    cdef double entry, half = 1 / sqrt(size) if 0 < size <= DBL_MAX else 0
    for i in range(n):
        entry = x[i] * half * half
        out[i] = entry if abs(entry) > 1e-18 else 0


def rough_atoms(const real[:, ::1] W, double longest, dtype):
    """The atoms as `encode` takes them, given the length of the longest."""
    cdef Py_ssize_t i, m = W.shape[0], d = W.shape[1]
    cdef float[::1] singles
    cdef short[::1] panels, atom
    if dtype == np.float32:
        singles = np.empty(m * d, dtype)
        to_single(&W[0, 0], m * d, longest, &singles[0])
        return singles.base
    panels, atom = np.zeros(in_panels(m) * in_pairs(d), dtype), np.empty(in_pairs(d), dtype)
    for i in range(m):
        to_integers(&W[i, 0], d, longest, &atom[0])
        place_in_panel(&atom[0], i, d, &panels[0])
    return panels.base


cdef inline void rough_products(
    const real* X, Py_ssize_t n, Py_ssize_t d, const rough* atoms, Py_ssize_t m,  # in: X is (n, d)
    rough* rows, float* out,  # out: X rounded, and its scores (n, in_panels(m))
) noexcept nogil:
    cdef Py_ssize_t i, whole_tiles = (n + TILE_ROWS - 1) // TILE_ROWS * TILE_ROWS
    if rough is float:
        for i in range(n):
            to_single(X + i * d, d, length(X + i * d, d), rows + i * d)
        correlate[float](rows, n, d, atoms, m, out, in_panels(m))
    else:
        for i in range(whole_tiles):
            to_integers(X + i * d, d, length(X + i * d, d) if i < n else 0, rows + i * in_pairs(d))
        integer_products(rows, whole_tiles, d, atoms, m, out)


def encode(
    const real[:, ::1] X, const real[:, ::1] W, const rough[::1] atoms, Py_ssize_t k,
    real[::1] values, int[::1] indices, int[::1] counts,
):
    """Write packed codes; return False if a score is not finite.

    A row with too many scores near its k-th is coded in full. Once that is common, all are.
    """
    cdef Py_ssize_t n = X.shape[0], d = X.shape[1], m = W.shape[0], stride = in_panels(m)
    cdef Py_ssize_t block = 1 + (n - 1) // ((n + BLOCK_ROWS - 1) // BLOCK_ROWS)
    cdef float margin = 1.02 * (d + 8) * FLT_EPSILON  # the errors of two products
    if rough is short:
        block, margin = 8 * TILE_ROWS, 2 * integer_error(d)
    cdef Shortlist[real] s
    cdef Arena arena = measuring()
    lay_out[real](&s, n, block, d, m, &arena)
    _room = allocate(&arena)
    lay_out[real](&s, n, block, d, m, &arena)
    cdef Py_ssize_t j, count, i = 0, total = 0, in_full = 0
    with nogil:
        while i < n and in_full <= 8 + i // 8 and total >= 0:
            if i % block == 0:
                rough_products(&X[i, 0], min(block, n - i), d, &atoms[0], m, <rough*>s.rough_rows,
                               s.rough_scores)
            count = find_near_top[float](s.rough_scores + i % block * stride, m, k, margin,
                                         &s.ranking)
            if count <= 2 * k + 8:
                chosen_products[real](&W[0, 0], d, s.ranking.found, count, &X[i, 0], s.scores)
                count = top_k[real](s.scores, count, k, &values[total], &indices[total], s.work)
                for j in range(total, total + count):
                    indices[j] = s.ranking.found[indices[j]]
                counts[i] = count
            elif length(&X[i, 0], d) == 0:
                count = counts[i] = 0
            else:
                in_full += 1
                count = analysis_encode[real](&X[i, 0], 1, d, &W[0, 0], m, k, 0, &values[total],
                                              &indices[total], &counts[i], s.work)
            total = total + count if count >= 0 else -1
            i += 1
        if i < n and total >= 0:
            total = analysis_encode[real](&X[i, 0], n - i, d, &W[0, 0], m, k, 0, &values[total],
                                          &indices[total], &counts[i], s.work)
    return total >= 0
