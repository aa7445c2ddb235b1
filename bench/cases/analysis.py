"""Analysis coding and learning."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

import adl
from adl._core.threads.budget import thread_count
from bench.harness import SelfTimed, Shape, Trial, data_path
from bench.spams_peer import time_spams


def numpy_encode(X, W, k):
    scores = X @ W.T
    kept = np.sort(np.argpartition(np.abs(scores), -k, axis=1)[:, -k:], axis=1)
    values = np.take_along_axis(scores, kept, axis=1)
    return csr_array((values.ravel(), kept.ravel(), np.arange(len(X) + 1) * k), shape=scores.shape)


def numpy_soft_encode(X, W, alpha):
    scores = X @ W.T
    return csr_array(scores - scores.clip(-alpha, alpha))


def soft_encoding(shape):
    X, W = shape.problem()
    alpha = float(ndtri(1 - shape.n_nonzero / shape.n_atoms / 2))
    return Trial(
        ours=lambda: adl.analysis_encode(X, W, alpha=alpha),
        peers={"NumPy": lambda: numpy_soft_encode(X, W, alpha)},
        floor=lambda: X @ W.T,
    )


def encoding(shape):
    X, W = shape.problem()
    n_samples, n_atoms, k = len(X), len(W), shape.n_nonzero
    peers = {"NumPy argpartition": lambda: numpy_encode(X, W, k)}
    if (n_samples, n_atoms) == (2007, 300):  # the paper's Table 2; OMP's codes are its own
        peers["spams.omp"] = SelfTimed(
            lambda: time_spams("omp", X, W, threads=thread_count(None), repeats=10, L=k)
        )
    return Trial(
        ours=lambda: adl.analysis_encode(X, W, n_nonzero_coefs=k),
        peers=peers,
        floor=lambda: X @ W.T,
        quality=lambda codes: np.abs(codes.data).sum(dtype=float) / n_samples,
        quality_name="l1 norm",
    )


def learning(n_atoms, k, dtype, passes=20):
    """The whole fit, set-up included, against two products with the data for each pass."""
    X = np.load(data_path("usps.npz"))["X_train"].astype(dtype)
    W = np.ones((n_atoms, X.shape[1]), dtype)
    model = adl.ADL(n_atoms, n_nonzero_coefs=k, max_iter=passes, tol=0, random_state=0)
    return Trial(
        ours=lambda: model.fit(X),
        floor=lambda: [(X @ W.T).T @ X for _ in range(passes)] and None,
        quality=lambda model: model.n_iter_,
        quality_name="passes",
    )


CASES = {
    f"encode {n}x{d}, {m} atoms, {k} kept, {dtype}": partial(encoding, Shape(n, d, m, k, dtype))
    for n, d, m, k in [
        (1, 256, 300, 10),
        (2007, 256, 300, 10),
        (100_000, 64, 256, 8),
        (20_000, 256, 1024, 32),
        (2007, 256, 900, 600),
    ]
    for dtype in ("float32", "float64")
}
CASES |= {
    f"learn USPS, 900 atoms, {k} kept, {dtype}": partial(learning, 900, k, dtype)
    for k in (10, 600)
    for dtype in ("float32", "float64")
}

SWEEP = {
    "top-k": encoding,
    "soft": soft_encoding,
}
