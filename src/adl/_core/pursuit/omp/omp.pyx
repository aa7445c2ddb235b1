"""Orthogonal matching pursuit of one chunk of rows, into packed codes.

Each returns how many rows it left unfinished, or -1 if it met a NaN or infinity.
"""

from adl._core.pursuit.dictionary cimport Atoms, describe_arrays, start_of
from adl._core.pursuit.greedy_step cimport Pursuit
from adl._core.pursuit.omp.batch_omp cimport Batch, batch_omp, lay_out_batch
from adl._core.pursuit.omp.residual_omp cimport Block, lay_out_block, residual_omp
from adl._core.pursuit.support cimport Codes, start_codes
from adl._core.simd.arena cimport Arena, allocate, measuring
from adl._core.simd.vector cimport real
from adl._core.threads.checkpoint cimport pass_on


def with_gram(
    const real[:, ::1] X, const real[:, ::1] atoms, const real[:, ::1] gram,
    const short[:, ::1] coarse, Py_ssize_t limit, double bound, bint least_squares,
    real[::1] values, int[::1] indices, int[::1] counts,  # out
):
    cdef Atoms[real] D
    cdef Batch[real] batch
    cdef Codes[real] codes
    cdef Arena arena = measuring()
    cdef Pursuit pursuit = Pursuit(limit, bound, least_squares)
    cdef Py_ssize_t unfinished, n = X.shape[0]
    describe_arrays[real](&D, atoms, gram)
    D.coarse = <const short*>NULL if coarse is None else &coarse[0, 0]
    start_codes(&codes, &values[0], &indices[0], &counts[0])
    lay_out_batch(&batch, &D, n, pursuit, &arena)
    _room = allocate(&arena)
    lay_out_batch(&batch, &D, n, pursuit, &arena)
    with nogil:
        unfinished = batch_omp(&D, &batch, &X[0, 0], n, &codes)
    pass_on(D.stopped)
    return unfinished


def without_gram(
    const real[:, ::1] X, const real[:, ::1] atoms, double precision, const float[:, ::1] singles,
    const unsigned char[:, ::1] mask, const unsigned char[:, ::1] square_bytes,
    Py_ssize_t limit, double bound, bint least_squares,
    real[::1] values, int[::1] indices, int[::1] counts,  # in and out
):
    cdef Atoms[real] D
    cdef Block[real] block
    cdef Codes[real] codes
    cdef Arena arena = measuring()
    cdef Pursuit pursuit = Pursuit(limit, bound, least_squares)
    cdef Py_ssize_t finite, n = X.shape[0]
    describe_arrays[real](&D, atoms, None)
    start_codes(&codes, &values[0], &indices[0], &counts[0])
    lay_out_block(&block, &D, n, pursuit, &arena)
    _room = allocate(&arena)
    lay_out_block(&block, &D, n, pursuit, &arena)
    block.singles = start_of[float](singles)
    block.fitter.precision = max(block.fitter.precision, precision)
    if mask is not None:
        block.mask, block.squares = &mask[0, 0], &square_bytes[0, 0]
    with nogil:
        finite = residual_omp(&D, &block, &X[0, 0], n, &codes)
    pass_on(D.stopped)
    return 0 if finite else -1
