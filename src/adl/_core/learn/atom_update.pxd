# K-SVD's dictionary update (Wu and Kamata, eq. 9 to 14). The residuals R = X - Z D are kept
# current, so an atom d with coefficients g sees E = R + g d in the rows that use it, and E is never
# formed. With a mask, R is zero at the missing entries and d is cut down to each row's others.
# There least squares may have no minimum: d moves its weight into a large user's gaps, whose
# coefficient grows without end. So a user counts as seeing at least part of its share of d.

from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from adl._core.simd.arena cimport Arena, arena_on, carve, entries_needed, measuring
from adl._core.simd.blas cimport axpy, dot
from adl._core.simd.rows cimport length, observe
from adl._core.simd.vector cimport epsilon, largest, prefetch, real

cdef enum:
    ROWS_AHEAD = 12

cdef cppclass Update[T]:  # of one atom, from the samples that use it
    Py_ssize_t n_features, n_users
    T* atom  # in and out (n_features), of length one
    const T* old  # in (n_features): the atom as the residuals know it
    T* residuals  # in and out (n_samples, n_features)
    const unsigned char* mask  # in, the same shape: 1 where observed; or NULL
    const int* rows  # in (n_users): ascending, if the update is shared among threads
    T* coefs  # in and out (n_users)
    T threshold  # coefficients within it count for nothing, and become zero
    double inertia  # the norm of earlier samples' coefficients, which hold the atom where it was
    T least_seen  # with a mask, that part: from 0 to 1
    T unit  # keeps the sums near one at any scale

cdef cppclass Sums[T]:  # over users; each is (n_features)
    T* pull  # E'g
    T* weights  # with a mask, g'g over the users that observe the feature
    T* seen  # scratch: the atom's entries that one user observes
    T* seen_old  # and the old atom's


cdef inline void lay_out(Sums[real]* sums, Arena* arena, Py_ssize_t n_features) noexcept nogil:
    carve(arena, &sums.pull, n_features)
    carve(arena, &sums.weights, n_features)
    carve(arena, &sums.seen, n_features)
    carve(arena, &sums.seen_old, n_features)


cdef inline void choose_unit(Update[real]* u) noexcept nogil:
    u.unit = min(1 / (length(u.coefs, u.n_users) + u.inertia), largest(u.coefs))


cdef inline real* residual_of(Update[real]* u, Py_ssize_t i, Py_ssize_t soon) noexcept nogil:
    cdef Py_ssize_t d = u.n_features
    if 0 <= soon < u.n_users:
        prefetch(u.residuals + u.rows[soon] * d, min(d, 128) * sizeof(real))
    return u.residuals + u.rows[i] * d


cdef inline real coefficient(
    Update[real]* u, Py_ssize_t i, const real* residual, real overlap, Sums[real]* sums
) noexcept nogil:
    """User i's least-squares coefficient (eq. 13), or zero if it fails the hypothesis test.

    `overlap` is <old, atom>. With a mask, this fills `seen` and `seen_old`.
    """
    cdef Py_ssize_t f, d = u.n_features
    cdef int n_seen = 0
    cdef real square, projection = dot[real](residual, u.atom, d)
    if not u.mask:
        projection += u.coefs[i] * overlap
        return projection if abs(projection) > u.threshold else 0
    observe[real](u.atom, u.mask + u.rows[i] * d, d, sums.seen)
    observe[real](u.old, u.mask + u.rows[i] * d, d, sums.seen_old)
    projection += u.coefs[i] * dot[real](sums.seen, u.old, d)
    square = dot[real](sums.seen, sums.seen, d)
    if square > epsilon(residual) and abs(projection) > u.threshold * sqrt(square):
        for f in range(d):
            n_seen += u.mask[u.rows[i] * d + f]
        return projection / max(square, u.least_seen * n_seen / d)
    return 0


cdef inline void gather(Update[real]* u, Sums[real]* sums) noexcept nogil:
    """Fit the coefficients to the atom, and sum their pull on it."""
    cdef Py_ssize_t i, f, d = u.n_features
    cdef real* residual
    cdef const unsigned char* observed
    cdef real coef, share, overlap = dot[real](u.old, u.atom, d)
    cdef double along = 0
    memset(sums.pull, 0, d * sizeof(real))
    memset(sums.weights, 0, d * sizeof(real))
    for i in range(min(u.n_users, <Py_ssize_t>ROWS_AHEAD)):
        residual_of[real](u, i, i)
    for i in range(u.n_users):
        residual = residual_of[real](u, i, i + ROWS_AHEAD)
        coef = u.unit * coefficient[real](u, i, residual, overlap, sums)
        share = coef * u.coefs[i]  # of the old atom, in E'g
        axpy[real](coef, residual, sums.pull, d)
        if u.mask:
            axpy[real](share, sums.seen_old, sums.pull, d)
            observed = u.mask + u.rows[i] * d
            for f in range(d):
                sums.weights[f] += observed[f] * coef * coef
        else:
            along += share
    axpy[real](along, u.old, sums.pull, d)


cdef inline bint move_atom(Update[real]* u, Sums[real]* sums) noexcept nogil:
    """Fit the atom to the sums, which are used up (eq. 14). False if it stays put."""
    cdef Py_ssize_t f, d = u.n_features
    cdef real* target = sums.pull
    cdef real* step = sums.seen
    cdef real hold = (u.inertia * u.unit) ** 2 + (epsilon(step) if u.mask else 0)  # if unseen too
    for f in range(d):
        target[f] = target[f] * u.unit + hold * u.old[f]
        target[f] /= sums.weights[f] + hold if u.mask else 1
    cdef double size = length(target, d)
    if not 0 < size <= largest(step):
        return False
    for f in range(d):
        target[f] /= size
        step[f] = target[f] - u.atom[f]
        u.atom[f] = target[f]
    return length(step, d) > 64 * epsilon(step)


cdef inline void refit(Update[real]* u, Sums[real]* sums) noexcept nogil:
    """Replace the old atom's part in each residual by the new one's."""
    cdef Py_ssize_t i, f, d = u.n_features
    cdef real* residual
    cdef const real* old = <const real*>sums.seen_old if u.mask else u.old
    cdef const real* atom = sums.seen if u.mask else u.atom
    cdef real was, now, overlap = dot[real](u.old, u.atom, d)
    for i in range(u.n_users - 1, -1, -1):  # backwards, since the last rows are still in the cache
        residual = residual_of[real](u, i, i - ROWS_AHEAD)
        was, now = u.coefs[i], coefficient[real](u, i, residual, overlap, sums)
        for f in range(d):
            residual[f] += was * old[f] - now * atom[f]
        u.coefs[i] = now


cdef inline Py_ssize_t atom_update_work_size(Py_ssize_t n_features) noexcept nogil:
    """Enough for either precision, since floats need the more entries to fill cache lines."""
    cdef Arena arena = measuring()
    cdef Sums[float] sums
    cdef float* old
    carve(&arena, &old, n_features)
    lay_out[float](&sums, &arena, n_features)
    return entries_needed(&arena, old)


cdef inline void update_atom(
    real* atom, Py_ssize_t n_features, real* residuals, const int* rows, real* coefs,
    Py_ssize_t n_users, Py_ssize_t steps, real* work,  # as in Update; atom_update_work_size entries
) noexcept nogil:
    """Alternate up to `steps` times: once is approximate K-SVD, and the limit is the rank-1 SVD."""
    cdef Arena arena = arena_on(work)
    cdef Update[real] u
    cdef Sums[real] sums
    cdef real* old
    cdef Py_ssize_t _
    carve(&arena, &old, n_features)
    lay_out[real](&sums, &arena, n_features)
    memcpy(old, atom, n_features * sizeof(real))
    u.atom, u.old, u.residuals, u.n_features = atom, old, residuals, n_features
    u.rows, u.coefs, u.n_users = rows, coefs, n_users
    u.mask, u.threshold, u.inertia = <const unsigned char*>NULL, 0, 0
    choose_unit[real](&u)
    for _ in range(steps):
        gather[real](&u, &sums)
        if not move_atom[real](&u, &sums):
            break
    refit[real](&u, &sums)
