"""Putting samples on the unit sphere, where synthesis classifiers code them."""

from collections.abc import Collection
from functools import cache
from typing import NamedTuple

import numpy as np

from adl._numeric.linalg import row_norms, unit_rows
from adl.classify.spread import spread
from adl.classify.whitening import Preparation, is_uneven, preparations

# Each replaces the best option before it if it gains this many standard errors.
_CHALLENGERS = {"affine": 1.5, "scale": 1.5, "whiten": 2, "within": 2}
PREPROCESSINGS = ("unit", "direction", *_CHALLENGERS)
_BUNCHED = 0.1  # a variance of unit rows; with less, what they share drowns what tells them apart
_MAX_AXES = 1024
_PROBE_ROWS = 400
_PROBE_CLASSES = 40


class Sphere(NamedTuple):
    """A ``Preparation``, then a constant feature of this height, then length one.

    None skips a step. Without a projection, rows get their length only before they are centred.
    """

    mean: np.ndarray | None = None
    projection: np.ndarray | None = None
    row_length: float | None = None
    height: float | None = None

    @classmethod
    def fitted(
        cls, X: np.ndarray, labels: np.ndarray, preprocess: str, n_jobs: int | None
    ) -> "Sphere":
        if preprocess == "unit":
            return cls()
        if preprocess in ("whiten", "within"):
            option = "unit" if preprocess == "whiten" else "within"
            return cls(*preparations(X, labels, [option], _MAX_AXES, n_jobs)[0])
        if preprocess == "direction":
            centre, variance, *_ = spread(_directions(X), np.ones(len(X)))
            return cls(centre, None, 1.0, variance**0.5)
        centre, variance, *_ = spread(X, np.ones(len(X)))
        height = variance**0.5 if (X[0] != X).any() else float(row_norms(X[:1])[0])
        if preprocess == "affine":
            return cls(centre, height=height)
        return cls(*preparations(X, labels, ["scale"], _MAX_AXES, n_jobs)[0], height)

    def place(self, X: np.ndarray, n_jobs: int | None = 1, overwrite: bool = False) -> np.ndarray:
        if self.mean is not None and self.projection is None and self.row_length:
            X = (_directions(X) - self.mean).astype(X.dtype)
        elif self.mean is not None:
            X = Preparation(self.mean, self.projection, self.row_length).apply(X, n_jobs)
        if self.height is not None:
            X = np.concatenate([X, np.full((len(X), 1), self.height, X.dtype)], axis=1)
        return unit_rows(X, X if overwrite else None)


def _directions(X: np.ndarray) -> np.ndarray:
    """In double precision, since bunched rows may differ by less than float32 resolves."""
    rows = X.astype(np.float64, order="C")
    return unit_rows(rows, rows)


def _is_bunched(X: np.ndarray) -> bool:
    """Whether most rows point one way, as under an offset. A nearest atom would not show it."""
    directions = unit_rows(X)
    likeness = directions @ unit_rows(directions.sum(axis=0, keepdims=True))[0]
    return bool(np.sort(likeness)[len(X) // 2] ** 2 > 1 - _BUNCHED)


def choose_preprocessing(
    X: np.ndarray, labels: np.ndarray, classes: list[slice], options: Collection[str]
) -> str:
    """Start from "unit", or "direction" if rows are bunched, and challenge that with the options.

    They are compared by how often a held-out sample's nearest atom has its class.
    """
    classes = classes[:: -(-len(classes) // _PROBE_CLASSES)]
    quota = _PROBE_ROWS // len(classes)
    probe = np.r_[tuple(slice(c.start, c.stop, -((c.start - c.stop) // quota)) for c in classes)]
    halves = probe[::2], probe[1::2]

    @cache
    def hits(preprocess: str) -> np.ndarray:
        found = []
        for known, held in (halves, halves[::-1]):
            sphere = Sphere.fitted(X[known], labels[known], preprocess, 1)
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
