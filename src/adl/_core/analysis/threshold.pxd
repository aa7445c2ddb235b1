# Hard (top-k) and soft thresholding of one row of scores into sorted (index, value) pairs.
# Both return the number of non-zeros written, or -1 if a score is not finite.

from libc.math cimport log
from libcpp.algorithm cimport nth_element

from adl._core.simd.arena cimport Arena, arena_on, carve, entries_needed, measuring
from adl._core.simd.vector cimport (
    Mask, Vec, at_least, bits, broadcast, compress, keep, lane_max, lane_sum, lanes, largest, load,
    magnitude, maximum, no_lanes, real, store, tally,
)

cdef enum:
    GROUPS = 32  # a multiple of every vector width; rows of scratch are padded to it
    RANKED = 32  # up to this many values, comparing all pairs beats searching
    SEARCH_STEPS = 16

cdef cppclass Ranking[T]:  # scratch for a row of scores; each list has room for all, and padding
    T* sizes  # the scores' magnitudes
    int* found  # where they reach a level
    T* candidates  # sizes[found]
    int* members  # where a list lies within the interval that a search has narrowed
    T* band  # its entries there


cdef inline void lay_out_ranking(Ranking[real]* r, Py_ssize_t n, Arena* arena) noexcept nogil:
    cdef Py_ssize_t padded = (n + 2 * GROUPS - 1) // GROUPS * GROUPS
    carve[real](arena, &r.sizes, padded)
    carve[real](arena, &r.candidates, padded)
    carve[real](arena, &r.band, padded)
    carve[int](arena, &r.found, padded)
    carve[int](arena, &r.members, padded)


cdef inline Py_ssize_t threshold_work_size(Py_ssize_t n) noexcept nogil:
    """Reals of `work` for a row of n scores. Floats need the most."""
    cdef Ranking[float] r
    cdef Arena arena = measuring()
    lay_out_ranking[float](&r, n, &arena)
    return entries_needed[float](&arena, NULL)


cdef inline void pad(real* sizes, Py_ssize_t n) noexcept nogil:
    """Follow n magnitudes with entries that no comparison selects."""
    cdef Py_ssize_t i
    for i in range(GROUPS // lanes(sizes)):
        store(sizes + n + i * lanes(sizes), broadcast(<real>-1))


cdef inline bint finite_magnitudes(const real* scores, Py_ssize_t n, real* sizes) noexcept nogil:
    cdef Py_ssize_t i = 0, width = lanes(scores)
    cdef Vec[real] size, limit = broadcast(largest(scores))
    cdef Mask[real] finite = limit <= limit
    pad(sizes, n)
    if n < width:
        for i in range(n):
            sizes[i] = abs(scores[i])
        finite = load(sizes) <= limit
    else:
        while i + width < n:
            size = magnitude(load(scores + i))
            store(sizes + i, size)
            finite = finite & (size <= limit)
            i += width
        size = magnitude(load(scores + n - width))
        store(sizes + n - width, size)
        finite = finite & (size <= limit)
    return bits(finite) == (1u << width) - 1


cdef inline real kth_by_rank(const real* sizes, Py_ssize_t n, Py_ssize_t k) noexcept nogil:
    """The largest value that at least k values reach."""
    cdef Py_ssize_t i = 0, j, width = lanes(sizes)
    cdef Vec[real] a, b, other, best = broadcast(<real>0)
    cdef Mask[real] reach_a, reach_b
    while i < n:
        a, b = load(sizes + i), load(sizes + i + width)
        reach_a = no_lanes(sizes)
        reach_b = reach_a
        for j in range(n):
            other = broadcast(<real>sizes[j])
            reach_a = reach_a + (other >= a)
            reach_b = reach_b + (other >= b)
        best = maximum(best, maximum(keep(at_least(reach_a, k), a), keep(at_least(reach_b, k), b)))
        i += 2 * width
    return lane_max(best)


cdef inline Py_ssize_t count_above(const real* sizes, Py_ssize_t n, real level) noexcept nogil:
    cdef Py_ssize_t i = 0, width = lanes(sizes)
    cdef Vec[real] bar = broadcast(level)
    cdef Mask[real] total = no_lanes(sizes)
    while i < n:
        total = total + ((load(sizes + i) > bar) + (load(sizes + i + width) > bar))
        i += 2 * width
    return tally(total)


cdef inline real kth_by_search(
    const real* sizes, Py_ssize_t n, Py_ssize_t k, Ranking[real]* r
) noexcept nogil:
    """Narrow the interval (low, high] that holds the k-th largest, then rank what is in it."""
    cdef Py_ssize_t i = 0, count, above_low = n, above_high = 0, width = lanes(sizes)
    cdef Vec[real] size, total = broadcast(<real>0), peak = total
    cdef real* band = r.band
    cdef real low = -1, high, level, start, share
    while i < n:
        total = total + load(sizes + i)
        peak = maximum(peak, load(sizes + i))
        i += width
    high = lane_max(peak)
    # First guess: the quantile of an exponential law with this mean. The padding added n - i.
    level = min(<real>((lane_sum(total) + (i - n)) / n * log(<double>n / k)), high)
    level = level if level > 0 else 0
    for _ in range(SEARCH_STEPS):
        count = count_above(sizes, n, level)
        if count >= k:
            low, above_low = level, count
        else:
            high, above_high = level, count
        if high == 0:
            return 0
        if above_low - above_high <= RANKED // 2:
            break
        share = (above_low - k + <real>0.5) / (above_low - above_high)
        start = max(low, <real>0)
        level = start + (high - start) * min(max(share, <real>0.1), <real>0.9)

    i = count = 0
    while i < n:
        size = load(sizes + i)
        count += compress((size > broadcast(low)) & (size <= broadcast(high)), i, r.members + count)
        i += width
    for i in range(count):
        band[i] = sizes[r.members[i]]
    k -= above_high
    if count > RANKED:
        nth_element(band, band + count - k, band + count)
        return band[count - k]
    pad(band, count)
    return kth_by_rank(band, count, k)


cdef inline real group_bound(
    const real* sizes, Py_ssize_t n, Py_ssize_t k, real* peaks
) noexcept nogil:
    """A level that at least k values reach, and few more: the k-th of the groups' maxima."""
    cdef Py_ssize_t i, group = 0, width = lanes(sizes)
    cdef Vec[real] a, b
    while group < GROUPS:
        a, b = load(sizes + group), load(sizes + group + width)
        i = group + GROUPS
        while i < n:
            a, b = maximum(a, load(sizes + i)), maximum(b, load(sizes + i + width))
            i += GROUPS
        store(peaks + group, a)
        store(peaks + group + width, b)
        group += 2 * width
    return kth_by_rank(peaks, GROUPS, k)


cdef inline Py_ssize_t indices_reaching(
    const real* sizes, Py_ssize_t n, real level, bint strictly, int* found
) noexcept nogil:
    cdef Py_ssize_t i = 0, count = 0
    cdef Vec[real] bar = broadcast(level)
    while i < n:
        if strictly:
            count += compress(load(sizes + i) > bar, i, found + count)
        else:
            count += compress(load(sizes + i) >= bar, i, found + count)
        i += lanes(sizes)
    return count


cdef inline real reached_by(Ranking[real]* r, Py_ssize_t n, Py_ssize_t k) noexcept nogil:
    """A level that k of the sizes reach, and at most a few more."""
    if n <= RANKED:
        return kth_by_rank[real](r.sizes, n, k)
    if 4 * k <= 3 * GROUPS:
        return group_bound[real](r.sizes, n, k, r.candidates)
    return kth_by_search[real](r.sizes, n, k, r)


cdef inline real kth_found(Ranking[real]* r, Py_ssize_t count, Py_ssize_t k) noexcept nogil:
    """Make candidates of the first `count` found, and return the k-th largest."""
    cdef Py_ssize_t i
    for i in range(count):
        r.candidates[i] = r.sizes[r.found[i]]
    pad[real](r.candidates, count)
    if count <= RANKED:
        return kth_by_rank[real](r.candidates, count, k)
    return kth_by_search[real](r.candidates, count, k, r)


cdef inline Py_ssize_t top_k(
    const real* scores, Py_ssize_t n, Py_ssize_t k,  # in: (n,)
    real* values, int* indices,  # out: (k,)
    real* work,
) noexcept nogil:
    """Keep the k scores of largest magnitude; ties go to the lowest index."""
    cdef Ranking[real] r
    cdef Arena arena = arena_on(work)
    cdef Py_ssize_t i, count, ties, kept = 0
    cdef real cut, size
    lay_out_ranking[real](&r, n, &arena)
    if not finite_magnitudes[real](scores, n, r.sizes):
        return -1

    cut = reached_by[real](&r, n, k) if k < n else 0
    count = indices_reaching[real](r.sizes, n, cut, cut == 0, r.found)

    if count > k:
        cut = kth_found[real](&r, count, k)
        ties = k - count_above[real](r.candidates, count, cut)
        for i in range(count):
            size = r.candidates[i]
            r.found[kept] = r.found[i]
            kept += <int>(size > cut) | (<int>(size == cut) & <int>(ties > 0))
            ties -= size == cut
        count = k
    for i in range(count):
        indices[i] = r.found[i]
        values[i] = scores[r.found[i]]
    return count


cdef inline Py_ssize_t find_near_top(
    const real* scores, Py_ssize_t n, Py_ssize_t k, real margin, Ranking[real]* r
) noexcept nogil:
    """List in r.found the finite scores within the margin of the k largest, for k < n."""
    cdef Py_ssize_t i, count, kept = 0
    finite_magnitudes[real](scores, n, r.sizes)
    cdef real cut = reached_by[real](r, n, k)
    count = indices_reaching[real](r.sizes, n, <real>max(cut - margin, 0), False, r.found)
    if count == k:
        return k
    cut = kth_found[real](r, count, k) - margin
    for i in range(count):
        r.found[kept] = r.found[i]
        kept += r.candidates[i] >= cut
    return kept


cdef inline Py_ssize_t soft_threshold(
    const real* scores, Py_ssize_t n, real alpha,  # in: (n,)
    real* values, int* indices,  # out: (n,)
    real* work,
) noexcept nogil:
    """Move each score towards zero by alpha."""
    cdef Ranking[real] r
    cdef Arena arena = arena_on(work)
    cdef Py_ssize_t i, count
    cdef real score
    lay_out_ranking[real](&r, n, &arena)
    if not finite_magnitudes[real](scores, n, r.sizes):
        return -1
    count = indices_reaching[real](r.sizes, n, alpha, True, r.found)
    for i in range(count):
        score = scores[r.found[i]]
        indices[i] = r.found[i]
        values[i] = score - max(min(score, alpha), -alpha)
    return count


cdef inline Py_ssize_t threshold(
    const real* scores, Py_ssize_t n, Py_ssize_t k, real alpha,
    real* values, int* indices, real* work,
) noexcept nogil:
    """Top-k if k is positive, else soft thresholding at alpha."""
    if k > 0:
        return top_k(scores, n, k, values, indices, work)
    return soft_threshold(scores, n, alpha, values, indices, work)
