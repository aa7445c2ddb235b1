"""From inner products to the RBF kernel, in one pass that the compiler vectorises."""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

from adl._core.simd.vector cimport real


cdef inline real decay(real x) noexcept nogil:
    """exp(x) for x in [-60, 0], as 2^n exp(r) with |r| <= ln(2) / 2."""
    # Adding 1.5 * 2^mantissa rounds to an integer, which lands in the lowest bits.
    cdef real rounder = 1.5 * 2.0 ** 23 if real is float else 1.5 * 2.0 ** 52
    cdef real shifted = x * <real>1.4426950408889634 + rounder, n = shifted - rounder
    cdef real r = (x - n * <real>0.693359375) + n * <real>2.1219444005469057e-4, series = 1, power
    cdef uint32_t narrow
    cdef uint64_t wide
    cdef int term
    for term in range(7 if real is float else 12, 0, -1):
        series = <real>1 + series * (r * (<real>1 / <real>term))
    if real is float:
        memcpy(&narrow, &shifted, 4)
        narrow = (narrow + 127u) << 23
        memcpy(&power, &narrow, 4)
    else:
        memcpy(&wide, &shifted, 8)
        wide = (wide + 1023u) << 52
        memcpy(&power, &wide, 8)
    return series * power


def from_products(
    real[:, ::1] products,  # in and out (m, n)
    const real[::1] row_halves, const real[::1] column_halves,  # in (m,) and (n,)
    real sharpness,
):
    """Replace each <u, v> by exp(sharpness (<u, v> - |u|^2 / 2 - |v|^2 / 2)), floored at exp(-60).

    The floor keeps later float32 products from being subnormal, which is slow.
    """
    cdef Py_ssize_t i, j, n_columns = products.shape[1]
    cdef real* row
    cdef const real* halves
    cdef real own, exponent
    if n_columns == 0:
        return
    with nogil:
        for i in range(products.shape[0]):
            row, own, halves = &products[i, 0], row_halves[i], &column_halves[0]
            for j in range(n_columns):
                exponent = sharpness * (row[j] - own - halves[j])
                row[j] = decay(max(min(exponent, <real>0), <real>-60))
