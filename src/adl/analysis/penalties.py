"""The penalties that keep an analysis dictionary well conditioned, and their default weights."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from adl._core import kernels
from adl._core.threads.parallel import map_tasks
from adl._numeric.linalg import matmul
from adl._numeric.normal_equations import cholesky, inverse, lower_gram
from adl.coding.analysis import Threshold

_BAND = 192  # atoms that are compared with the earlier ones in one task


def free_coherence(n_atoms: int, n_features: int) -> float:
    """Pairs of atoms less alike than this cost nothing: 0.7, or more where space is too tight."""
    return math.sqrt(max(0.49, 1 - n_atoms ** (-2 / max(n_features - 1, 1))))


def _close_pairs(W: np.ndarray, free: float, n_jobs: int | None) -> np.ndarray:
    """All pairs of atoms more alike than ``free``, and any that float32 cannot tell from those."""
    singles, level = W.astype(np.float32, copy=False), free - 1.2e-7 * (W.shape[1] + 2)

    def band(first: int) -> np.ndarray:
        return kernels.coherence.close_pairs(singles, first, min(first + _BAND, len(W)), level)

    return np.concatenate(map_tasks(band, range(0, len(W), _BAND)[::-1], n_jobs)).reshape(-1, 2)


class Weights(NamedTuple):
    logdet: float
    coherence: float
    frobenius: float


class Penalty:
    """The penalties at W; infinite if the log-determinant is weighted and W is singular.

    -logdet * log det(W'W, or WW' if that is smaller)
    + coherence * sum over i != j of max(|<w_i, w_j>| - free_coherence, 0)^2
    + frobenius * |W|^2
    """

    def __init__(self, W: np.ndarray, weights: Weights, n_jobs: int | None) -> None:
        self.W, self.weights, self.n_jobs = W, weights, n_jobs
        self.value = weights.frobenius * len(W)  # constant, since rows have length one
        if weights.logdet:
            tall = np.asarray(W if W.shape[0] >= W.shape[1] else W.T, np.float64)
            factor = cholesky(lower_gram(tall, n_jobs), n_jobs)
            if factor is None:
                self.value = math.inf
                return
            self.cholesky = factor
            self.value -= 2 * weights.logdet * np.log(self.cholesky.diagonal()).sum()
        if weights.coherence:
            free, self.push = free_coherence(*W.shape), np.zeros(W.shape, W.dtype)
            self.partners, pairs = np.zeros(len(W), W.dtype), _close_pairs(W, free, n_jobs)
            excess = kernels.coherence.excess(W, pairs, free, self.push, self.partners)
            self.value += 2 * weights.coherence * excess

    def is_singular(self) -> bool:
        return self.value == math.inf or self.cholesky.diagonal().min() < 1e-5

    def half_derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """Half the gradient on unit rows, and an estimate of half the curvature in each column."""
        W, weights = self.W, self.weights
        gradient, curvature = np.zeros_like(W), np.full(W.shape[1], weights.frobenius, W.dtype)
        if weights.logdet:
            square = inverse(self.cholesky, self.n_jobs).astype(W.dtype, copy=False)
            left, right = (W, square) if W.shape[0] >= W.shape[1] else (square, W)
            gradient = matmul(left, right, self.n_jobs)  # the pseudo-inverse, transposed
            curvature += weights.logdet * np.maximum(
                np.einsum("ij,ij->j", gradient, gradient), min(1, W.shape[1] / len(W))
            )
            gradient *= -weights.logdet
        # Even while no pair is close, a long step where the data has no energy would crowd them.
        crowding = np.full_like(curvature, 0.05)
        if weights.coherence and self.partners.any():
            gradient += 2 * weights.coherence * self.push
            crowding += 2 / len(W) * (self.partners @ np.square(W))
        return gradient, np.maximum(curvature, weights.coherence * crowding)


def misfit_per_atom(
    threshold: Threshold, shape: tuple[int, int], n_samples: float, energy: float
) -> float:
    """The scale of one atom's data term, were its scores Gaussian. Default weights follow it."""
    n_atoms, n_features = shape
    if not energy:
        return 1.0
    if threshold.k:  # the share of the energy that lies below the cut
        kept = threshold.k / n_atoms
        cut = NormalDist().inv_cdf(1 - kept / 2)
        share = 1 - kept - cut * math.sqrt(2 / math.pi) * math.exp(-(cut**2) / 2)
    else:  # the loss grows with the scores' variance at this rate
        share = math.erf(threshold.alpha / math.sqrt(2 * energy / (n_samples * n_features)))
    return float(max(share, 1e-3) * energy / n_features)
