# Declarations of vector.h. A pointer argument named `like` only picks the type.

ctypedef fused real:
    float
    double

cdef extern from "vector.h" namespace "adl" nogil:
    cdef cppclass Mask[T]:
        Mask[T] operator&(Mask[T])
        Mask[T] operator|(Mask[T])
        Mask[T] operator+(Mask[T])

    cdef cppclass Vec[T]:
        Vec[T] operator+(Vec[T])
        Vec[T] operator-(Vec[T])
        Vec[T] operator*(Vec[T])
        Vec[T] operator/(Vec[T])
        Mask[T] operator<(Vec[T])
        Mask[T] operator<=(Vec[T])
        Mask[T] operator==(Vec[T])
        Mask[T] operator>(Vec[T])
        Mask[T] operator>=(Vec[T])

    Py_ssize_t lanes[T](const T* like)
    T epsilon[T](const T* like)
    T largest[T](const T* like)
    Mask[T] no_lanes[T](const T* like)

    Vec[T] broadcast[T](T x)
    Vec[T] load[T](const T* source)
    Vec[T] load_last[T](const T* end, Py_ssize_t count)
    void store[T](T* target, Vec[T] a)

    Vec[T] where[T](Mask[T] m, Vec[T] yes, Vec[T] no)
    Vec[T] keep[T](Mask[T] m, Vec[T] a)
    Vec[T] magnitude[T](Vec[T] a)
    Vec[T] maximum[T](Vec[T] a, Vec[T] b)
    Vec[T] minimum[T](Vec[T] a, Vec[T] b)
    Vec[T] larger[T](Vec[T] a, Vec[T] b)
    Vec[T] smaller[T](Vec[T] a, Vec[T] b)
    Vec[T] root[T](Vec[T] a)

    T lane_sum[T](Vec[T] a)
    void store_lane_sums[T](T* target, const Vec[T]* four)
    T lane_max[T](Vec[T] a)
    T lane_min[T](Vec[T] a)
    Py_ssize_t tally[T](Mask[T] total)
    Mask[T] at_least[T](Mask[T] total, Py_ssize_t k)

    unsigned bits[T](Mask[T] m)
    int first_bit(unsigned set_bits)
    Py_ssize_t compress[T](Mask[T] m, int first, int* target)
    void prefetch(const void* start, size_t n_bytes)

    cdef cppclass Fixed:
        Fixed operator-(Fixed)
        Fixed operator*(Fixed)

    Py_ssize_t fixed_lanes()
    Fixed fixed_of(short x)
    Fixed fixed_load(const short* source)
    void fixed_store(short* target, Fixed a)
    Fixed fixed_maximum(Fixed a, Fixed b)
    Fixed fixed_magnitude(Fixed a)
    short fixed_max(Fixed a)
    unsigned bits_above(Fixed a, Fixed b)

    bint pair_products_are_fast()
    Mask[float] pair_products(const short* pair, const short* pairs)
    Vec[float] as_floats(Mask[float] integers)
