# K-SVD's dictionary update (Wu and Kamata, eq. 9 to 14). The residuals R = X - Z D are kept
# current, so an atom d with coefficients g sees E = R + g d in the rows that use it, and E is never
# formed. With a mask, R is zero at the missing entries and d is cut down to each row's others.

from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from adl._core.pursuit.dictionary cimport aligned, length, observe
from adl._core.simd.blas cimport axpy, dot
from adl._core.simd.four_rows cimport add_four, dot_four, exchange_four
from adl._core.simd.vector cimport epsilon, largest, prefetch, real

cdef enum:
    ROWS_AHEAD = 12

cdef cppclass Users[T]:  # the samples that use one atom
    T* residuals
    const unsigned char* mask
    const int* rows
    T* coefs
    Py_ssize_t count, n_features
    T threshold
    T unit  # keeps the sums near one at any scale


cdef inline Py_ssize_t atom_update_work_size(Py_ssize_t n_features) noexcept nogil:
    return 4 * n_features + 16


cdef inline real* residual_of(Users[real]* users, Py_ssize_t i, Py_ssize_t soon) noexcept nogil:
    cdef Py_ssize_t d = users.n_features
    if 0 <= soon < users.count:
        prefetch(users.residuals + users.rows[soon] * d, min(d, 128) * sizeof(real))
    return users.residuals + users.rows[i] * d


cdef inline real tested(real projection, real squared_length, real threshold) noexcept nogil:
    """The least-squares coefficient (eq. 13), or zero if it fails the hypothesis test."""
    if squared_length == 1:
        return projection if abs(projection) > threshold else 0
    if squared_length > epsilon(&threshold) and abs(projection) > threshold * sqrt(squared_length):
        return projection / squared_length
    return 0


cdef inline void estimate_four(
    Users[real]* users, Py_ssize_t first, Py_ssize_t ahead, const real* atom, real overlap,
    real** rows, real* before, real* after,
) noexcept nogil:
    """Four users' residuals, and coefficients as they are and for `atom`; zeros past the last."""
    cdef Py_ssize_t j, i
    for j in range(4):
        i = min(first + j, users.count - 1)
        rows[j], before[j] = residual_of[real](users, i, i + ahead), users.coefs[i]
    dot_four[real](<const real**>rows, atom, users.n_features, after)
    for j in range(4):
        after[j] = tested[real](after[j] + before[j] * overlap, 1, users.threshold)
        if first + j >= users.count:
            before[j] = after[j] = 0


cdef inline real estimate_seen(
    Users[real]* users, Py_ssize_t i, const real* row, const real* old, const real* atom, real* seen
) noexcept nogil:
    """User i's coefficient for `atom`, whose observed entries go to `seen`."""
    cdef Py_ssize_t d = users.n_features
    observe(atom, users.mask + users.rows[i] * d, d, seen)
    return tested[real](dot(row, atom, d) + users.coefs[i] * dot(seen, old, d), dot(seen, seen, d),
                        users.threshold)


cdef inline void begin(
    Users[real]* users, const int* rows, real* coefs, Py_ssize_t count, real threshold,
    double inertia,
) noexcept nogil:
    users.rows, users.coefs, users.count, users.threshold = rows, coefs, count, threshold
    users.unit = min(1 / (length(coefs, count) + inertia), largest(coefs))


cdef inline void gather(
    Users[real]* users, const real* old, const real* atom, real* work
) noexcept nogil:
    """Refit the coefficients to `atom`, and sum their pull on it and its weights into `work`."""
    cdef Py_ssize_t i, f, d = users.n_features
    cdef real* total = work
    cdef real* weights = work + d
    cdef real* seen = work + 2 * d
    cdef real* row
    cdef const unsigned char* observed
    cdef real* rows[4]
    cdef real before[4]
    cdef real after[4]
    cdef real coef, along = 0, overlap = dot(old, atom, d), share, square
    memset(total, 0, 2 * d * sizeof(real))
    for i in range(min(users.count, <Py_ssize_t>ROWS_AHEAD)):
        residual_of[real](users, i, i)
    if not users.mask:
        for i in range((users.count + 3) // 4):
            estimate_four[real](users, 4 * i, ROWS_AHEAD, atom, overlap, rows, before, after)
            for f in range(4):
                after[f] *= users.unit
                along += after[f] * before[f]
            add_four[real](after, <const real**>rows, d, total, total)
        axpy(along, old, total, d)
        return
    for i in range(users.count):
        row, observed = residual_of[real](users, i, i + ROWS_AHEAD), users.mask + users.rows[i] * d
        coef = users.unit * estimate_seen[real](users, i, row, old, atom, seen)
        axpy(coef, row, total, d)
        share, square = coef * users.coefs[i], coef * coef
        for f in range(d):
            total[f] += observed[f] * share * old[f]
            weights[f] += observed[f] * square


cdef inline bint improve(
    Users[real]* users, const real* old, real* atom, double inertia, real* work
) noexcept nogil:
    """Refit `atom` to the sums of `gather` (eq. 14). False if it stays put."""
    cdef Py_ssize_t f, d = users.n_features
    cdef real* total = work
    cdef real* weights = work + d
    cdef real* seen = work + 2 * d
    cdef real share, unit = users.unit
    share = (inertia * unit) ** 2 + (epsilon(atom) if users.mask else 0)  # holds unseen entries
    for f in range(d):
        total[f] = total[f] * unit + share * old[f]
        total[f] /= weights[f] + share if users.mask else 1
    cdef double size = length(total, d)
    if not 0 < size <= largest(atom):
        return False
    for f in range(d):
        total[f] /= size
        seen[f] = total[f] - atom[f]
        atom[f] = total[f]
    return length(seen, d) > 64 * epsilon(atom)


cdef inline void refit(
    Users[real]* users, const real* old, const real* atom, real* work
) noexcept nogil:
    """Replace the old atom's part in each residual by the new one's."""
    cdef Py_ssize_t i, f, d = users.n_features
    cdef real* rows[4]
    cdef real before[4]
    cdef real after[4]
    cdef real* row
    cdef real was, now, overlap = dot(old, atom, d)
    # Backwards, since the last rows are still in the cache.
    if not users.mask:
        for i in range((users.count - 1) // 4 if users.count else -1, -1, -1):
            estimate_four[real](users, 4 * i, -ROWS_AHEAD, atom, overlap, rows, before, after)
            exchange_four[real](rows, d, before, old, after, atom)
            for f in range(min(users.count - 4 * i, 4)):
                users.coefs[4 * i + f] = after[f]
        return
    for i in range(users.count - 1, -1, -1):
        row, was = residual_of[real](users, i, i - ROWS_AHEAD), users.coefs[i]
        now = estimate_seen[real](users, i, row, old, atom, work + d)
        observe(old, users.mask + users.rows[i] * d, d, work)
        for f in range(d):
            row[f] += was * work[f] - now * work[d + f]
        users.coefs[i] = now


cdef inline void update_atom(
    real* atom, Py_ssize_t n_features,  # in and out, of length one
    real* residuals, const unsigned char* mask,  # in and out; NULL, or 1 where observed and else 0
    const int* rows, real* coefs, Py_ssize_t count,  # the atom's users; coefs are in and out
    Py_ssize_t steps, real threshold, double inertia,
    real* work,  # atom_update_work_size entries
) noexcept nogil:
    """Alternate up to `steps` times: once is approximate K-SVD, and the limit is the rank-1 SVD.

    Coefficients within `threshold` count for nothing and become zero. `inertia` is the norm of
    the coefficients of earlier samples, which hold the atom where it was.
    """
    cdef Users[real] users
    cdef Py_ssize_t _
    users.residuals, users.mask, users.n_features = residuals, mask, n_features
    begin(&users, rows, coefs, count, threshold, inertia)
    work = aligned(work)
    memcpy(work, atom, n_features * sizeof(real))
    for _ in range(steps):
        gather(&users, <const real*>work, <const real*>atom, work + n_features)
        if not improve(&users, <const real*>work, atom, inertia, work + n_features):
            break
    refit(&users, <const real*>work, <const real*>atom, work + n_features)
