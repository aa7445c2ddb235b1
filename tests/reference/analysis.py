"""Plain NumPy twins of the analysis kernels."""

import numpy as np


def top_k(scores, k):
    kept = np.argsort(-np.abs(scores), axis=1, kind="stable")[:, :k]
    codes = np.zeros_like(scores)
    np.put_along_axis(codes, kept, np.take_along_axis(scores, kept, axis=1), axis=1)
    return codes


def soft_threshold(scores, alpha):
    return np.sign(scores) * np.maximum(np.abs(scores) - scores.dtype.type(alpha), 0)


def penalty(W, logdet, coherence, frobenius=0):
    free = max(0.7, np.sqrt(1 - len(W) ** (-2 / max(W.shape[1] - 1, 1))))
    excess = np.maximum(np.abs(W @ W.T) - free, 0) * (1 - np.eye(len(W)))
    log_det = 2 * np.log(np.linalg.svd(W, compute_uv=False)).sum()
    return -logdet * log_det + coherence * (excess**2).sum() + frobenius * (W**2).sum()


def statistics(X, W, k, alpha):
    scores = X @ W.T
    codes = top_k(scores, k) if k else soft_threshold(scores, alpha)
    return codes.T @ X, ((scores - codes) ** 2).sum() + 2 * alpha * np.abs(codes).sum()
