# Shrinking a stack's codes C, given a pilot P: the codes of an estimate, or C itself. Row 0 holds
# the stack's mean patch, and entry 0 its mean, which stays.
#
# A code is scaled by g = s / (s + 1), where s = e^2 + slope e and e = (p / level)^2. With a ridge
# the rows are also regressed on each other, R = P P' (P P' + ridge I)^-1 C, and the result is
#     g C + restored (1 - g) R + refitted g (R - C).

from libc.math cimport powf

from adl._core.image.stack_algebra cimport Matrix, gram, multiply, part_of, sweep
from adl._core.simd.blas cimport dot
from adl._core.simd.vector cimport Vec, broadcast, lane_sum, lanes, load, store

cdef struct Rule:  # as in adl.image.filters.rule
    float level, slope, pooling, mean_energy, ridge, restored, refitted, overshoot, activity
    float lead_ridge
    bint favour_sparse

cdef struct Regression:
    Matrix gram  # (size, size)
    Matrix change  # like the codes
    float* places  # 0, 1, 2, ...
    float* pivots


cdef inline void regress(
    Matrix codes, Matrix pilot, Py_ssize_t size, float ridge, Regression* work
) noexcept nogil:
    """work.change = -(P P' + ridge I)^-1 C, so that R = C + ridge work.change.

    Where the ridge is lost in the rounding of P P', a larger one is inverted, and R tends to C.
    """
    cdef Py_ssize_t i
    cdef float rounding = 1e-5, trace = 0
    gram(pilot, size, work.gram)
    for i in range(size):
        trace += work.gram.values[i * (work.gram.ld + 1)]
    for i in range(size):
        work.gram.values[i * (work.gram.ld + 1)] += max(ridge, rounding * trace)
    sweep(work.gram, size, work.places, work.pivots)
    multiply(work.gram, codes, size, size, work.change)


cdef inline Vec[float] pooled_energy(Matrix column, Py_ssize_t size) noexcept nogil:
    """The mean square of one vector of atoms, over the rows after the first."""
    cdef Py_ssize_t i
    cdef Vec[float] code, total = broadcast(<float>0)
    for i in range(1, size):
        code = load(column.values + i * column.ld)
        total = total + code * code
    return total / broadcast(<float>max(size - 1, 1))


cdef inline float activity_factor(
    Matrix pilot, Py_ssize_t size, float noise_energy, float power
) noexcept nogil:
    """A power of the pilot's energy over a patch's noise, between a floor and a ceiling."""
    cdef Py_ssize_t i
    cdef float floor = 0.05, ceiling = 100, energy = 0
    cdef float* row
    for i in range(size):
        row = pilot.values + i * pilot.ld + 1  # without the patch's mean
        energy += dot(row, row, pilot.width - 1)
    return powf(min(floor + energy / (size * noise_energy), ceiling), power)


cdef inline float shrink_codes(
    Matrix codes,  # in and out, (size, atoms)
    Matrix pilot,  # in, the same; entry 0 is spoiled
    Py_ssize_t size, Py_ssize_t n_atoms, float sigma, Rule rule, Regression* work,
) noexcept nogil:
    """Return the sum of the squared gains."""
    cdef Py_ssize_t i, j, at
    if rule.activity:
        sigma *= activity_factor(pilot, size, n_atoms * sigma * sigma, rule.activity)
    cdef float mean = codes.values[0], unit = 1 / (rule.level * rule.level * sigma * sigma)
    cdef float ridge = rule.ridge * n_atoms * sigma * sigma
    cdef Vec[float] one = broadcast(<float>1), zero = broadcast(<float>0), kept = zero
    cdef Vec[float] code, guess, own, pooled, energy, loss, gain, change
    codes.values[0] = pilot.values[0] = 0
    if ridge:
        regress(codes, pilot, size, ridge, work)
    for j in range(codes.width // lanes(codes.values)):
        at = j * lanes(codes.values)
        own, pooled = broadcast(unit * rule.mean_energy), zero
        for i in range(size):
            if i == 1:
                own = broadcast(unit * (<float>1 - rule.pooling))
                pooled = broadcast(unit * rule.pooling) * pooled_energy(
                    part_of(pilot, -1, at), size
                )
            code, guess = load(codes.values + at), load(pilot.values + at)
            guess = guess + broadcast(rule.overshoot) * (guess - code)
            energy = own * guess * guess + pooled
            loss = one / (energy * (energy + broadcast(rule.slope)) + one)
            gain, change = one - loss, broadcast(ridge) * load(work.change.values + at)
            kept = kept + gain * gain
            store(codes.values + at, gain * (code + broadcast(rule.refitted) * change)
                  + broadcast(rule.restored) * loss * (code + change))
            at += codes.ld
    codes.values[0] = mean
    return 1 + lane_sum(kept)
