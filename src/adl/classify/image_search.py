"""Choosing ``ImageClassifier``'s settings by leave-one-out error on some training images."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from adl._normal_equations import lower_gram
from adl.classify.linear import centre, one_hot, solve_dual

_SAMPLES = 1200
_PER_CLASS = 8  # with very many classes, fewer are sampled, so that each has this many images
_LEAST_GAIN = 0.01  # relative; a setting changes only if the error falls by more
_COARSEST_SIDE, _FINEST_SIDE = 32, 256


class Settings(NamedTuple):
    intensity: str
    grid: int
    scale: float
    pixel_weight: float
    alpha: float


def ladders(height: int, width: int) -> tuple[Settings, dict[str, Sequence]]:
    """Where the search starts, and each setting's values in order."""
    side = math.sqrt(height * width)
    halvings = max(0, round(math.log2(side / _COARSEST_SIDE)))
    scales = [2**i for i in range(halvings + 1) if side / 2**i < 1.5 * _FINEST_SIDE]
    return Settings("linear", 4, scales[-1], 0.0, 0.05), {
        "scale": scales,
        "intensity": ("linear", "log"),
        "grid": (1, 2, 4, 6, 8, 12),
        "pixel_weight": (0.0, 0.1, 1.0, 10.0),
        "alpha": (0.002, 0.01, 0.05, 0.25, 1.25, 6.0),
    }


def descend(
    error: Callable[[Settings], float], start: Settings, choices: dict[str, Sequence]
) -> Settings:
    """Take each setting in turn along its ladder, for as long as the error falls."""
    best = start
    for name, ladder in choices.items():
        origin = ladder.index(getattr(best, name))
        for path in (ladder[origin + 1 :], ladder[:origin][::-1]):
            for value in path:
                candidate = best._replace(**{name: value})
                if error(candidate) >= (1 - _LEAST_GAIN) * error(best):
                    break
                best = candidate
            if getattr(best, name) != ladder[origin]:
                break
    return best


def sample_rows(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows drawn evenly from the classes, a few from one class after another."""
    shuffled = rng.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    ordered = labels[by_class]
    turns = (np.arange(len(labels)) - np.searchsorted(ordered, ordered)) // _PER_CLASS
    places = rng.permutation(labels.max() + 1)[ordered]
    return np.sort(by_class[np.lexsort((places, turns))[:_SAMPLES]])


class LeaveOneOut:
    """The squared leave-one-out error of settings. Kernels and errors are computed once each."""

    def __init__(
        self,
        patch_features: Callable[[str, int, float], np.ndarray],
        pixel_features: np.ndarray,
        labels: np.ndarray,
        n_jobs: int | None,
    ) -> None:
        classes, indices = np.unique(labels, return_inverse=True)
        self.targets = one_hot(indices, len(classes))
        self.patch_features, self.n_jobs = patch_features, n_jobs
        self.pixel_kernel = self._kernel(pixel_features)
        self.kernels: dict[Any, np.ndarray] = {}
        self.errors: dict[Settings, float] = {}

    def _kernel(self, features: np.ndarray) -> np.ndarray:
        _, energy = centre(features)
        return lower_gram(features.T, self.n_jobs) / energy

    def __call__(self, settings: Settings) -> float:
        if settings not in self.errors:
            *recipe, weight, alpha = settings
            if (key := tuple(recipe)) not in self.kernels:
                self.kernels[key] = self._kernel(self.patch_features(*settings[:3]))
            kernel = (self.kernels[key] + weight * self.pixel_kernel) / (1 + weight) + 1
            _, scores = solve_dual(kernel, self.targets, alpha, self.n_jobs)
            self.errors[settings] = float(np.square(scores - self.targets).sum() / len(scores))
        return self.errors[settings]
