"""One-against-one voting, from the samples' kernel with the support vectors."""

from adl._core.simd.blas cimport gemm
from adl._core.simd.vector cimport real

import numpy as np

cdef enum:
    BLOCK_SUMS = 65536  # of a block of samples; they stay in the second-level cache


cdef inline void score_sample(
    const real* votes, const real* leads, Py_ssize_t step, Py_ssize_t n_classes, double* out
) noexcept nogil:
    """As in libsvm, the lowest class wins a tied vote; the others are scored below it."""
    cdef Py_ssize_t c, winner = 0
    for c in range(1, n_classes):
        winner = c if votes[c * step] > votes[winner * step] else winner
    for c in range(n_classes):
        out[c] = votes[c * step] + leads[c * step] / (3 * (abs(leads[c * step]) + 1.0))
        if c != winner and votes[c * step] == votes[winner * step]:
            out[c] -= 2.0 / 3


def class_scores(
    const real[:, ::1] K,  # in (n_samples, n_support)
    const Py_ssize_t[::1] starts,  # in (n_classes + 1,): each class's first support vector
    const real[:, ::1] alphas,  # in (n_support, n_classes): the multipliers against each class
    const real[:, ::1] biases,  # in (n_classes, n_classes): [a, b] is added to a's lead over b
    double[:, ::1] out,  # out (n_samples, n_classes)
):
    """Votes, plus a confidence within 1/3; for two classes, 0 and the second's lead."""
    cdef Py_ssize_t n_classes = biases.shape[0], first = 0, n, a, b, i
    cdef Py_ssize_t block = min(K.shape[0], max(BLOCK_SUMS // (n_classes * n_classes), 16))
    dtype = np.float32 if real is float else np.float64
    cdef real[:, :, ::1] sums = np.zeros((n_classes, n_classes, block), dtype)  # [a, against, i]
    cdef real[:, ::1] votes = np.empty((n_classes, block), dtype), leads = np.empty_like(votes)
    cdef real lead, bias
    with nogil:
        while first < K.shape[0]:
            n = min(block, K.shape[0] - first)
            for a in range(n_classes):
                if starts[a + 1] > starts[a]:
                    gemm[real](True, True, n_classes, n, starts[a + 1] - starts[a],
                               1, &alphas[starts[a], 0], n_classes, &K[first, starts[a]],
                               K.shape[1], 0, &sums[a, 0, 0], block)
            votes[...] = 0
            leads[...] = 0
            for a in range(n_classes):
                for b in range(n_classes):
                    bias = biases[a, b]
                    for i in range(n):
                        lead = sums[a, b, i] - sums[b, a, i] + bias
                        votes[a, i] += <real>(lead > 0)
                        leads[a, i] += lead
            for i in range(n):
                if n_classes == 2:
                    out[first + i, 0], out[first + i, 1] = 0, leads[1, i]
                else:
                    score_sample(&votes[0, i], &leads[0, i], block, n_classes, &out[first + i, 0])
            first += n
