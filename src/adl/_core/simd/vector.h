// Vector primitives, as wide as the instruction set being compiled for. GCC and Clang.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>
#ifdef __SSE2__
#include <immintrin.h>
#endif

#define ADL_INLINE static inline __attribute__((always_inline))

namespace adl {
namespace {  // internal linkage keeps the builds apart

#if defined(__AVX512F__)
#define ADL_VECTOR_BYTES 64
#elif defined(__AVX2__)
#define ADL_VECTOR_BYTES 32
#else
#define ADL_VECTOR_BYTES 16
#endif

template <class T> struct Vec {
    typedef T Native __attribute__((vector_size(ADL_VECTOR_BYTES)));
    Native v;
};

// A comparison's result: -1 in the lanes where it holds, else 0. Sums of masks count downwards.
template <class T> struct Mask {
    typedef std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t> Lane;
    typedef Lane Native __attribute__((vector_size(ADL_VECTOR_BYTES)));
    Native v;
};

template <class T> ADL_INLINE constexpr std::ptrdiff_t lanes(const T*) {
    return ADL_VECTOR_BYTES / sizeof(T);
}
template <class T> ADL_INLINE constexpr T epsilon(const T*) { return std::numeric_limits<T>::epsilon(); }
template <class T> ADL_INLINE constexpr T largest(const T*) { return std::numeric_limits<T>::max(); }

template <class T> ADL_INLINE Vec<T> broadcast(T x) { return {x - typename Vec<T>::Native{}}; }
template <class T> ADL_INLINE Vec<T> load(const T* from) {
    typedef typename Vec<T>::Native Unaligned __attribute__((aligned(sizeof(T))));
    return {*(const Unaligned*)from};
}
template <class T> ADL_INLINE void store(T* to, Vec<T> a) {
    typedef typename Vec<T>::Native Unaligned __attribute__((aligned(sizeof(T))));
    *(Unaligned*)to = a.v;
}

#define ADL_OPERATOR(Result, Operand, op) \
    template <class T> ADL_INLINE Result<T> operator op(Operand<T> a, Operand<T> b) { \
        return {(typename Result<T>::Native)(a.v op b.v)}; \
    }
ADL_OPERATOR(Vec, Vec, +) ADL_OPERATOR(Vec, Vec, -) ADL_OPERATOR(Vec, Vec, *) ADL_OPERATOR(Vec, Vec, /)
ADL_OPERATOR(Mask, Vec, <) ADL_OPERATOR(Mask, Vec, <=) ADL_OPERATOR(Mask, Vec, ==)
ADL_OPERATOR(Mask, Vec, >) ADL_OPERATOR(Mask, Vec, >=)
ADL_OPERATOR(Mask, Mask, &) ADL_OPERATOR(Mask, Mask, |) ADL_OPERATOR(Mask, Mask, +)

template <class T> ADL_INLINE Mask<T> no_lanes(const T*) { return {typename Mask<T>::Native{}}; }
template <class T> ADL_INLINE Vec<T> where(Mask<T> m, Vec<T> yes, Vec<T> no) {
    typedef typename Mask<T>::Native Bits;
    return {(typename Vec<T>::Native)(m.v < 0 ? (Bits)yes.v : (Bits)no.v)};
}
template <class T> ADL_INLINE Vec<T> keep(Mask<T> m, Vec<T> a) {
    return {(typename Vec<T>::Native)(m.v & (typename Mask<T>::Native)a.v)};
}
template <class T> ADL_INLINE Vec<T> magnitude(Vec<T> a) {
    return keep(Mask<T>{typename Mask<T>::Native{} + std::numeric_limits<typename Mask<T>::Lane>::max()}, a);
}
template <class T> ADL_INLINE Vec<T> maximum(Vec<T> a, Vec<T> b) { return {a.v > b.v ? a.v : b.v}; }
template <class T> ADL_INLINE Vec<T> minimum(Vec<T> a, Vec<T> b) { return {a.v < b.v ? a.v : b.v}; }
// For two values that are not both negative: their bits order as integers, whose comparisons are quicker.
template <class T> ADL_INLINE Vec<T> larger(Vec<T> a, Vec<T> b) {
    if (sizeof(T) == 8 || ADL_VECTOR_BYTES == 16) return maximum(a, b);
    auto x = (typename Mask<T>::Native)a.v, y = (typename Mask<T>::Native)b.v;
    return {(typename Vec<T>::Native)(x > y ? x : y)};
}
template <class T> ADL_INLINE Vec<T> smaller(Vec<T> a, Vec<T> b) {
    if (sizeof(T) == 8 || ADL_VECTOR_BYTES == 16) return minimum(a, b);
    auto x = (typename Mask<T>::Native)a.v, y = (typename Mask<T>::Native)b.v;
    return {(typename Vec<T>::Native)(x < y ? x : y)};
}
template <class T> ADL_INLINE Vec<T> root(Vec<T> a) {
    for (int i = 0; i < lanes((T*)0); i++)
        a.v[i] = sizeof(T) == 4 ? __builtin_sqrtf(a.v[i]) : (T)__builtin_sqrt(a.v[i]);
    return a;
}

template <class T, std::size_t... I>
ADL_INLINE Mask<T> lanes_from(std::ptrdiff_t first, std::index_sequence<I...>) {
    return {(typename Mask<T>::Native)(typename Mask<T>::Native{I...} >= (typename Mask<T>::Lane)first)};
}
// The last `count` entries before `end`, and zeros. A whole vector must lie before `end`.
template <class T> ADL_INLINE Vec<T> load_last(const T* end, std::ptrdiff_t count) {
    constexpr std::ptrdiff_t width = lanes((T*)0);
    return keep(lanes_from<T>(width - count, std::make_index_sequence<width>()), load(end - width));
}

// Combine the two halves of a vector until one lane is left.
template <class T, int Bytes, class V, class Op> ADL_INLINE T fold(V v, Op op) {
    if constexpr (Bytes == 2 * sizeof(T)) {
        return op(v[0], v[1]);
    } else {
        typedef T Half __attribute__((vector_size(Bytes / 2)));
        Half halves[2];
        std::memcpy(halves, &v, Bytes);
        return fold<T, Bytes / 2>(op(halves[0], halves[1]), op);
    }
}
template <class T> ADL_INLINE T lane_sum(Vec<T> a) {
    return fold<T, ADL_VECTOR_BYTES>(a.v, [](auto x, auto y) { return x + y; });
}
template <class T> ADL_INLINE T lane_max(Vec<T> a) {
    return fold<T, ADL_VECTOR_BYTES>(a.v, [](auto x, auto y) { return x > y ? x : y; });
}
template <class T> ADL_INLINE T lane_min(Vec<T> a) {
    return fold<T, ADL_VECTOR_BYTES>(a.v, [](auto x, auto y) { return x < y ? x : y; });
}

// In each 16 bytes: the sums of a's neighbouring lanes, then those of b's.
template <class T, std::size_t... I>
ADL_INLINE Vec<T> pair_sums(Vec<T> a, Vec<T> b, std::index_sequence<I...>) {
    typedef typename Vec<T>::Native Native;
    constexpr std::size_t n = 16 / sizeof(T);
    return {Native{(I % n < n / 2 ? a : b).v[I / n * n + 2 * I % n]...}
            + Native{(I % n < n / 2 ? a : b).v[I / n * n + 2 * I % n + 1]...}};
}
template <class T> ADL_INLINE void store_folded(T* to, Vec<T> a) {
    typedef T Part __attribute__((vector_size(16)));
    Part parts[ADL_VECTOR_BYTES / 16];
    std::memcpy(parts, &a, sizeof a);
    for (int i = 1; i < ADL_VECTOR_BYTES / 16; i++) parts[0] += parts[i];
    std::memcpy(to, parts, 16);
}
// Write the lane sums of four vectors, in under half the steps of four lane_sum calls.
template <class T> ADL_INLINE void store_lane_sums(T* to, const Vec<T>* four) {
    constexpr auto each = std::make_index_sequence<lanes((T*)0)>();
    Vec<T> first = pair_sums(four[0], four[1], each), second = pair_sums(four[2], four[3], each);
    if (sizeof(T) == 4) return store_folded(to, pair_sums(first, second, each));
    store_folded(to, first);
    store_folded(to + 2, second);
}

// For a sum of masks: how many lanes held in all, and the lanes that held at least k times.
template <class T> ADL_INLINE std::ptrdiff_t tally(Mask<T> sum) {
    return -fold<typename Mask<T>::Lane, ADL_VECTOR_BYTES>(sum.v, [](auto x, auto y) { return x + y; });
}
template <class T> ADL_INLINE Mask<T> at_least(Mask<T> sum, std::ptrdiff_t k) {
    return {(typename Mask<T>::Native)(sum.v < (typename Mask<T>::Lane)(1 - k))};
}

// Bit i is set where lane i holds.
template <class T> ADL_INLINE unsigned bits(Mask<T> m) {
#if defined(__AVX512F__)
    return sizeof(T) == 4 ? _mm512_movepi32_mask((__m512i)m.v) : _mm512_movepi64_mask((__m512i)m.v);
#elif defined(__AVX2__)
    return sizeof(T) == 4 ? _mm256_movemask_ps((__m256)m.v) : _mm256_movemask_pd((__m256d)m.v);
#elif defined(__SSE2__)
    return sizeof(T) == 4 ? _mm_movemask_ps((__m128)m.v) : _mm_movemask_pd((__m128d)m.v);
#else
    unsigned set = 0;
    for (int i = 0; i < lanes((T*)0); i++) set |= m.v[i] & (1u << i);
    return set;
#endif
}
ADL_INLINE int first_bit(unsigned set) { return __builtin_ctz(set); }

struct SetBits {
    std::int32_t positions[256][8];
    std::uint8_t count[256];
    constexpr SetBits() : positions(), count() {
        for (int set = 0; set < 256; set++)
            for (int i = 0; i < 8; i++)
                if (set >> i & 1) positions[set][count[set]++] = i;
    }
};
alignas(64) constexpr SetBits set_bits;

// Write first + i for each lane i that holds, and return how many. Overwrites up to lanes() entries.
template <class T> ADL_INLINE std::ptrdiff_t compress(Mask<T> m, std::int32_t first, std::int32_t* to) {
    constexpr int step = lanes((T*)0) < 8 ? lanes((T*)0) : 8;
    typedef std::int32_t Indices __attribute__((vector_size(4 * step), aligned(4)));
    unsigned set = bits(m);
    std::ptrdiff_t count = 0;
    for (int i = 0; i < lanes((T*)0); i += step) {
        unsigned byte = set >> i & 255;
        *(Indices*)(to + count) = *(const Indices*)set_bits.positions[byte] + (first + i);
        count += set_bits.count[byte];
    }
    return count;
}

ADL_INLINE void prefetch(const void* start, std::size_t bytes) {
    for (std::size_t i = 0; i < bytes; i += 64) __builtin_prefetch((const char*)start + i);
    asm volatile("");  // or GCC drops a function that only prefetches, as having no effect
}

// 16-bit fixed point with 15 fraction bits. Differences wrap around; products are rounded.
struct Fixed {
    typedef std::int16_t Native __attribute__((vector_size(ADL_VECTOR_BYTES > 16 ? 32 : 16)));
    typedef std::uint16_t Wrapping __attribute__((vector_size(sizeof(Native))));
    typedef Native Unaligned __attribute__((aligned(2)));
    Native v;
};
ADL_INLINE constexpr std::ptrdiff_t fixed_lanes() { return sizeof(Fixed) / 2; }
ADL_INLINE Fixed fixed_of(std::int16_t x) { return {x + Fixed::Native{}}; }
ADL_INLINE Fixed fixed_load(const std::int16_t* from) { return {*(const Fixed::Unaligned*)from}; }
ADL_INLINE void fixed_store(std::int16_t* to, Fixed a) { *(Fixed::Unaligned*)to = a.v; }
ADL_INLINE Fixed fixed_maximum(Fixed a, Fixed b) { return {a.v > b.v ? a.v : b.v}; }
ADL_INLINE Fixed fixed_magnitude(Fixed a) { return {a.v < 0 ? -a.v : a.v}; }
ADL_INLINE std::int16_t fixed_max(Fixed a) {
#if defined(__AVX2__)
    __m128i upper = _mm256_extracti128_si256((__m256i)a.v, 1);
    __m128i half = _mm_max_epi16(_mm256_castsi256_si128((__m256i)a.v), upper);
    return _mm_cvtsi128_si32(_mm_minpos_epu16(half ^ _mm_set1_epi16(0x7fff))) ^ 0x7fff;
#else
    return fold<std::int16_t, sizeof(Fixed)>(a.v, [](auto x, auto y) { return x > y ? x : y; });
#endif
}
ADL_INLINE Fixed operator-(Fixed a, Fixed b) {
    return {(Fixed::Native)((Fixed::Wrapping)a.v - (Fixed::Wrapping)b.v)};
}
ADL_INLINE Fixed operator*(Fixed a, Fixed b) {
#if defined(__AVX2__)
    return {(Fixed::Native)_mm256_mulhrs_epi16((__m256i)a.v, (__m256i)b.v)};
#elif defined(__SSE2__)
    __m128i high = _mm_mulhi_epi16((__m128i)a.v, (__m128i)b.v);
    __m128i low = _mm_srli_epi16(_mm_mullo_epi16((__m128i)a.v, (__m128i)b.v), 14);
    return {(Fixed::Native)_mm_add_epi16(_mm_add_epi16(high, high), _mm_avg_epu16(low, __m128i{}))};
#else
    for (int i = 0; i < fixed_lanes(); i++) a.v[i] = ((a.v[i] * b.v[i] >> 14) + 1) >> 1;
    return a;
#endif
}
// Bit i is set where lane i of a exceeds b's.
ADL_INLINE unsigned bits_above(Fixed a, Fixed b) {
    Fixed::Native above = a.v > b.v;
#if defined(__AVX2__)
    __m128i upper = _mm256_extracti128_si256((__m256i)above, 1);
    return _mm_movemask_epi8(_mm_packs_epi16(_mm256_castsi256_si128((__m256i)above), upper));
#elif defined(__SSE2__)
    return _mm_movemask_epi8(_mm_packs_epi16((__m128i)above, __m128i{}));
#else
    unsigned set = 0;
    for (int i = 0; i < fixed_lanes(); i++) set |= above[i] & (1u << i);
    return set;
#endif
}

// Lane i is pair[0] * pairs[2 i] + pair[1] * pairs[2 i + 1], in 32-bit integers. With AVX2 that
// is half as fast again as float32; wider vectors favour float32, and narrower ones lose to BLAS.
ADL_INLINE constexpr bool pair_products_are_fast() { return ADL_VECTOR_BYTES == 32; }
ADL_INLINE Mask<float> pair_products(const std::int16_t* pair, const std::int16_t* pairs) {
#if ADL_VECTOR_BYTES == 32
    std::int32_t both;
    std::memcpy(&both, pair, 4);
    return {(Mask<float>::Native)_mm256_madd_epi16(_mm256_set1_epi32(both), (__m256i)fixed_load(pairs).v)};
#else
    Mask<float> sums{};
    for (int i = 0; i < lanes((float*)0); i++) sums.v[i] = pair[0] * pairs[2 * i] + pair[1] * pairs[2 * i + 1];
    return sums;
#endif
}
ADL_INLINE Vec<float> as_floats(Mask<float> integers) {
    return {__builtin_convertvector(integers.v, Vec<float>::Native)};
}

}  // namespace
}  // namespace adl
