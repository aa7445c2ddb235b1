# Batch OMP (Rubinstein, Zibulevsky and Elad, 2008): one GEMM for a block of signals, then each
# pursuit runs on the Gram matrix alone. Atoms have length one or zero.

from libc.math cimport sqrt
from libc.string cimport memset

from adl._core.blas cimport axpy, dot
from adl._core.dictionary cimport (
    Dictionary, aligned, block_rows, correlations, describe, length, observe, overlaps,
    subtract_overlaps, synthesise,
)
from adl._core.gains cimport best_gain
from adl._core.peaks cimport highest, mark_peaks, row_stride
from adl._core.screening cimport Screen, screened_atom, start_screen
from adl._core.support cimport (
    Support, append, fresh_given, least_pivot, list_size, move, place_support, solve,
    support_work_size, write_code,
)
from adl._core.vector cimport (
    Vec, broadcast, epsilon, lane_sum, lanes, largest, load, magnitude, real,
)


cdef inline Py_ssize_t omp_work_size(
    Py_ssize_t n_rows, Py_ssize_t n_atoms, Py_ssize_t n_features, Py_ssize_t limit
) noexcept nogil:
    cdef Py_ssize_t rows = 5 + block_rows(n_rows, n_atoms, n_features)
    return (16 + rows * row_stride(n_atoms) + support_work_size(limit) + list_size(limit)
            + list_size(n_features))


cdef inline real* admit(
    Support[real]* s, Py_ssize_t atom, real correlation, real squared_length, double norm
) noexcept nogil:
    """Add an atom, whose overlaps are in s.given, and refit by least squares.

    Returns the new direction as `append` does, or NULL if the atom offers only rounding error.
    """
    cdef Py_ssize_t j = 0
    cdef real pivot = squared_length - solve[real](s)
    cdef Vec[real] bulks = broadcast(<real>0), weights = bulks
    while j < s.size:  # the sizes of the terms that cancel in the correlation and in the pivot
        bulks = bulks + magnitude(load(s.coefs + j) * load(s.given + j))
        weights = weights + load(s.solved + j) * load(s.solved + j)
        j += lanes(s.coefs)
    cdef real bulk = lane_sum(bulks)
    if not pivot > least_pivot(<real>(squared_length * (1 + lane_sum(weights) / 4))):
        return NULL
    if not abs(correlation) > 4 * epsilon(s.coefs) * (norm * sqrt(squared_length) + bulk):
        return NULL
    move(s, <real>(correlation / pivot))
    return append(s, atom, <real>(correlation / pivot), pivot)


cdef inline void refine(
    Dictionary[real]* D, Support[real]* s, const real* x, const unsigned char* observed,
    double norm, real* signal,
) noexcept nogil:
    """Large coefficients cancel each other and lose digits; the true residual restores them."""
    cdef Py_ssize_t _, j, d = D.n_features
    cdef real* given
    if not s.size or length(s.coefs, s.size) <= 3 * norm:
        return
    for _ in range(2):
        synthesise(D, s, <const real*>s.coefs, signal)
        axpy(<real>-1, x, signal, d)
        observe(<const real*>signal, observed, d, signal)
        given = fresh_given[real](s)
        for j in range(s.size):
            given[j] = dot(D.atoms + s.atoms[j] * d, signal, d)
        solve[real](s)
        move(s, <real>1)


cdef inline void pursue(
    Dictionary[real]* D, const real* x, double norm, real* initial, Py_ssize_t limit, double bound,
    bint least_squares, Support[real]* s, Screen[real]* screen, real* zeros, real* signal,
) noexcept nogil:
    """Code one signal, of length `norm` above `bound`. Its correlations `initial` are consumed."""
    cdef Py_ssize_t j, atom
    cdef real* direction
    cdef real correlation, diagonal, advance
    cdef double energy = 1, goal = (bound / norm) ** 2  # as shares of the signal's
    mark_peaks(initial, D.n_atoms, True, screen.peaks)
    atom = highest(initial, D.n_atoms, True, screen.peaks)
    screen.initial, screen.useful = initial, False
    if least_squares:
        for j in range(D.stride):
            screen.reach[j] = 1
    elif D.n_atoms >= 512 and limit >= 8:
        start_screen(screen, D, <const real*>initial)
    while atom >= 0:
        diagonal = overlaps[real](D, s, atom)
        correlation = initial[atom]
        if not least_squares:
            for j in range(s.size):
                correlation -= s.given[j] * s.coefs[j]
        direction = admit(s, atom, correlation, diagonal, norm)
        if not direction or s.size == limit:
            return
        advance = correlation * direction[s.size - 1]
        if bound > 0:
            energy -= (advance / norm) ** 2
            if abs(energy - goal) < 32 * s.size * epsilon(x):  # too close to trust the running sum
                synthesise(D, s, <const real*>s.coefs, signal)
                axpy(<real>-1, x, signal, D.n_features)
                energy = (length(signal, D.n_features) / norm) ** 2
            if energy <= goal:
                return
        if least_squares:
            subtract_overlaps(D, s, <const real*>direction, <const real*>zeros, screen.bounds,
                              screen.peaks, signal)
            screen.reach[atom] = 0
            atom = best_gain(<const real*>screen.bounds, <real>-advance, <real>1, D.n_atoms, norm,
                             initial, screen.reach, screen.bounds, screen.peaks)
        else:
            atom = screened_atom[real](screen, D, s, norm)


cdef inline Py_ssize_t batch_omp(
    const real* X, Py_ssize_t n_rows, Py_ssize_t n_features, const real* atoms, Py_ssize_t n_atoms,
    const real* gram,  # from dictionary.fill_gram
    Py_ssize_t limit, double bound, bint least_squares,
    real* values, int* indices, int* counts,  # out: packed rows, and the length of each
    real* work,  # omp_work_size entries
) noexcept nogil:
    """Code each row with up to `limit` atoms, or until its residual's norm is within `bound`.

    Returns the number of non-zeros, or -1 if a signal or a coefficient is not finite.
    """
    cdef Dictionary[real] D
    cdef Support[real] s
    cdef Screen[real] screen
    cdef Py_ssize_t i, total = 0
    cdef double norm
    describe(&D, atoms, n_atoms, n_features, gram)
    cdef real* zeros = place_support(&s, limit, aligned(work))
    memset(zeros, 0, D.stride * sizeof(real))
    screen.stale = zeros + D.stride
    screen.reach = screen.stale + D.stride
    screen.bounds = screen.reach + D.stride
    screen.peaks = screen.bounds + D.stride
    screen.stale_coefs = screen.peaks + D.stride
    cdef real* signal = screen.stale_coefs + list_size(limit)
    cdef real* block = signal + list_size(n_features)
    cdef real* initial
    for i in range(n_rows):
        initial = correlations(&D, X, n_rows, i, block)
        norm = length(X + i * n_features, n_features)
        if not norm <= largest(X):
            return -1
        s.size = 0
        if norm > bound:
            pursue(&D, X + i * n_features, norm, initial, limit, bound, least_squares, &s, &screen,
                   zeros, signal)
            refine(&D, &s, X + i * n_features, NULL, norm, signal)
        counts[i] = write_code(&s, values + total, indices + total)
        if counts[i] < 0:
            return -1
        total += counts[i]
    return total
