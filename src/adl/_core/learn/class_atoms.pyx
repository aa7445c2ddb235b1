"""Kernels of the classifiers whose atoms belong to classes."""

from libc.math cimport exp, log
from libc.string cimport memcpy

from adl._core.simd.blas cimport axpy, dot
from adl._core.simd.vector cimport real

import numpy as np


def class_errors(
    const real[:, ::1] X, const real[:, ::1] atoms,  # in (n, d) and (n_atoms, d)
    const Py_ssize_t[::1] owners,  # in (n_atoms,): their classes, in order
    const real[::1] values, const int[::1] indices, const int[::1] starts,  # in: CSR codes
    double[:, ::1] out,  # out (n, n_classes)
):
    """out[i, c] = |x_i - (class c's part of code i) D|^2."""
    cdef Py_ssize_t i, j, owner, d = X.shape[1]
    cdef real[::1] work = np.empty(d, np.float32 if real is float else np.float64)
    cdef real* residual = &work[0]
    with nogil:
        for i in range(X.shape[0]):
            out[i, :] = dot(&X[i, 0], &X[i, 0], d)
            j = starts[i]
            while j < starts[i + 1]:
                owner = owners[indices[j]]
                memcpy(residual, &X[i, 0], d * sizeof(real))
                while j < starts[i + 1] and owners[indices[j]] == owner:
                    axpy[real](-values[j], &atoms[indices[j], 0], residual, d)
                    j += 1
                out[i, owner] = dot[real](residual, residual, d)


def log_loss(
    const real[::1] values, const int[::1] indices, const int[::1] starts,  # in: CSR codes
    const Py_ssize_t[::1] labels,  # in (n,)
    const double[:, ::1] model,  # in (n_atoms + 1, n_classes): the weights, then the bias
    double[:, ::1] slope,  # in and out, like the model
):
    """Of a logistic regression on the codes; adds its gradient to `slope`."""
    cdef Py_ssize_t i, j, c, last = model.shape[0] - 1, n_classes = model.shape[1]
    cdef double[::1] work = np.empty(n_classes)
    cdef double* logits = &work[0]
    cdef double top, total, loss = 0
    with nogil:
        for i in range(labels.shape[0]):
            memcpy(logits, &model[last, 0], n_classes * sizeof(double))
            for j in range(starts[i], starts[i + 1]):
                axpy[double](values[j], &model[indices[j], 0], logits, n_classes)
            top, total = logits[0], 0
            for c in range(n_classes):
                top = max(top, logits[c])
            loss += top - logits[labels[i]]
            for c in range(n_classes):
                logits[c] = exp(logits[c] - top)
                total += logits[c]
            loss += log(total)
            logits[labels[i]] -= total
            axpy[double](1 / total, logits, &slope[last, 0], n_classes)
            for j in range(starts[i], starts[i + 1]):
                axpy[double](values[j] / total, logits, &slope[indices[j], 0], n_classes)
    return loss
