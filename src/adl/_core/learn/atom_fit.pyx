"""Fitting atoms to fixed codes, by block coordinate descent (Mairal et al. 2010, algorithm 2)."""

from adl._core.simd.blas cimport axpy, gemv
from adl._core.simd.rows cimport length
from adl._core.simd.vector cimport real
from adl._core.threads.checkpoint cimport checkpoint

import numpy as np


def add_products(
    const real[:, ::1] X,  # in (n, d)
    const real[::1] values, const int[::1] indices, const int[::1] starts,  # in: CSR codes
    double[:, ::1] A, real[:, ::1] B,  # in and out (n_atoms, n_atoms) and (n_atoms, d)
):
    """With the codes Z, add Z'Z to A and Z'X to B."""
    cdef Py_ssize_t i, j, k
    cdef double* row
    with nogil:
        for i in range(X.shape[0]):
            if i % 256 == 255 and starts[i] - starts[i - 255] > 1e4:  # let Ctrl-C in
                checkpoint()
            for j in range(starts[i], starts[i + 1]):
                axpy[real](values[j], &X[i, 0], &B[indices[j], 0], X.shape[1])
                row = &A[indices[j], 0]
                for k in range(starts[i], starts[i + 1]):
                    row[indices[k]] += <double>values[j] * values[k]


def sweep(
    const double[:, ::1] A,  # in (n_atoms, n_atoms)
    double[:, ::1] pulls,  # in, and used up (n_atoms, d): B - A D
    double[:, ::1] atoms,  # in and out (n_atoms, d): D
    bint unit,  # whether atoms have length one, or may be shorter
    bint positive,  # whether their entries are held at zero or above
):
    """Move each atom in turn to where <D, A D> / 2 - <D, B> is least."""
    cdef Py_ssize_t k, f, d = atoms.shape[1]
    cdef double[:, ::1] steps = np.zeros((atoms.shape[0], d))
    cdef double* pull
    cdef double size
    with nogil:
        for k in range(atoms.shape[0]):
            if k % 64 == 63 and k * d > 1e5:  # let Ctrl-C in
                checkpoint()
            pull = &pulls[k, 0]
            if k:
                gemv[double](True, k, d, -1, &steps[0, 0], d, &A[k, 0], 1, pull)
            axpy[double](A[k, k], &atoms[k, 0], pull, d)
            for f in range(d if positive else 0):
                pull[f] = max(pull[f], 0)
            size = length(pull, d)
            size = size if unit else max(size, A[k, k])
            if size > 0:
                for f in range(d):
                    steps[k, f] = pull[f] / size - atoms[k, f]
                    atoms[k, f] = pull[f] / size
