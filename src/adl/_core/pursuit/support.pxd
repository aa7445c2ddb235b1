# The atoms that a pursuit has chosen, their coefficients, and the inverse M of the Cholesky factor
# of their Gram matrix G, so that G^-1 = M'M. Solving then takes two products, which vectorise,
# where substitution would not. Row j of M has j + 1 entries, padded with zeros to whole vectors.

from libc.math cimport sqrt

from adl._core.simd.arena cimport Arena, carve
from adl._core.simd.blas cimport dot
from adl._core.simd.vector cimport Vec, broadcast, lane_sum, lanes, largest, load, real, store

cdef cppclass Support[T]:
    Py_ssize_t size
    int* atoms
    T* coefs
    T* factor
    T* given  # the right-hand side of `solve`
    T* halfway
    T* solved

cdef cppclass Codes[T]:  # rows of non-zeros, packed end to end and sorted by atom within a row
    T* values
    int* indices
    int* counts  # one a row
    Py_ssize_t size  # non-zeros so far


cdef inline void lay_out_support(Support[real]* s, Py_ssize_t limit, Arena* arena) noexcept nogil:
    """An empty support of up to `limit` atoms."""
    s.size = 0
    carve[int](arena, &s.atoms, limit + 1)
    carve[real](arena, &s.coefs, limit + 1)
    carve[real](arena, &s.given, limit + 1)
    carve[real](arena, &s.halfway, limit + 1)
    carve[real](arena, &s.solved, limit + 1)
    carve[real](arena, &s.factor, row_start(s.coefs, limit))


cdef inline Py_ssize_t row_length(const real* like, Py_ssize_t j) noexcept nogil:
    return (j | (lanes(like) - 1)) + 1


cdef inline Py_ssize_t row_start(const real* like, Py_ssize_t j) noexcept nogil:
    """The sum of the lengths of the rows before j."""
    return row_length(like, j) * (j + (j & (lanes(like) - 1))) >> 1


cdef inline real* factor_row(real* factor, Py_ssize_t j) noexcept nogil:
    return factor + row_start(factor, j)


cdef inline real inverse_trace(Support[real]* s) noexcept nogil:
    """The trace of G^-1, which is large if the atoms are nearly dependent."""
    return dot[real](s.factor, s.factor, row_start(s.factor, s.size))


cdef inline bint holds(Support[real]* s, int atom) noexcept nogil:
    cdef Py_ssize_t j
    cdef int matches = 0
    for j in range(s.size):
        matches += s.atoms[j] == atom
    return matches


cdef inline real* fresh_given(Support[real]* s) noexcept nogil:
    """`given`, with its padding cleared, for the caller to fill."""
    store(s.given + (s.size & -lanes(s.given)), broadcast(<real>0))
    return s.given


cdef inline real explained(Support[real]* s) noexcept nogil:
    """given . coefs."""
    cdef Py_ssize_t i = 0
    cdef Vec[real] total = broadcast(<real>0)
    while i < s.size:
        total = total + load(s.given + i) * load(s.coefs + i)
        i += lanes(s.coefs)
    return lane_sum(total)


cdef inline real solve(Support[real]* s) noexcept nogil:
    """solved = G^-1 given. Returns given . solved."""
    cdef Py_ssize_t i, j, n = s.size, width = lanes(s.factor)
    cdef const real* given = s.given
    cdef real* halfway = s.halfway
    cdef real* row = s.factor
    cdef Vec[real] total, other
    cdef real entry, form = 0
    for j in range(n):
        total = load(row) * load(given)
        i = width
        while i <= j:
            total = total + load(row + i) * load(given + i)
            i += width
        entry = lane_sum(total)
        halfway[j] = entry
        form += entry * entry
        row += i
    i = 0
    while i < n:
        total = broadcast(<real>0)
        other = total
        row = factor_row(s.factor, i) + i
        j = i
        while j + 1 < n:
            total = total + broadcast(<real>halfway[j]) * load(row)
            other = other + broadcast(<real>halfway[j + 1]) * load(row + row_length(row, j))
            row += 2 * row_length(row, j)
            j += 2
        if j < n:
            total = total + broadcast(<real>halfway[j]) * load(row)
        store(s.solved + i, total + other)
        i += width
    return form


cdef inline void move(Support[real]* s, real step) noexcept nogil:
    """coefs -= step * solved."""
    cdef Py_ssize_t i = 0
    while i < s.size:
        store(s.coefs + i, load(s.coefs + i) - broadcast(step) * load(s.solved + i))
        i += lanes(s.coefs)


cdef inline real* append(Support[real]* s, Py_ssize_t atom, real coef, real pivot) noexcept nogil:
    """Add a new atom, whose overlaps with the support were just solved for.

    `pivot` is its squared distance from the support's span. Returns the new row of M: the
    combination of atoms that has length one and is orthogonal to that span.
    """
    cdef Py_ssize_t i = 0, n = s.size, width = lanes(s.coefs)
    cdef real* row = factor_row(s.factor, n)
    cdef real scale = 1 / sqrt(pivot)
    if n & (width - 1) == 0:
        store(row + n, broadcast(<real>0))
        store(s.coefs + n, broadcast(<real>0))
    while i < n:
        store(row + i, broadcast(<real>-scale) * load(s.solved + i))
        i += width
    row[n] = scale
    s.atoms[n] = atom
    s.coefs[n] = coef
    s.size = n + 1
    return row


cdef inline void close_gap(real* entries, Py_ssize_t place, Py_ssize_t n) noexcept nogil:
    """Delete one of n entries, leaving a zero at the end."""
    cdef Py_ssize_t i
    for i in range(place, n - 1):
        entries[i] = entries[i + 1]
    entries[n - 1] = 0


cdef inline void remove(Support[real]* s, Py_ssize_t place) noexcept nogil:
    """Drop an atom: rotations gather its column of M into one row, which is discarded."""
    cdef Py_ssize_t i, j, n = s.size
    cdef real* gathered = s.halfway
    cdef real* turned = s.solved
    cdef real* row = factor_row(s.factor, place)
    cdef real* above
    cdef double length
    cdef real cosine, sine
    for i in range(row_length(row, n - 1)):
        gathered[i] = row[i] if i <= place else 0
    for j in range(place + 1, n):
        above, row = row, row + row_length(row, j - 1)
        length = sqrt(<double>gathered[place] * gathered[place] + <double>row[place] * row[place])
        cosine, sine = gathered[place] / length, row[place] / length
        for i in range(row_length(row, j)):
            turned[i] = cosine * row[i] - sine * gathered[i]
            gathered[i] = sine * row[i] + cosine * gathered[i]
        for i in range(place):
            above[i] = turned[i]
        for i in range(place, j):
            above[i] = turned[i + 1]
        s.atoms[j - 1] = s.atoms[j]
    close_gap(s.coefs, place, n)
    s.size = n - 1


cdef inline void drop_below(Support[real]* s, real level) noexcept nogil:
    """Forget the coefficients no larger than `level`. M is no longer valid afterwards."""
    cdef Py_ssize_t j, n = 0
    for j in range(s.size):
        s.atoms[n], s.coefs[n] = s.atoms[j], s.coefs[j]
        n += not abs(s.coefs[j]) <= level
    s.size = n


cdef inline void start_codes(
    Codes[real]* codes, real* values, int* indices, int* counts
) noexcept nogil:
    codes.values, codes.indices, codes.counts, codes.size = values, indices, counts, 0


cdef inline bint write_code(Support[real]* s, Codes[real]* codes, Py_ssize_t row) noexcept nogil:
    """Add the support's non-zeros as the next row. False if one is not finite."""
    cdef Py_ssize_t i, j, first
    cdef int ranks[8]
    for j in range(s.size):
        if not 0 < abs(s.coefs[j]) <= largest(s.coefs):
            if s.coefs[j] != 0:
                return False
            drop_below[real](s, 0)
            return write_code(s, codes, row)
    for first in range(0, s.size, 8):  # eight at a time, which compiles to vector comparisons
        for i in range(8):
            ranks[i] = 0
        for j in range(s.size):
            for i in range(8):
                ranks[i] += s.atoms[j] < s.atoms[first + i]
        for i in range(min(8, s.size - first)):
            codes.indices[codes.size + ranks[i]] = s.atoms[first + i]
            codes.values[codes.size + ranks[i]] = s.coefs[first + i]
    codes.counts[row] = s.size
    codes.size += s.size
    return True
