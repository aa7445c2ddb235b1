"""Relaxing missing pixels towards the least |Laplacian|^2, with mirrored borders."""

cdef float OVERSHOOT = 1.7


def relax(float[:, ::1] plane, const unsigned char[:, ::1] missing, float[:, ::1] laplacian):
    """One sweep of successive over-relaxation, which keeps `laplacian` up to date."""
    cdef Py_ssize_t y, x, up, down, left, right, degree
    cdef Py_ssize_t height = plane.shape[0], width = plane.shape[1]
    cdef float change
    with nogil:
        for y in range(height):
            up, down = max(y - 1, 0), min(y + 1, height - 1)
            for x in range(width):
                if not missing[y, x]:
                    continue
                left, right = max(x - 1, 0), min(x + 1, width - 1)
                degree = down - up + right - left
                change = OVERSHOOT / (degree * degree + degree) * (
                    4 * laplacian[y, x] - laplacian[up, x] - laplacian[down, x]
                    - laplacian[y, left] - laplacian[y, right]
                )
                plane[y, x] += change
                laplacian[up, x] += change
                laplacian[down, x] += change
                laplacian[y, left] += change
                laplacian[y, right] += change
                laplacian[y, x] -= 4 * change
