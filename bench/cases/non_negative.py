"""Non-negative coding: stains, diffusion MRI and unmixing."""

from functools import partial

import imageio.v3 as iio
import numpy as np
import scipy.optimize

import adl
from bench.cases.synthesis import rms_residual, spams
from bench.harness import Trial, data_path

STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11]])  # haematoxylin and eosin


def stain_lasso(dtype):
    pixels = iio.imread(data_path("stained_tissue.png"))[..., :3].reshape(-1, 3)
    X, D = -np.log(np.maximum(pixels, 1) / 255).astype(dtype), STAINS.astype(dtype)
    return Trial(
        ours=lambda: adl.lasso(X, D, alpha=0.01, positive=True),
        peers={"spams.lasso": spams("lasso", X, D, lambda1=0.01, pos=True)},
        quality=partial(rms_residual, X, D),
        quality_name="residual",
    )


def diffusion(n_voxels=5000):
    """100 gradient directions on two shells; 145 atoms that differ in how fast they decay."""
    rng = np.random.default_rng(0)
    b, along = np.repeat([1.0, 2.5], 50), rng.random(100) ** 2
    rates = [(p, q * p) for p in np.linspace(0.5, 3, 12) for q in np.linspace(0, 0.9, 12)]
    D = np.array([np.exp(-b * (q + (p - q) * along)) for p, q in [*rates, (3, 3)]])
    X = rng.dirichlet(np.full(145, 0.02), n_voxels) @ D + rng.normal(0, 0.02, (n_voxels, 100))
    return Trial(
        ours=lambda: adl.nnls(X, D),
        peers={"scipy nnls": lambda: np.array([scipy.optimize.nnls(D.T, x)[0] for x in X])},
        quality=partial(rms_residual, X, D),
        quality_name="residual",
    )


def abundances():
    with np.load(data_path("samson.npz")) as scene:
        X, D = scene["cube"].reshape(-1, 156).astype(float), scene["endmembers"].astype(float)
    X, D = np.tile(X / X.max(), (10, 1)), D.reshape(3, -1) / D.max()
    return Trial(
        ours=lambda: adl.nnls(X, D, sum_to_one=True),
        peers={"spams.decompSimplex": spams("decompSimplex", X, D)},
        quality=partial(rms_residual, X, D),
        quality_name="residual",
    )


CASES = {
    "stains of a million pixels, float32": partial(stain_lasso, "float32"),
    "stains of a million pixels, float64": partial(stain_lasso, "float64"),
    "nnls, 145 coherent atoms": diffusion,
    "abundances that sum to one": abundances,
}
