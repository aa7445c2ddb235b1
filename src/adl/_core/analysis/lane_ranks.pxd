# Top-k selection with one problem in each lane, by comparator networks: no branch on the data.
# `scores` holds n vectors, n a multiple of 8; lane j of vector i is score i of problem j.

from adl._core.simd.vector cimport (
    Mask, Vec, at_least, bits, broadcast, keep, lanes, larger, load, magnitude, no_lanes, real,
    smaller, store, where,
)


cdef inline void _order(Vec[real]* v, int i, int j, const real* like) noexcept nogil:
    cdef Vec[real] first = larger(v[i], v[j])
    v[j] = smaller(v[i], v[j])
    v[i] = first


cdef inline void _sort_eight(Vec[real]* v, const real* like) noexcept nogil:
    """Batcher's odd-even merge sort, largest first."""
    cdef int i
    for i in range(0, 8, 2):
        _order[real](v, i, i + 1, like)
    for i in range(0, 8, 4):
        _order[real](v, i, i + 2, like)
        _order[real](v, i + 1, i + 3, like)
        _order[real](v, i + 1, i + 2, like)
    for i in range(4):
        _order[real](v, i, i + 4, like)
    for i in range(2, 4):
        _order[real](v, i, i + 2, like)
    for i in range(1, 7, 2):
        _order[real](v, i, i + 1, like)


cdef inline void _sort_bitonic(Vec[real]* v, const real* like) noexcept nogil:
    """Sort eight that fall and then rise, or the reverse."""
    cdef int i
    for i in range(4):
        _order[real](v, i, i + 4, like)
    for i in range(0, 8, 4):
        _order[real](v, i, i + 2, like)
        _order[real](v, i + 1, i + 3, like)
    for i in range(0, 8, 2):
        _order[real](v, i, i + 1, like)


cdef inline void _rank_magnitudes(
    const real* scores, Py_ssize_t n, Py_ssize_t k, real* ranked,
) noexcept nogil:
    """Write each lane's largest magnitudes in falling order: k, rounded up to a multiple of 8."""
    cdef Py_ssize_t width = lanes(scores), first, rank
    cdef Vec[real] falling[8]
    cdef Vec[real] staying[8]
    cdef Vec[real] held
    cdef int i
    for first in range(0, n, 8):
        for i in range(8):
            falling[i] = magnitude(load(scores + (first + i) * width))
        _sort_eight[real](falling, scores)
        for rank in range(0, min(first, k), 8):
            for i in range(8):
                held = load(ranked + (rank + 7 - i) * width)
                staying[i] = larger(falling[i], held)
                falling[i] = smaller(falling[i], held)
            _sort_bitonic[real](staying, scores)
            for i in range(8):
                store(ranked + (rank + i) * width, staying[i])
            if rank + 8 < k:
                _sort_bitonic[real](falling, scores)
        if first < k:
            for i in range(8):
                store(ranked + (first + i) * width, falling[i])


cdef inline void keep_largest(
    real* scores, Py_ssize_t n, Py_ssize_t k, real* ranked,
) noexcept nogil:
    """Zero all but each lane's k largest magnitudes; ties go to the lowest index.

    `ranked` is scratch for n vectors.
    """
    cdef Py_ssize_t width = lanes(scores), i
    cdef Vec[real] zero = broadcast(<real>0), one = broadcast(<real>1), score, cutoff, room
    cdef Mask[real] kept, tied, count = no_lanes(scores)
    _rank_magnitudes[real](scores, n, k, ranked)
    cutoff = load(ranked + (k - 1) * width)
    for i in range(n):
        score = load(scores + i * width)
        kept = magnitude(score) >= cutoff
        count = count + kept
        store(scores + i * width, keep(kept, score))
    if not bits(at_least(count, k + 1) & (cutoff > zero)):
        return
    room = zero
    for i in range(k):
        room = room + keep(load(ranked + i * width) == cutoff, one)
    for i in range(n):
        score = load(scores + i * width)
        tied = magnitude(score) == cutoff
        store(scores + i * width, where(tied & (room <= zero), zero, score))
        room = room - keep(tied, one)
