"""From packed sparse rows to CSR or a dense array."""

from libc.string cimport memset

from adl._core.simd.vector cimport real


def accumulate(int[::1] counts):
    """Replace counts by their running sums, and return the last."""
    cdef Py_ssize_t i
    for i in range(1, counts.shape[0]):
        counts[i] += counts[i - 1]
    return counts[counts.shape[0] - 1]


def scatter(
    const real[::1] values, const int[::1] indices, const int[::1] counts, real[:, ::1] out
):
    """Overwrite `out` with the rows, of which row i has the next counts[i] entries."""
    cdef Py_ssize_t i, j, start = 0
    with nogil:
        for i in range(out.shape[0]):
            memset(&out[i, 0], 0, out.shape[1] * sizeof(real))
            for j in range(start, start + counts[i]):
                out[i, indices[j]] = values[j]
            start += counts[i]
