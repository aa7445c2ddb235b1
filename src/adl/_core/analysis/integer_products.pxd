# Products of rows and atoms in 16-bit integers. Both are scaled to lengths of at most LENGTH, so no
# sum overflows. The atoms are stored in panels of two vectors, their features in pairs.

from libc.float cimport DBL_MAX
from libc.math cimport sqrt
from libc.string cimport memset

from adl._core.pursuit.omp.coarse cimport nearest
from adl._core.simd.vector cimport Mask, as_floats, lanes, no_lanes, pair_products, real, store

cdef enum:
    LENGTH = 32000
    TILE_ROWS = 6


cdef inline Py_ssize_t panel_size() noexcept nogil:
    return 2 * lanes(<const float*>NULL)


cdef inline Py_ssize_t in_panels(Py_ssize_t n_atoms) noexcept nogil:
    return (n_atoms + panel_size() - 1) // panel_size() * panel_size()


cdef inline Py_ssize_t in_pairs(Py_ssize_t n_features) noexcept nogil:
    return n_features + n_features % 2


cdef inline float integer_error(Py_ssize_t n_features) noexcept nogil:
    """Of a product: each side's rounding, half a unit an entry, times the other's length."""
    cdef double rounding = 0.52 * sqrt(<double>n_features)
    return rounding * (2 * LENGTH + rounding) + 128


cdef inline void to_integers(const real* x, Py_ssize_t n, double size, short* out) noexcept nogil:
    """Round x * LENGTH / size to in_pairs(n) entries; zeros if the size is zero or not finite."""
    cdef Py_ssize_t i
    cdef real half
    if not 0 < size <= DBL_MAX:
        memset(out, 0, in_pairs(n) * sizeof(short))
        return
    half = sqrt(<double>LENGTH) / sqrt(size)  # the whole factor may overflow
    out[in_pairs(n) - 1] = 0
    for i in range(n):
        out[i] = nearest(<real>(x[i] * half * half))


cdef inline void place_in_panel(
    const short* atom, Py_ssize_t index, Py_ssize_t n_features, short* panels
) noexcept nogil:
    cdef Py_ssize_t f, d = in_pairs(n_features), place = index % panel_size()
    panels += (index - place) * d + 2 * place
    for f in range(0, d, 2):
        panels[f * panel_size()], panels[f * panel_size() + 1] = atom[f], atom[f + 1]


cdef inline void integer_products(
    const short* rows, Py_ssize_t n_rows,  # a multiple of TILE_ROWS
    Py_ssize_t n_features, const short* panels, Py_ssize_t n_atoms,
    float* out,  # n_rows x in_panels(n_atoms)
) noexcept nogil:
    cdef Py_ssize_t panel, tile, f, u, v, at, d = in_pairs(n_features), width = lanes(out)
    cdef Py_ssize_t stride = in_panels(n_atoms)
    cdef Mask[float] totals[2 * TILE_ROWS]
    cdef const short* pairs
    for panel in range(stride // panel_size()):
        at = panel * panel_size()
        for tile in range(n_rows // TILE_ROWS):
            for u in range(2 * TILE_ROWS):
                totals[u] = no_lanes(<const float*>out)
            for f in range(0, d, 2):
                pairs = panels + at * d + f * panel_size()
                for u in range(TILE_ROWS):
                    for v in range(2):
                        totals[2 * u + v] = totals[2 * u + v] + pair_products(
                            rows + (tile * TILE_ROWS + u) * d + f, pairs + 2 * v * width)
            for u in range(TILE_ROWS):
                for v in range(2):
                    store(out + (tile * TILE_ROWS + u) * stride + at + v * width,
                          as_floats(totals[2 * u + v]))
