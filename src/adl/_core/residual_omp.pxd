# OMP without a Gram matrix: for masked signals, each of which has a Gram matrix of its own, for
# huge dictionaries, and for few signals. A block of signals advances in step, so that one GEMM
# correlates all their new directions with the atoms. Atoms have length one or zero.

from libc.string cimport memcpy, memset

from adl._core.blas cimport axpy, correlate, dot
from adl._core.dictionary cimport Dictionary, aligned, describe, length, observe, synthesise
from adl._core.gains cimport best_gain
from adl._core.greedy_step cimport admit, refine
from adl._core.peaks cimport row_stride
from adl._core.support cimport (
    Support, fresh_given, list_size, place_support, support_work_size, write_code,
)
from adl._core.vector cimport largest, real

cdef enum:
    MOST_ROWS = 128
    BLOCK_ENTRIES = 4194304

cdef cppclass Pursuit[T]:
    Support[T] support
    const unsigned char* observed  # NULL if all entries are
    T* residual
    T* correlations
    T* distances
    T advance  # along the newest direction
    double norm


cdef inline Py_ssize_t signal_work_size(
    Py_ssize_t n_atoms, Py_ssize_t n_features, Py_ssize_t limit
) noexcept nogil:
    return support_work_size(limit) + 3 * row_stride(n_atoms) + 2 * list_size(n_features)


cdef inline Py_ssize_t rows_in_step(
    Py_ssize_t n_rows, Py_ssize_t n_atoms, Py_ssize_t n_features, Py_ssize_t limit
) noexcept nogil:
    cdef Py_ssize_t fitting = BLOCK_ENTRIES // signal_work_size(n_atoms, n_features, limit)
    return min(n_rows, <Py_ssize_t>MOST_ROWS, max(fitting, 32))


cdef inline Py_ssize_t residual_omp_work_size(
    Py_ssize_t n_rows, Py_ssize_t n_atoms, Py_ssize_t n_features, Py_ssize_t limit
) noexcept nogil:
    return 16 + row_stride(n_atoms) + (rows_in_step(n_rows, n_atoms, n_features, limit)
                                       * signal_work_size(n_atoms, n_features, limit))


cdef inline bint extend(
    Dictionary[real]* D, Pursuit[real]* p, Py_ssize_t atom, Py_ssize_t limit, double bound,
    real* direction,  # out: the unit vector that the atom adds to the span
) noexcept nogil:
    """Add an atom and update the residual. Returns whether the pursuit goes on."""
    cdef Py_ssize_t j, d = D.n_features
    cdef Support[real]* s = &p.support
    cdef real* given = fresh_given[real](s)
    observe(D.atoms + atom * d, p.observed, d, direction)
    for j in range(s.size):
        given[j] = dot(D.atoms + s.atoms[j] * d, direction, d)
    cdef real correlation = dot(direction, p.residual, d)
    cdef real* weights = admit(s, atom, correlation, <real>dot(direction, direction, d), p.norm)
    if not weights or s.size == limit:
        return False
    synthesise(D, s, <const real*>weights, direction)
    observe(<const real*>direction, p.observed, d, direction)
    p.advance = correlation * weights[s.size - 1]
    p.distances[atom] = 0
    axpy(<real>-p.advance, direction, p.residual, d)
    return bound == 0 or length(p.residual, d) > bound


cdef inline void measure_atoms(
    Dictionary[real]* D, const real* squares, Pursuit[real]* pursuits, Py_ssize_t n,
    real* directions, real* products,
) noexcept nogil:
    """Give each pursuit the atoms' squared lengths over its observed entries."""
    cdef Py_ssize_t i, j, d = D.n_features
    if squares:
        for i in range(n):
            for j in range(d):
                directions[i * d + j] = pursuits[i].observed[j] != 0
        correlate(directions, n, d, squares, D.n_atoms, products, D.stride)
    for i in range(n):
        for j in range(D.stride):
            pursuits[i].distances[j] = products[i * D.stride + j] if squares else 1


cdef inline void pursue_in_step(
    Dictionary[real]* D, Pursuit[real]* pursuits, Py_ssize_t n, Py_ssize_t limit, double bound,
    bint least_squares, real* directions, real* products, real* peaks,
) noexcept nogil:
    cdef int running[MOST_ROWS]
    cdef Py_ssize_t i, atom, n_running = 0, d = D.n_features
    cdef Pursuit[real]* p
    cdef real* product
    cdef real shrink = 0
    for i in range(n):  # the first direction is the signal, which brings c from zero to its start
        p = pursuits + i
        if p.norm > bound:
            memset(p.correlations, 0, D.stride * sizeof(real))
            memcpy(directions + n_running * d, p.residual, d * sizeof(real))
            p.advance = -1
            running[n_running] = i
            n_running += 1
    while n_running:
        correlate(directions, n_running, d, D.atoms, D.n_atoms, products, D.stride)
        n, n_running = n_running, 0
        for i in range(n):
            p, product = pursuits + running[i], products + i * D.stride
            atom = best_gain(<const real*>product, <real>p.advance, shrink, D.n_atoms, p.norm,
                             p.correlations, p.distances, product, peaks)
            if atom >= 0 and extend(D, p, atom, limit, bound, directions + n_running * d):
                running[n_running] = running[i]
                n_running += 1
        shrink = least_squares


cdef inline Py_ssize_t residual_omp(
    const real* X, Py_ssize_t n_rows, Py_ssize_t n_features, const real* atoms, Py_ssize_t n_atoms,
    const unsigned char* mask, const real* squares,  # both NULL, or like X and the atoms squared
    Py_ssize_t limit, double bound, bint least_squares,
    real* values, int* indices, int* counts,  # out: packed rows, and the length of each
    real* work,  # residual_omp_work_size entries
) noexcept nogil:
    """As batch_omp, over the entries of X where the mask is not zero."""
    cdef Dictionary[real] D
    cdef Pursuit[real] pursuits[MOST_ROWS]
    cdef Pursuit[real]* p
    cdef Py_ssize_t i, n, first = 0, total = 0, d = n_features
    cdef Py_ssize_t size = rows_in_step(n_rows, n_atoms, d, limit)
    describe(&D, atoms, n_atoms, d, <const real*>NULL)
    cdef real* peaks = aligned(work)
    cdef real* products = peaks + D.stride
    cdef real* directions = products + size * D.stride
    work = directions + size * list_size(d)
    memset(products, 0, size * D.stride * sizeof(real))
    for i in range(size):
        p = pursuits + i
        p.residual = work
        p.correlations = work + list_size(d)
        p.distances = p.correlations + D.stride
        work = place_support(&p.support, limit, p.distances + D.stride)
    while first < n_rows:
        n = min(size, n_rows - first)
        for i in range(n):
            p = pursuits + i
            p.support.size = 0
            p.observed = mask + (first + i) * d if mask else NULL
            observe(X + (first + i) * d, p.observed, d, p.residual)
            p.norm = length(p.residual, d)
            if not p.norm <= largest(X):
                return -1
        measure_atoms(&D, squares, &pursuits[0], n, directions, products)
        pursue_in_step(&D, &pursuits[0], n, limit, bound, least_squares, directions, products,
                       peaks)
        for i in range(n):
            p = pursuits + i
            refine(&D, &p.support, X + (first + i) * d, p.observed, p.norm, p.residual)
            counts[first + i] = write_code(&p.support, values + total, indices + total)
            if counts[first + i] < 0:
                return -1
            total += counts[first + i]
        first += n
    return total
