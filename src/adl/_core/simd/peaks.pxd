# Finding the largest of many scores without tracking indices: a pass over the scores leaves each
# block's lane-wise maximum in `peaks`, and only the winning block is read again.
# Rows of scores are padded to whole blocks, with values that never win.

from adl._core.simd.vector cimport (
    Vec, bits, broadcast, lane_max, lanes, largest, load, magnitude, maximum, real, store,
)

cdef extern from * nogil:
    int lowest_bit "__builtin_ctzll"(unsigned long long)


cdef inline Py_ssize_t row_stride(Py_ssize_t n_atoms) noexcept nogil:
    """Room for whole blocks, and a little more so that rows do not share cache sets."""
    return (n_atoms + 63) // 64 * 64 + 16


cdef inline Py_ssize_t block_vectors(const real* like) noexcept nogil:
    return 8 if lanes(like) <= 8 else 4


cdef inline Py_ssize_t block_size(const real* like) noexcept nogil:
    return block_vectors(like) * lanes(like)


cdef inline Py_ssize_t block_count(const real* like, Py_ssize_t n) noexcept nogil:
    return <size_t>(n + block_size(like) - 1) // <size_t>block_size(like)


cdef inline void mark_peaks(
    const real* scores, Py_ssize_t n, bint either_sign, real* peaks
) noexcept nogil:
    cdef Py_ssize_t block, v, width = lanes(scores)
    cdef Vec[real] peak, score
    for block in range(block_count(scores, n)):
        peak = broadcast(-largest(scores))
        for v in range(block_vectors(scores)):
            score = load(scores + block * block_size(scores) + v * width)
            peak = maximum(peak, magnitude(score) if either_sign else score)
        store(peaks + block * width, peak)


cdef inline void retire(
    real* scores, Py_ssize_t index, bint either_sign, real* peaks
) noexcept nogil:
    """Set one score to zero, and mend its block's peaks."""
    cdef Py_ssize_t block = <size_t>index // <size_t>block_size(scores)
    scores[index] = 0
    mark_peaks(scores + block * block_size(scores), 1, either_sign, peaks + block * lanes(scores))


cdef inline unsigned long long reaching(
    const real* block, real level, bint either_sign
) noexcept nogil:
    """Bit i is set where entry i of the block reaches the level."""
    cdef Py_ssize_t v, width = lanes(block)
    cdef Vec[real] score, bar = broadcast(level)
    cdef unsigned long long found = 0
    for v in range(block_vectors(block)):
        score = load(block + v * width)
        score = magnitude(score) if either_sign else score
        found |= <unsigned long long>bits(score >= bar) << (v * width)
    return found


cdef inline Py_ssize_t list_reaching(
    const real* scores, Py_ssize_t n, real level, const real* peaks, Py_ssize_t most, int* indices
) noexcept nogil:
    """List the scores that reach a positive level, giving up at one more than `most`."""
    cdef Py_ssize_t block, count = 0
    cdef unsigned long long found
    for block in range(block_count(scores, n)):
        if bits(load(peaks + block * lanes(peaks)) >= broadcast(level)):
            found = reaching(scores + block * block_size(scores), level, False)
            while found and count <= most:
                indices[count] = block * block_size(scores) + lowest_bit(found)
                count += 1
                found &= found - 1
    return count


cdef inline Py_ssize_t highest(
    const real* scores, Py_ssize_t n, bint either_sign, const real* peaks
) noexcept nogil:
    """The first index of the largest score; -1 if the padding wins or a score is NaN."""
    cdef Py_ssize_t block, index, first = 0, width = lanes(scores)
    cdef Py_ssize_t n_blocks = block_count(scores, n)
    cdef Vec[real] top = load(peaks)
    for block in range(1, n_blocks):
        top = maximum(top, load(peaks + block * width))
    cdef real level = lane_max(top)
    top = broadcast(level)
    for block in range(n_blocks - 1, -1, -1):
        first = block if bits(load(peaks + block * width) >= top) else first
    first *= block_size(scores)
    cdef unsigned long long found = reaching(scores + first, level, either_sign)
    if not found:
        return -1
    index = first + lowest_bit(found)
    return index if index < n else -1
