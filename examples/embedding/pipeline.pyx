# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""A downstream extension that calls adl's kernels from its own threads."""

from cython.parallel cimport prange, threadid

cimport adl.cython_api as adl
from adl.cython_api cimport real

import numpy as np

cdef enum:
    THREADS = 2


cdef check(int status):
    if status != adl.OK:
        raise ValueError(f"adl returned status {status}")


cdef class Codes:
    """Room for one code a row, and each row's status."""

    cdef readonly values
    cdef int[:, ::1] indices
    cdef int[::1] counts, statuses
    cdef Py_ssize_t n_atoms

    def __init__(self, n_rows, n_atoms, width, dtype):
        self.values, self.n_atoms = np.empty((n_rows, width), dtype), n_atoms
        self.indices = np.empty((n_rows, width), np.intc)
        self.counts, self.statuses = np.empty((2, n_rows), np.intc)

    def dense(self):
        check(np.max(self.statuses))
        out = np.zeros((len(self.values), self.n_atoms), self.values.dtype)
        for i, count in enumerate(self.counts):
            out[i, self.indices[i, :count]] = self.values[i, :count]
        return out


def threshold(real[:, ::1] scores, Py_ssize_t k=0, real alpha=0):
    cdef Py_ssize_t i, n = scores.shape[1], size = adl.threshold_work_size(n)
    cdef Codes codes = Codes(len(scores), n, n, scores.base.dtype)
    cdef real[:, ::1] values = codes.values, work = np.empty((THREADS, size), scores.base.dtype)
    for i in prange(scores.shape[0], nogil=True, num_threads=THREADS):
        if k:
            codes.statuses[i] = adl.top_k(
                &scores[i, 0], n, k,
                &values[i, 0], &codes.indices[i, 0], &codes.counts[i], &work[threadid(), 0], size)
        else:
            codes.statuses[i] = adl.soft_threshold(
                &scores[i, 0], n, alpha,
                &values[i, 0], &codes.indices[i, 0], &codes.counts[i], &work[threadid(), 0], size)
    return codes


def analysis_encode(real[:, ::1] X, real[:, ::1] W, Py_ssize_t k, int threads=THREADS):
    cdef Py_ssize_t i, size = adl.analysis_work_size(1, len(W))
    cdef Codes codes = Codes(len(X), len(W), k, X.base.dtype)
    cdef real[:, ::1] values = codes.values, work = np.empty((threads, size), X.base.dtype)
    for i in prange(X.shape[0], nogil=True, num_threads=threads):
        codes.statuses[i] = adl.analysis_encode(
            &X[i, 0], 1, X.shape[1], &W[0, 0], W.shape[0], k, 0,
            &values[i, 0], &codes.indices[i, 0], &codes.counts[i], &work[threadid(), 0], size)
    return codes


def omp(real[:, ::1] X, real[:, ::1] D, Py_ssize_t k):
    cdef Py_ssize_t i, d = X.shape[1], n_atoms = D.shape[0]
    cdef real[::1] prepared = np.empty(adl.omp_prepared_size(n_atoms, d), X.base.dtype)
    check(adl.omp_prepare(&D[0, 0], n_atoms, d, &prepared[0], len(prepared)))
    cdef Py_ssize_t size = adl.omp_work_size(1, d, n_atoms, k)
    cdef Codes codes = Codes(len(X), n_atoms, k, X.base.dtype)
    cdef real[:, ::1] values = codes.values, work = np.empty((THREADS, size), X.base.dtype)
    for i in prange(X.shape[0], nogil=True, num_threads=THREADS):
        codes.statuses[i] = adl.omp(
            &X[i, 0], 1, d, &prepared[0], n_atoms, k, 0, False,
            &values[i, 0], &codes.indices[i, 0], &codes.counts[i], &work[threadid(), 0], size)
    return codes


def update_atom(
    real[::1] atom, real[:, ::1] residuals, int[::1] rows, real[::1] coefs, Py_ssize_t steps
):
    cdef real[::1] work = np.empty(adl.atom_update_work_size(len(atom)), atom.base.dtype)
    check(adl.update_atom(&atom[0], len(atom), &residuals[0, 0], len(residuals),
                          &rows[0], &coefs[0], len(rows), steps, &work[0], len(work)))
