"""Plain NumPy twins of the analysis kernels."""

import numpy as np


def top_k(scores, k):
    kept = np.argsort(-np.abs(scores), axis=1, kind="stable")[:, :k]
    codes = np.zeros_like(scores)
    np.put_along_axis(codes, kept, np.take_along_axis(scores, kept, axis=1), axis=1)
    return codes


def soft_threshold(scores, alpha):
    return np.sign(scores) * np.maximum(np.abs(scores) - scores.dtype.type(alpha), 0)
