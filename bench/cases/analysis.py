"""Analysis coding and learning."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

import adl
from bench.harness import Trial


def numpy_encode(X, W, k):
    scores = X @ W.T
    kept = np.sort(np.argpartition(np.abs(scores), -k, axis=1)[:, -k:], axis=1)
    values = np.take_along_axis(scores, kept, axis=1)
    return csr_array((values.ravel(), kept.ravel(), np.arange(len(X) + 1) * k), shape=scores.shape)


def encoding(n_samples, n_features, n_atoms, k, dtype):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_samples, n_features), dtype)
    W = rng.standard_normal((n_atoms, n_features), dtype)
    W /= np.linalg.norm(W, axis=1, keepdims=True)
    return Trial(
        ours=lambda: adl.analysis_encode(X, W, n_nonzero_coefs=k),
        peers={"NumPy argpartition": lambda: numpy_encode(X, W, k)},
        floor=lambda: X @ W.T,
        quality=lambda codes: np.abs(codes.data).sum(dtype=float) / n_samples,
        quality_name="l1 norm",
    )


CASES = {
    f"encode {n}x{d}, {m} atoms, {k} kept, {dtype}": partial(encoding, n, d, m, k, dtype)
    for n, d, m, k in [
        (1, 256, 300, 10),
        (2007, 256, 300, 10),
        (100_000, 64, 256, 8),
        (20_000, 256, 1024, 32),
        (2007, 256, 900, 600),
    ]
    for dtype in ("float32", "float64")
}
