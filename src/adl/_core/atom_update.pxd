# K-SVD's dictionary update (Wu and Kamata, eq. 9 to 14). The residuals R = X - Z D are kept
# current, so an atom d with coefficients g sees E = R + g d in the rows that use it, and E is never
# formed. With a mask, R is zero at the missing entries and d is cut down to each row's others.

from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from adl._core.blas cimport axpy, dot
from adl._core.dictionary cimport aligned, length, observe
from adl._core.vector cimport epsilon, largest, prefetch, real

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
    cdef real coef, along = 0, squared_length = 1, overlap = dot(old, atom, d), share, square
    cdef real unit = users.unit
    memset(total, 0, 2 * d * sizeof(real))
    for i in range(min(users.count, <Py_ssize_t>ROWS_AHEAD)):
        residual_of[real](users, i, i)
    for i in range(users.count):
        row = residual_of[real](users, i, i + ROWS_AHEAD)
        if users.mask:
            observed = users.mask + users.rows[i] * d
            observe(<const real*>atom, observed, d, seen)
            squared_length, overlap = dot(seen, seen, d), dot(seen, old, d)
        coef = unit * tested(<real>(dot(row, atom, d) + users.coefs[i] * overlap), squared_length,
                             <real>users.threshold)
        axpy(coef, row, total, d)
        share, square = coef * users.coefs[i], coef * coef
        if users.mask:
            for f in range(d):
                total[f] += observed[f] * share * old[f]
                weights[f] += observed[f] * square
        else:
            along += share
    axpy(along, old, total, d)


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
    cdef const real* seen_old = <const real*>work if users.mask else old
    cdef const real* seen = <const real*>work + d if users.mask else atom
    cdef real* row
    cdef real before, after, squared_length = 1, overlap = dot(old, atom, d)
    for i in range(users.count - 1, -1, -1):  # the last rows are still in the cache
        row, before = residual_of[real](users, i, i - ROWS_AHEAD), users.coefs[i]
        if users.mask:
            observe(old, users.mask + users.rows[i] * d, d, work)
            observe(atom, users.mask + users.rows[i] * d, d, work + d)
            squared_length, overlap = dot(seen, seen, d), dot(seen, old, d)
        after = tested(<real>(dot(row, atom, d) + before * overlap), squared_length,
                       <real>users.threshold)
        for f in range(d):
            row[f] += before * seen_old[f] - after * seen[f]
        users.coefs[i] = after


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
