"""Centring, reduction and whitening of features before they are coded."""

from typing import NamedTuple

import numpy as np

from adl._linalg import matmul, row_norms
from adl._normal_equations import lower_gram
from adl.analysis.statistics import Spectrum, covariance_spectrum
from adl.classify.spread import spread

_MAX_SAMPLE = 3000  # rows that set the axes when there are more features than this


class Preparation(NamedTuple):
    """Centre, project, and give rows this length both before and after. None skips a step."""

    mean: np.ndarray
    projection: np.ndarray | None
    row_length: float | None

    def apply(self, X: np.ndarray, n_jobs: int | None) -> np.ndarray:
        features = _with_length(X, self.row_length) - self.mean.astype(X.dtype)
        if self.projection is not None:
            features = matmul(features, self.projection.astype(X.dtype, copy=False), n_jobs)
        return _with_length(features, self.row_length)


def preparations(X: np.ndarray, options: list, limit: int, n_jobs: int | None) -> list[Preparation]:
    """One for each ``whiten`` option. All give at most ``limit`` features, in the unit of X."""
    found, axes = [], {}
    plain = spread(X, np.ones(len(X)))
    for whiten in options:
        length = plain.variance**0.5 if whiten == "unit" else None
        rows = _with_length(X, length)
        mean, variance, _ = plain if length is None else spread(rows, np.ones(len(X)))
        if not whiten and X.shape[1] <= limit:
            found.append(Preparation(mean, None, None))
            continue
        if length not in axes:
            axes[length] = _principal_axes(rows, mean, limit, n_jobs)
        variances, projection = axes[length]
        if whiten:
            gains = 1 / (variances + np.median(variances))  # weak axes are mostly noise
            projection = projection * np.sqrt(gains * (variance / (gains @ variances)))
        found.append(Preparation(mean, projection.astype(X.dtype), length))
    return found


def _with_length(X: np.ndarray, length: float | None) -> np.ndarray:
    if length is None:
        return X
    return X * (length / np.maximum(row_norms(X), 1e-6 * length)).astype(X.dtype)[:, None]


def _principal_axes(X: np.ndarray, mean: np.ndarray, limit: int, n_jobs: int | None) -> Spectrum:
    """In double precision, since features in mixed units span many orders of magnitude."""
    if X.shape[1] > _MAX_SAMPLE:
        X = X[:: -(-len(X) // _MAX_SAMPLE)]
    wide = len(X) < X.shape[1]
    parts = (part - mean for part in np.array_split(X, 1 if wide else -(-len(X) // 4096)))
    products = sum(lower_gram(part.T if wide else part, n_jobs) for part in parts)
    energies, axes = covariance_spectrum(np.asarray(products))
    rounding = len(X) * (mean @ mean) * float(10 * np.finfo(X.dtype).eps) ** 2
    rank = min(int((energies > 1e-14 * len(energies) * energies[0] + rounding).sum()), limit)
    if rank == 0:
        return Spectrum(np.ones(1), np.eye(X.shape[1], 1))
    energies, axes = energies[:rank], axes[:, :rank]
    if wide:
        axes = matmul((X - mean).T, axes / np.sqrt(energies), n_jobs)
    reference = np.random.default_rng(0).standard_normal(X.shape[1])  # settles the signs
    return Spectrum(energies / len(X), axes * np.copysign(1, reference @ axes))
