"""Centring, reduction and whitening of features before they are coded."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from adl._core.threads.parallel import for_each, row_chunks
from adl._numeric.linalg import matmul, row_norms
from adl._numeric.normal_equations import lower_gram
from adl.analysis.statistics import Spectrum, covariance_spectrum
from adl.classify.spread import Spread, spread, usual_rows

WHITENINGS = (False, "scale", True, "unit", "within")
_UNEVEN = 3  # the greatest deviation of a feature over the median, from which "scale" is tried
_WITHIN_RIDGE = 0.3  # of the median variance within classes
_BLOCK_ROWS = 192
_MAX_SAMPLE = 3000  # rows that set the axes when there are more features than this


class Preparation(NamedTuple):
    """Centre, project, and give rows this length both before and after. None skips a step."""

    mean: np.ndarray
    projection: np.ndarray | None
    row_length: float | None

    def apply(self, X: np.ndarray, n_jobs: int | None) -> np.ndarray:
        mean, projection = self.mean.astype(X.dtype), self.projection
        if projection is not None:
            projection = projection.astype(X.dtype, copy=False)

        def prepared(block: np.ndarray) -> np.ndarray:
            block = _with_length(block, self.row_length) - mean
            return _with_length(
                block if projection is None else block @ projection, self.row_length
            )

        if len(X) <= _BLOCK_ROWS:
            return prepared(X)
        out = np.empty((len(X), len(mean) if projection is None else projection.shape[1]), X.dtype)

        def fill(rows: slice) -> None:
            out[rows] = prepared(X[rows])

        cost = X.shape[1] * (30 + (0 if projection is None else out.shape[1]))
        for_each(fill, row_chunks(len(X), cost, 16 * X[0].nbytes, _BLOCK_ROWS), n_jobs)
        return out


def is_uneven(X: np.ndarray) -> bool:
    """Whether some features would drown the others, as when their units differ."""
    deviations = _deviations(X[:: -(-len(X) // _MAX_SAMPLE)])
    deviations = deviations[deviations > 0]
    return len(deviations) > 1 and deviations.max() > _UNEVEN * np.quantile(
        deviations, 0.5, method="lower"
    )


def whitenings(X: np.ndarray) -> list:
    """The options worth validating on this data, the plainest first."""
    return [option for option in WHITENINGS if option != "scale" or is_uneven(X)]


def preparations(
    X: np.ndarray, labels: np.ndarray, options: list, limit: int, n_jobs: int | None
) -> list[Preparation]:
    """One for each ``whiten`` option. All give at most ``limit`` features, in the unit of X."""
    plain = spread(X, np.ones(len(X)))
    X, labels = X[plain.rows], labels[plain.rows]
    sample = slice(None, None, -(-len(X) // _MAX_SAMPLE) if X.shape[1] > _MAX_SAMPLE else 1)

    @cache
    def principal(length: float | None) -> tuple[np.ndarray, Spread, Spectrum]:
        rows = _with_length(X, length)
        extent = plain if length is None else spread(rows, np.ones(len(X)), robust=False)
        return rows[sample], extent, _principal_axes(rows[sample], extent.centre, limit, n_jobs)

    def prepare(whiten: bool | str) -> Preparation:
        if whiten == "scale":
            return _scaling(X[sample], plain, limit, n_jobs)
        if not whiten and X.shape[1] <= limit:
            return Preparation(plain.centre, None, None)
        length = plain.variance**0.5 if whiten in ("unit", "within") else None
        rows, (mean, variance, *_), (variances, projection) = principal(length)
        if whiten == "within":
            means, shares = _class_means(rows, labels[sample])
            mixing = _within_class_root(variances, (means - mean) @ projection, shares)
            gain = (variance / (np.vecdot(mixing, mixing) @ variances)) ** 0.5
            projection = matmul(projection, gain * mixing, n_jobs)
        elif whiten:
            gains = 1 / (variances + np.median(variances))  # weak axes are mostly noise
            projection = projection * np.sqrt(gains * (variance / (gains @ variances)))
        return Preparation(mean, projection.astype(X.dtype), length)

    return [prepare(option) for option in options]


def _deviations(X: np.ndarray) -> np.ndarray:
    """Of each feature; zero if it varies only by rounding."""
    offsets = np.subtract(X, X[0], dtype=np.float64)
    deviations = offsets.std(axis=0)
    varies = deviations > 10 * np.finfo(X.dtype).eps * abs(X[0])
    return deviations * varies


def _scaling(X: np.ndarray, extent: Spread, limit: int, n_jobs: int | None) -> Preparation:
    deviations, centre = _deviations(X), extent.centre
    # Rows that are gross in the narrow features show only once the wide ones are scaled down.
    offsets = X - centre
    rows = usual_rows(offsets / np.where(deviations > 0, abs(offsets).mean(axis=0), np.inf))
    if not isinstance(rows, slice):
        X, centre = X[rows], centre + offsets[rows].mean(axis=0)
        deviations = np.where((usual := _deviations(X)) > 0, usual, deviations)
    common = (extent.variance / max(int((deviations > 0).sum()), 1)) ** 0.5
    gains = common / np.where(deviations > 0, deviations, np.inf)
    if X.shape[1] <= limit:
        return Preparation(centre, np.diag(gains).astype(X.dtype), None)
    axes = _principal_axes(X * gains.astype(X.dtype), centre * gains, limit, n_jobs).axes
    return Preparation(centre, (gains[:, None] * axes).astype(X.dtype), None)


def _class_means(X: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the classes that are present, and their shares of the rows."""
    _, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
    averaging = csr_array(((1 / counts[labels]).astype(X.dtype), (labels, np.arange(len(X)))))
    return averaging @ X, counts / len(X)


def _within_class_root(variances: np.ndarray, means: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """On the principal axes, the inverse root of the covariance within classes, with a ridge."""
    unit = variances[0]
    energies, axes = covariance_spectrum((np.diag(variances) - means.T * shares @ means) / unit)
    seen = energies[energies > 1e-4 * np.median(variances / unit)]  # the rest is rounding
    ridge = _WITHIN_RIDGE * np.median(seen) if len(seen) else 1
    return axes / np.sqrt(energies + ridge) @ axes.T


def _with_length(X: np.ndarray, length: float | None) -> np.ndarray:
    if length is None:
        return X
    return X * (length / np.maximum(row_norms(X), 1e-6 * length)).astype(X.dtype)[:, None]


def _principal_axes(X: np.ndarray, mean: np.ndarray, limit: int, n_jobs: int | None) -> Spectrum:
    """In double precision, since features in mixed units span many orders of magnitude."""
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
