"""One-against-one voting, from the samples' kernel with the support vectors."""

from libc.string cimport memset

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
    const real[:, ::1] K, const Py_ssize_t[::1] starts, const real[:, ::1] alphas,
    const real[:, ::1] biases, double[:, ::1] out,
):
    """Votes, plus a confidence within 1/3; for two classes, 0 and the second's lead.

    Class c has the support vectors starts[c]..starts[c + 1]. alphas[j, c] is vector j's multiplier
    against class c, and biases[a, b] is added to a's lead over b.
    """
    cdef Py_ssize_t n_classes = biases.shape[0], first = 0, n, a, b, i
    cdef Py_ssize_t block = min(K.shape[0], max(BLOCK_SUMS // (n_classes * n_classes), 16))
    cdef real[::1] work = np.zeros(
        (n_classes + 2) * n_classes * block, np.float32 if real is float else np.float64
    )
    cdef real* votes = &work[0]
    cdef real* leads = votes + n_classes * block
    cdef real* sums = leads + n_classes * block  # (class, against class, sample)
    cdef const real* own
    cdef const real* other
    cdef real lead, bias
    with nogil:
        while first < K.shape[0]:
            n = min(block, K.shape[0] - first)
            for a in range(n_classes):
                if starts[a + 1] > starts[a]:
                    gemm[real](True, True, n_classes, n, starts[a + 1] - starts[a],
                               1, &alphas[starts[a], 0], n_classes, &K[first, starts[a]],
                               K.shape[1], 0, sums + a * n_classes * block, block)
            memset(votes, 0, 2 * n_classes * block * sizeof(real))
            for a in range(n_classes):
                for b in range(n_classes):
                    own = sums + (a * n_classes + b) * block
                    other, bias = sums + (b * n_classes + a) * block, biases[a, b]
                    for i in range(n):
                        lead = own[i] - other[i] + bias
                        votes[a * block + i] += <real>(lead > 0)
                        leads[a * block + i] += lead
            for i in range(n):
                if n_classes == 2:
                    out[first + i, 0], out[first + i, 1] = 0, leads[block + i]
                else:
                    score_sample[real](votes + i, leads + i, block, n_classes, &out[first + i, 0])
            first += n
