# Finding OMP's next atom from one Gram row a step instead of all the support's rows.
#
# The correlations are c = c0 - G z. We keep c~ = c0 - G z~, where z~ holds each coefficient as it
# was on entry or at the last refresh, and n_i = |G_i|^2 over the support. By Cauchy-Schwarz,
#     |c_i| <= |c~_i| + |z - z~| sqrt(n_i) <= |c~_i| + |z - z~| (n_i / t + t) / 2   for any t > 0.
# Only atoms whose bound reaches the best correlation so far are evaluated, so the choice is exact.

from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from adl._core.dictionary cimport Dictionary, subtract_overlaps
from adl._core.peaks cimport (
    block_count, block_size, block_vectors, highest, lowest_bit, reaching,
)
from adl._core.support cimport Support
from adl._core.vector cimport (
    Vec, bits, broadcast, lanes, largest, load, magnitude, maximum, real, store,
)

cdef cppclass Screen[T]:
    const T* initial  # c0
    T* stale  # c~
    T* stale_coefs  # z~
    T* reach  # n
    T* bounds
    T* peaks
    Py_ssize_t evaluated  # since the last refresh
    Py_ssize_t age  # steps since the last refresh
    bint useful


cdef inline void start_screen(
    Screen[real]* screen, Dictionary[real]* D, const real* initial
) noexcept nogil:
    screen.initial = initial
    screen.evaluated = screen.age = 0
    screen.useful = True
    memcpy(screen.stale, initial, D.stride * sizeof(real))
    memset(screen.reach, 0, D.stride * sizeof(real))


cdef inline void update_bounds(
    Screen[real]* screen, const real* row, Py_ssize_t n_atoms, real coef, real slope
) noexcept nogil:
    """Take a Gram row into c~ and n, and set bounds = |c~| + slope * n."""
    cdef Py_ssize_t block, v, at, width = lanes(row)
    cdef real* stale = screen.stale
    cdef real* reach = screen.reach
    cdef real* bounds = screen.bounds
    cdef real* peaks = screen.peaks
    cdef Vec[real] overlap, c, n, peak
    for block in range(block_count(row, n_atoms)):
        peak = broadcast(<real>0)
        for v in range(block_vectors(row)):
            at = block * block_size(row) + v * width
            overlap = load(row + at)
            c = load(stale + at) - broadcast(coef) * overlap
            n = load(reach + at) + overlap * overlap
            store(stale + at, c)
            store(reach + at, n)
            c = magnitude(c) + broadcast(slope) * n
            store(bounds + at, c)
            peak = maximum(peak, c)
        store(peaks + block * width, peak)


cdef inline real exact_size(
    Dictionary[real]* D, Support[real]* s, const real* initial, Py_ssize_t atom
) noexcept nogil:
    cdef Py_ssize_t j = 0
    cdef const real* column = D.gram + atom
    cdef real even = initial[atom], odd = 0
    while j + 1 < s.size:
        even -= s.coefs[j] * column[s.atoms[j] * D.stride]
        odd -= s.coefs[j + 1] * column[s.atoms[j + 1] * D.stride]
        j += 2
    if j < s.size:
        even -= s.coefs[j] * column[s.atoms[j] * D.stride]
    return abs(even + odd)


cdef inline Py_ssize_t best_within_bounds(
    Screen[real]* screen, Dictionary[real]* D, Support[real]* s, real slack, Py_ssize_t budget
) noexcept nogil:
    """The best atom, given |c| <= bounds + slack; -1 if that takes more than `budget` in all."""
    cdef Py_ssize_t block, atom, first, width = lanes(screen.bounds)
    cdef Py_ssize_t best = highest(screen.bounds, D.n_atoms, False, screen.peaks)
    cdef unsigned long long found
    if best < 0:
        return -1
    cdef real size, top = exact_size(D, s, screen.initial, best)
    screen.bounds[best] = -largest(screen.bounds)
    for block in range(block_count(screen.bounds, D.n_atoms)):
        if not bits(load(screen.peaks + block * width) >= broadcast(<real>(top - slack))):
            continue
        first = block * block_size(screen.bounds)
        found = reaching(screen.bounds + first, <real>(top - slack), False)
        while found:
            atom = first + lowest_bit(found)
            found &= found - 1
            screen.evaluated += 1
            if screen.evaluated > budget or atom >= D.n_atoms:
                return -1
            size = exact_size(D, s, screen.initial, atom)
            if size > top or (size == top and atom < best):
                best, top = atom, size
    return best


cdef inline Py_ssize_t screened_atom(
    Screen[real]* screen, Dictionary[real]* D, Support[real]* s, double norm
) noexcept nogil:
    """The atom most correlated with the residual, just after an atom has joined the support."""
    cdef Py_ssize_t j, best, newest = s.size - 1, atom = s.atoms[newest]
    cdef Py_ssize_t budget = D.n_atoms // (2 * lanes(s.coefs))  # about the cost of a refresh
    cdef double change, drift = 0, typical = sqrt(<double>s.size / D.n_features)
    if screen.useful:
        screen.stale_coefs[newest] = s.coefs[newest]
        for j in range(newest):
            change = (s.coefs[j] - screen.stale_coefs[j]) * (1 / norm)
            drift += change * change
        drift = norm * sqrt(drift)
        screen.reach[atom] = -D.n_features  # its correlation is zero from now on
        update_bounds(screen, D.gram + atom * D.stride, D.n_atoms, <real>s.coefs[newest],
                      <real>(drift / (2 * typical)))
        best = best_within_bounds(screen, D, s, <real>(drift * typical / 2), budget)
        screen.age += 1
        if best >= 0:
            return best
        screen.useful = screen.age > 1  # coherent atoms defeat the bound at once
    subtract_overlaps(D, s, <const real*>s.coefs, screen.initial, screen.stale, screen.peaks,
                      <real*>NULL)
    memcpy(screen.stale_coefs, s.coefs, s.size * sizeof(real))
    screen.evaluated = screen.age = 0
    return highest(screen.stale, D.n_atoms, True, screen.peaks)
