"""Synthesis coding."""

from functools import cache, partial

import imageio.v3 as iio
import numpy as np
from scipy.optimize import linprog
from sklearn.feature_extraction.image import extract_patches_2d

import adl
from adl._core.threads.budget import thread_count
from bench.harness import SelfTimed, Shape, Trial, data_path
from bench.spams_peer import time_spams


def spams(function, *arrays, **options):
    return SelfTimed(lambda: time_spams(function, *arrays, threads=thread_count(None), **options))


@cache
def barbara(n_patches=40_000):
    """Random 8x8 patches, less their means, in 0...1."""
    image = iio.imread(data_path("images/barbara.png")) / 255
    X = extract_patches_2d(image, (8, 8), max_patches=n_patches, random_state=0).reshape(-1, 64)
    return X - X.mean(axis=1, keepdims=True)


@cache
def patch_atoms():
    return adl.KSVD(256, n_nonzero_coefs=8, max_iter=5, random_state=0).fit(barbara()).components_


def rms_residual(X, D, codes):
    return np.sqrt(np.mean((X - codes @ D) ** 2, dtype=float))


def random_omp(shape, selection):
    (X, D), k = shape.problem(), shape.n_nonzero
    return Trial(
        ours=lambda: adl.omp(X, D, n_nonzero_coefs=k, selection=selection),
        peers={"spams.omp": spams("omp", X, D, L=k)},
        floor=lambda: (X @ D.T, D @ D.T),
        quality=partial(rms_residual, X, D),
        quality_name="residual",
    )


def patch_omp(dtype):
    X, D = barbara().astype(dtype), patch_atoms().astype(dtype)
    return Trial(
        ours=lambda: adl.omp(X, D, n_nonzero_coefs=8),
        peers={"spams.omp": spams("omp", X, D, L=8)},
        quality=partial(rms_residual, X, D),
        quality_name="residual",
    )


def bounded_omp(dtype):
    X, D, bound = barbara().astype(dtype), patch_atoms().astype(dtype), 8 * 5 / 255
    return Trial(
        ours=lambda: adl.omp(X, D, max_residual=bound),
        peers={"spams.omp": spams("omp", X, D, eps=bound**2)},
        quality=lambda codes: codes.nnz / len(X),
        quality_name="non-zeros",
    )


def masked_omp(dtype):
    X, D = barbara()[:10_000].astype(dtype), patch_atoms().astype(dtype)
    mask = np.random.default_rng(0).random(X.shape) < 0.5

    def residual(codes):
        return np.sqrt(np.mean((X - codes @ D)[mask] ** 2))

    def peer():
        """In float32 some processes code only part of the signals, so float64 is the judge."""
        run = partial(time_spams, "ompMask", threads=thread_count(None), L=8)
        expected = residual(run(X.astype(float), D.astype(float), mask, repeats=1)[1])
        return run(X, D, mask, valid=lambda codes: residual(codes) < 1.05 * expected)

    return Trial(
        ours=lambda: adl.omp(X, D, n_nonzero_coefs=8, mask=mask),
        peers={"spams.ompMask": SelfTimed(peer)},
        quality=residual,
        quality_name="observed residual",
    )


def lasso(alpha, dtype):
    X, D = barbara()[:10_000], patch_atoms().astype(dtype)
    X = (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(dtype)

    def objective(codes):
        codes = codes.astype(float)
        return np.sum((X - codes @ D) ** 2) / 2 + alpha * abs(codes).sum()

    return Trial(
        ours=lambda: adl.lasso(X, D, alpha=alpha),
        peers={"spams.lasso": spams("lasso", X, D, lambda1=alpha)},
        quality=objective,
        quality_name="objective",
    )


def basis_pursuit():
    X, D = barbara()[:50], patch_atoms()

    def linear_programs():
        costs, matrix = np.ones(2 * len(D)), np.hstack([D.T, -D.T])
        return np.array([linprog(costs, A_eq=matrix, b_eq=x).x for x in X])

    return Trial(
        ours=lambda: adl.basis_pursuit(X, D),
        peers={"scipy linprog": linear_programs},
        quality=lambda codes: abs(codes).sum(),
        quality_name="l1 norm",
    )


def affordable(shape, steps):
    """The shape with at most that many non-zeros, or None if its peers would take too long."""
    k = min(shape.n_nonzero, steps)
    work = shape.n_samples * k * (shape.n_atoms + 64) * (k + 16)
    return shape._replace(n_nonzero=k) if work < 1e9 else None


def swept_omp(shape, selection):
    shape = affordable(shape, shape.n_features)
    return shape and random_omp(shape, selection)


def penalty(X, D, n_nonzero):
    """The first signal's correlation at the rank of the wanted non-zeros."""
    return float(np.sort(abs(D @ X[0]))[-n_nonzero]) * 0.99


def swept_coding(shape, contenders):
    """``contenders(X, D, k)`` gives our call and the peer's."""
    if not (shape := affordable(shape, shape.n_features // 2)):
        return None
    X, D = shape.problem()
    ours, peer = contenders(X, D, shape.n_nonzero)
    return Trial(ours, {"peer": peer} if peer else {}, floor=lambda: X @ D.T)


def residual_of(X, D, k):
    return float(np.linalg.norm(X[0] - adl.omp(X[:1], D, n_nonzero_coefs=k) @ D))


def bounded(X, D, k):
    bound = residual_of(X, D, k)
    limit = min(2 * k, *D.shape)
    ours = partial(adl.omp, X, D, n_nonzero_coefs=limit, max_residual=bound)
    return ours, spams("omp", X, D, L=limit, eps=bound**2)


def masked(X, D, k):
    mask = np.random.default_rng(0).random(X.shape) < 0.75
    return partial(adl.omp, X, D, n_nonzero_coefs=k, mask=mask), spams("ompMask", X, D, mask, L=k)


def penalised(X, D, k):
    alpha = penalty(X, D, k)
    return partial(adl.lasso, X, D, alpha=alpha), spams("lasso", X, D, lambda1=alpha)


def constrained(X, D, k):
    bound = (residual_of(X, D, k) + float(np.linalg.norm(X[0]))) / 2
    ours = partial(adl.basis_pursuit, X, D, max_residual=bound)
    return ours, spams("lasso", X, D, lambda1=bound**2, mode=1)


def bayesian(X, D, k):
    """No library has this pursuit, so it stands beside its floor alone."""
    return partial(adl.bayesian_pursuit, X, D, noise_std=penalty(X, D, k) / 3), None


def transforming(X, D, k):
    coder = adl.SparseCoder(D, n_nonzero_coefs=k, sparse_output=True)
    return partial(coder.transform, X), spams("omp", X, D, L=k)


def decoding(X, D, k):
    codes = adl.analysis_encode(X, D, n_nonzero_coefs=k)
    return partial(adl.SparseCoder(D).inverse_transform, codes), lambda: codes @ D


SWEEP = {
    "omp": partial(swept_omp, selection="omp"),
    "ols": partial(swept_omp, selection="ols"),
    "omp to a bound": partial(swept_coding, contenders=bounded),
    "omp with a mask": partial(swept_coding, contenders=masked),
    "lasso": partial(swept_coding, contenders=penalised),
    "basis_pursuit": partial(swept_coding, contenders=constrained),
    "bayesian_pursuit": partial(swept_coding, contenders=bayesian),
    "SparseCoder.transform": partial(swept_coding, contenders=transforming),
    "SparseCoder.inverse_transform": partial(swept_coding, contenders=decoding),
}
DTYPES = ("float32", "float64")
SHAPES = [
    (2007, 256, 300, 10),
    (100_000, 64, 256, 8),
    (5000, 256, 1024, 32),
    (5000, 512, 2048, 64),
    (1200, 8064, 1207, 30),
]
CASES = {
    **{
        f"{rule} {n}x{d}, {m} atoms, {k} kept, {dtype}": partial(
            random_omp, Shape(n, d, m, k, dtype), rule
        )
        for rule in ("omp", "ols")
        for n, d, m, k in SHAPES
        for dtype in DTYPES
    },
    **{f"patches, 8 kept, {dtype}": partial(patch_omp, dtype) for dtype in DTYPES},
    **{f"patches, residual bound, {dtype}": partial(bounded_omp, dtype) for dtype in DTYPES},
    **{f"patches, half masked, {dtype}": partial(masked_omp, dtype) for dtype in DTYPES},
    **{
        f"lasso at {alpha}, {dtype}": partial(lasso, alpha, dtype)
        for alpha in (0.15, 0.02)
        for dtype in DTYPES
    },
    "basis pursuit": basis_pursuit,
}
