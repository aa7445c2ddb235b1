"""What classifiers do to samples before coding them: centre, whiten, and put on the unit sphere."""

from collections.abc import Collection
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from adl._core import kernels
from adl._core.threads.parallel import for_each, row_chunks
from adl._numeric.linalg import matmul, row_norms, unit_rows
from adl._numeric.normal_equations import lower_gram
from adl.analysis.statistics import Spectrum, covariance_spectrum
from adl.classify.labels import class_slices

WHITENINGS = (False, "scale", True, "unit", "within")
# Each replaces the best option before it if it gains this many standard errors.
_CHALLENGERS = {"affine": 1.5, "scale": 1.5, "whiten": 2, "within": 2}
PREPROCESSINGS = ("unit", "direction", *_CHALLENGERS)
GROSS = 8  # times the distance from the median within which nine rows in ten lie
_FAR = 16  # times the variance; if no squared offset is more, no few rows hold most of it
_UNEVEN = 3  # the greatest deviation of a feature over the median, from which "scale" is tried
_WITHIN_RIDGE = 0.3  # of the median variance within classes
_BUNCHED = 0.1  # a variance of unit rows; with less, what they share drowns what tells them apart
_MAX_SAMPLE = 3000  # rows that set the axes when there are more features than this
MAX_AXES = 1024  # more features are cut to that many principal components
_MEDIAN_ROWS, _BLOCK_ROWS = 101, 192
_PROBE_ROWS, _PROBE_CLASSES = 400, 40


class Spread(NamedTuple):
    centre: np.ndarray
    variance: float  # mean squared distance from the centre; 1 if there is none
    scale_gamma: float  # SVC's gamma="scale", times the variance
    rows: slice | np.ndarray  # that were counted


def centre_in_place(features: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the mean and the samples' mean squared length, or 1 if that is 0."""
    mean = features.mean(axis=0, dtype=np.float64).astype(features.dtype)
    features -= mean
    return mean, float(np.vecdot(features, features).mean(dtype=np.float64)) or 1.0


def usual_rows(X: np.ndarray) -> slice | np.ndarray:
    """All but the few gross ones."""
    sample = X[:: -(-len(X) // _MEDIAN_ROWS)]
    distances = row_norms(X - np.sort(sample, axis=0)[len(sample) // 2])
    bound = GROSS * np.sort(distances)[9 * len(X) // 10]
    return np.flatnonzero(distances <= bound) if distances.max() > bound > 0 else slice(None)


def spread(X: np.ndarray, weights: np.ndarray | None = None, *, robust: bool = True) -> Spread:
    """Of finite, C-ordered float rows; if ``robust``, of the usual ones."""
    weights = np.ones(len(X)) if weights is None else weights
    shift = np.zeros(X.shape[1])  # from the first row, so that identical rows have no variance
    energy, greatest = kernels.centring.moments(X, weights / weights.sum(), shift)
    if not energy < 1e300:
        raise ValueError("X is too large: its squares overflow float64. Scale it down.")
    centre, variance = X[0] + shift, float(energy - shift @ shift)
    if energy < 1e-300 and (X[0] != X).any():
        raise ValueError("X is too small: its squares underflow float64. Scale it up.")
    if not variance > 0:
        return Spread(centre, 1.0, 1.0, slice(None))
    if robust and greatest > _FAR * variance and not isinstance(rows := usual_rows(X), slice):
        return spread(X[rows], weights[rows], robust=False)._replace(rows=rows)
    uneven = centre - centre.sum() / len(centre)
    return Spread(centre, variance, float(variance / (variance + uneven @ uneven)), slice(None))


class Preparation(NamedTuple):
    """Centre, project, and give rows this length both before and after. None skips a step."""

    mean: np.ndarray
    projection: np.ndarray | None
    row_length: float | None

    def apply(self, X: np.ndarray, n_jobs: int | None) -> np.ndarray:
        mean, projection = self.mean.astype(X.dtype), self.projection
        if projection is not None:
            projection = projection.astype(X.dtype, copy=False)
        out = np.empty((len(X), len(mean) if projection is None else projection.shape[1]), X.dtype)

        def fill(rows: slice) -> None:
            block = _with_length(X[rows], self.row_length) - mean
            block = block if projection is None else block @ projection
            out[rows] = _with_length(block, self.row_length)

        cost = X.shape[1] * (30 + (0 if projection is None else out.shape[1]))
        for_each(fill, row_chunks(len(X), cost, 16 * X[0].nbytes, _BLOCK_ROWS), n_jobs)
        return out


def is_uneven(X: np.ndarray) -> bool:
    """Whether some features would drown the others, as when their units differ."""
    deviations = _deviations(X[:: -(-len(X) // _MAX_SAMPLE)])
    ordered = np.sort(deviations[deviations > 0])
    return len(ordered) > 1 and ordered[-1] > _UNEVEN * ordered[(len(ordered) - 1) // 2]


def preparations(
    X: np.ndarray, labels: np.ndarray, options: list, limit: int, n_jobs: int | None
) -> list[Preparation]:
    """One for each ``whiten`` option. All give at most ``limit`` features, in the unit of X."""
    plain = spread(X)
    X, labels = X[plain.rows], labels[plain.rows]
    sample = slice(None, None, -(-len(X) // _MAX_SAMPLE) if X.shape[1] > _MAX_SAMPLE else 1)

    @cache
    def principal(length: float | None) -> tuple[np.ndarray, Spread, Spectrum]:
        rows = _with_length(X, length)
        extent = plain if length is None else spread(rows, robust=False)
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


class Sphere(NamedTuple):
    """A ``Preparation``, then a constant feature of this height, then length one.

    None skips a step. Without a projection, rows get their length only before they are centred.
    """

    mean: np.ndarray | None = None
    projection: np.ndarray | None = None
    row_length: float | None = None
    height: float | None = None

    def place(self, X: np.ndarray, n_jobs: int | None = 1, overwrite: bool = False) -> np.ndarray:
        if self.mean is not None and self.projection is None and self.row_length:
            X = (_directions(X) - self.mean).astype(X.dtype)
        elif self.mean is not None:
            X = Preparation(self.mean, self.projection, self.row_length).apply(X, n_jobs)
        if self.height is not None:
            X = np.concatenate([X, np.full((len(X), 1), self.height, X.dtype)], axis=1)
        return unit_rows(X, X if overwrite else None)


def fit_sphere(X: np.ndarray, labels: np.ndarray, preprocess: str, n_jobs: int | None) -> Sphere:
    if preprocess == "unit":
        return Sphere()
    if preprocess in ("whiten", "within"):
        option = "unit" if preprocess == "whiten" else "within"
        return Sphere(*preparations(X, labels, [option], MAX_AXES, n_jobs)[0])
    if preprocess == "direction":
        centre, variance, *_ = spread(_directions(X))
        return Sphere(centre, None, 1.0, variance**0.5)
    centre, variance, *_ = spread(X)
    height = variance**0.5 if (X[0] != X).any() else float(row_norms(X[:1])[0])
    if preprocess == "affine":
        return Sphere(centre, height=height)
    return Sphere(*preparations(X, labels, ["scale"], MAX_AXES, n_jobs)[0], height)


def _directions(X: np.ndarray) -> np.ndarray:
    """In double precision, since bunched rows may differ by less than float32 resolves."""
    rows = X.astype(np.float64, order="C")
    return unit_rows(rows, rows)


def _is_bunched(X: np.ndarray) -> bool:
    """Whether most rows point one way, as under an offset. A nearest atom would not show it."""
    directions = unit_rows(X)
    likeness = directions @ unit_rows(directions.sum(axis=0, keepdims=True))[0]
    return bool(np.sort(likeness)[len(X) // 2] ** 2 > 1 - _BUNCHED)


def choose_preprocessing(X: np.ndarray, labels: np.ndarray, options: Collection[str]) -> str:
    """Start from "unit", or "direction" if rows are bunched, and challenge that with the options.

    They are compared by how often a held-out sample's nearest atom has its class.
    """
    classes = class_slices(labels)
    classes = classes[:: -(-len(classes) // _PROBE_CLASSES)]
    quota = _PROBE_ROWS // len(classes)
    probe = np.r_[tuple(slice(c.start, c.stop, -((c.start - c.stop) // quota)) for c in classes)]
    halves = probe[::2], probe[1::2]

    @cache
    def hits(preprocess: str) -> np.ndarray:
        found = []
        for known, held in (halves, halves[::-1]):
            sphere = fit_sphere(X[known], labels[known], preprocess, 1)
            likeness = np.abs(sphere.place(X[held]) @ sphere.place(X[known]).T)
            found.append(labels[known][likeness.round(5).argmax(axis=1)] == labels[held])
        return np.concatenate(found).astype(int)

    best = "unit"
    if _is_bunched(X[probe]):
        best, options = "direction", {"affine", *options}
    for option, doubt in _CHALLENGERS.items():
        if option not in options or (option == "scale" and not is_uneven(X[probe])):
            continue
        if (1 - hits(best)).sum() <= doubt**2:
            break
        gains = hits(option) - hits(best)
        if gains.sum() > doubt * np.sqrt(np.abs(gains).sum() + 1):
            best = option
        if best == "whiten":  # coding itself then explains the variation within a class
            break
    return best
