# Hard (top-k) and soft thresholding of one row of scores into sorted (index, value) pairs.
# Both return the number of non-zeros written, or -1 if a score is not finite.

from libc.math cimport log
from libcpp.algorithm cimport nth_element

from adl._core.simd.vector cimport (
    Mask, Vec, at_least, bits, broadcast, compress, keep, lane_max, lane_sum, lanes, largest, load,
    magnitude, maximum, no_lanes, real, store, tally,
)

cdef enum:
    GROUPS = 32  # a multiple of every vector width; rows of scratch are padded to it
    RANKED = 32  # up to this many values, comparing all pairs beats searching
    SEARCH_STEPS = 16


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    return (n + 2 * GROUPS - 1) // GROUPS * GROUPS


cdef inline Py_ssize_t threshold_work_size(Py_ssize_t n) noexcept nogil:
    """Reals of scratch for a row of n scores: three lists of magnitudes and two of indices."""
    return 5 * padded(n)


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
    const real* sizes, Py_ssize_t n, Py_ssize_t k, real* band, int* members
) noexcept nogil:
    """Narrow the interval (low, high] that holds the k-th largest, then rank what is in it."""
    cdef Py_ssize_t i = 0, count, above_low = n, above_high = 0, width = lanes(sizes)
    cdef Vec[real] size, total = broadcast(<real>0), peak = total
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
        count += compress((size > broadcast(low)) & (size <= broadcast(high)), i, members + count)
        i += width
    for i in range(count):
        band[i] = sizes[members[i]]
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


cdef inline real reached_by(
    const real* sizes, Py_ssize_t n, Py_ssize_t k, real* peaks, real* band, int* members
) noexcept nogil:
    """A level that k values reach, and at most a few more."""
    if n <= RANKED:
        return kth_by_rank(sizes, n, k)
    if 4 * k <= 3 * GROUPS:
        return group_bound(sizes, n, k, peaks)
    return kth_by_search(sizes, n, k, band, members)


cdef inline real kth_among(
    const real* sizes, const int* found, Py_ssize_t count, Py_ssize_t k,
    real* candidates,  # out: sizes[found]
    real* band, int* members,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        candidates[i] = sizes[found[i]]
    pad(candidates, count)
    if count <= RANKED:
        return kth_by_rank(candidates, count, k)
    return kth_by_search(candidates, count, k, band, members)


cdef inline Py_ssize_t top_k(
    const real* scores, Py_ssize_t n, Py_ssize_t k,
    real* values, int* indices,  # out, k each
    real* work,
) noexcept nogil:
    """Keep the k scores of largest magnitude; ties go to the lowest index."""
    cdef Py_ssize_t i, count, kept, ties, stride = padded(n)
    cdef real* sizes = work
    cdef real* candidates = work + stride
    cdef real* band = work + 2 * stride
    cdef int* found = <int*>(work + 3 * stride)
    cdef int* members = <int*>(work + 4 * stride)
    cdef real cut, size
    if not finite_magnitudes(scores, n, sizes):
        return -1

    cut = reached_by(sizes, n, k, candidates, band, members) if k < n else 0
    count = indices_reaching(sizes, n, cut, cut == 0, found)

    if count > k:
        cut = kth_among(sizes, found, count, k, candidates, band, members)
        ties = k - count_above(candidates, count, cut)
        kept = 0
        for i in range(count):
            size = candidates[i]
            found[kept] = found[i]
            kept += <int>(size > cut) | (<int>(size == cut) & <int>(ties > 0))
            ties -= size == cut
        count = k
    for i in range(count):
        indices[i] = found[i]
        values[i] = scores[found[i]]
    return count


cdef inline Py_ssize_t indices_near_top(
    const real* scores, Py_ssize_t n, Py_ssize_t k, real margin,
    int* found,  # out, n and a vector's lanes
    real* work,
) noexcept nogil:
    """List the scores within the margin of the k largest, for k < n. They must be finite."""
    cdef Py_ssize_t i, kept = 0, stride = padded(n)
    cdef real* candidates = work + stride
    cdef real* band = work + 2 * stride
    cdef int* members = <int*>(work + 4 * stride)
    finite_magnitudes(scores, n, work)
    cdef real cut = reached_by(work, n, k, candidates, band, members)
    cdef Py_ssize_t count = indices_reaching(work, n, <real>max(cut - margin, 0), False, found)
    if count == k:
        return k
    cut = kth_among(work, found, count, k, candidates, band, members) - margin
    for i in range(count):
        found[kept] = found[i]
        kept += candidates[i] >= cut
    return kept


cdef inline Py_ssize_t soft_threshold(
    const real* scores, Py_ssize_t n, real alpha,
    real* values, int* indices,  # out, n each
    real* work,
) noexcept nogil:
    """Move each score towards zero by alpha."""
    cdef int* found = <int*>(work + padded(n))
    cdef Py_ssize_t i, count
    cdef real score
    if not finite_magnitudes(scores, n, work):
        return -1
    count = indices_reaching(work, n, alpha, True, found)
    for i in range(count):
        score = scores[found[i]]
        indices[i] = found[i]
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
