"""Orthogonal matching pursuit of one chunk of rows.

Each returns how many rows it left unfinished, or -1 if it met a NaN or infinity.
"""

from adl._core.pursuit.dictionary cimport STOPPED, Checkpoint, start_of
from adl._core.pursuit.omp.batch_omp cimport batch_omp, omp_work_size, worth_screening
from adl._core.pursuit.omp.residual_omp cimport residual_omp, residual_omp_work_size
from adl._core.simd.vector cimport real
from adl._core.threads.checkpoint cimport checkpoint, pass_on

import numpy as np


def screens(Py_ssize_t n_atoms, Py_ssize_t steps, bint least_squares, bint single):
    """Whether the 16-bit Gram matrix makes such a pursuit faster."""
    return worth_screening(n_atoms, steps, least_squares, single)


def with_gram(
    const real[:, ::1] X, const real[:, ::1] atoms, const real[:, ::1] gram,
    const short[:, ::1] coarse, Py_ssize_t limit, double bound, bint least_squares,
    real[::1] values, int[::1] indices, int[::1] counts,
):
    cdef Py_ssize_t total, n = X.shape[0], d = X.shape[1], n_atoms = atoms.shape[0]
    cdef real[::1] work = np.empty(omp_work_size(n, n_atoms, d, limit), values.base.dtype)
    cdef const short* screen = <const short*>NULL if coarse is None else &coarse[0, 0]
    with nogil:
        total = batch_omp(&X[0, 0], n, d, &atoms[0, 0], n_atoms, &gram[0, 0], limit, bound,
                          least_squares, &values[0], &indices[0], &counts[0], &work[0], screen,
                          <Checkpoint>checkpoint)
    pass_on(total == STOPPED)
    return total


def without_gram(
    const real[:, ::1] X, const real[:, ::1] atoms, double precision, const float[:, ::1] singles,
    const unsigned char[:, ::1] mask, const unsigned char[:, ::1] square_bytes,
    Py_ssize_t limit, double bound, bint least_squares,
    real[::1] values, int[::1] indices, int[::1] counts,
):
    cdef Py_ssize_t total, n = X.shape[0], d = X.shape[1], n_atoms = atoms.shape[0]
    cdef real[::1] work = np.empty(residual_omp_work_size(n, n_atoms, d, limit), values.base.dtype)
    cdef const unsigned char* observed = NULL
    cdef const void* squares = NULL
    if mask is not None:
        observed, squares = &mask[0, 0], &square_bytes[0, 0]
    with nogil:
        total = residual_omp(&X[0, 0], n, d, &atoms[0, 0], n_atoms, precision,
                             start_of[float](singles), observed, squares, limit, bound,
                             least_squares, &values[0], &indices[0], &counts[0], &work[0],
                             <Checkpoint>checkpoint)
    pass_on(total == STOPPED)
    return min(total, 0)
