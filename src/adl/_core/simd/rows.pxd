# Measuring, scaling and masking one row.

from libc.math cimport sqrt
from libc.string cimport memmove

from adl._core.simd.blas cimport dot
from adl._core.simd.vector cimport epsilon, largest, real


cdef inline double length(const real* x, Py_ssize_t n) noexcept nogil:
    """The Euclidean norm at any scale; NaN or infinity if an entry is."""
    cdef Py_ssize_t i
    cdef double peak = 0, total = dot(x, x, n)
    if 1 / (largest(x) * epsilon(x) * epsilon(x)) < total <= largest(x):
        return sqrt(total)
    if total != total:
        return total
    for i in range(n):
        peak = max(peak, abs(x[i]))
    if peak == 0:
        return 0
    total = 0
    for i in range(n):
        total += (x[i] / peak) * (x[i] / peak)
    return peak * sqrt(total)


cdef inline void normalise(const real* atom, Py_ssize_t n, double size, real* out) noexcept nogil:
    """out = atom / size, its length; zero stays zero."""
    cdef Py_ssize_t i
    cdef real factor = 1 / size if size else 0
    if size and not 1 / largest(atom) < size < largest(atom) / 8:  # 1 / size would lose digits
        for i in range(n):
            out[i] = atom[i] / size
        return
    for i in range(n):
        out[i] = atom[i] * factor


cdef inline void observe(
    const real* x, const unsigned char* observed, Py_ssize_t n, real* out
) noexcept nogil:
    """Copy x, with zeros for the entries that are not observed."""
    cdef Py_ssize_t i
    cdef real entry
    if not observed:
        memmove(out, x, n * sizeof(real))
        return
    for i in range(n):
        entry = x[i]
        out[i] = entry if observed[i] else 0
