"""Choosing ``ImageClassifier``'s settings by leave-one-out error on some training images."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from adl._numeric.normal_equations import lower_gram
from adl.classify.image.linear import calibrate, solve_dual
from adl.classify.preprocessing import centre_in_place

_SAMPLES = 1200
_PER_CLASS = 8  # with very many classes, fewer are sampled, so that each has this many images
_LEAST_GAIN = 0.01  # relative; a setting changes only if the error falls by more
_MOST_DISTORTED, _MOST_DISTORTED_PIXELS = 8000, 2e8  # copies of more cost much and add little
_COARSEST_SIDE, _FINEST_SIDE = 32, 256


class Settings(NamedTuple):
    intensity: str
    grid: int
    scale: float
    pixel_weight: float
    alpha: float
    distortion: str


def ladders(
    n_images: int, height: int, width: int, channels: int
) -> tuple[Settings, dict[str, Sequence]]:
    """Where the search starts, and each setting's values in order."""
    side = math.sqrt(height * width)
    halvings = max(0, round(math.log2(side / _COARSEST_SIDE)))
    scales = [2**i for i in range(halvings + 1) if side / 2**i < 1.5 * _FINEST_SIDE]
    grid = 6 if n_images > 10 * _SAMPLES else 4  # the sample undervalues what more images allow
    few = n_images <= _MOST_DISTORTED and n_images * side**2 * channels <= _MOST_DISTORTED_PIXELS
    return Settings("linear", grid, scales[-1], 0.0, 0.05, "none"), {
        "scale": scales,
        "intensity": ("linear", "log"),
        "grid": (1, 2, 4, 6, 8, 12),
        "pixel_weight": (0.0, 0.1, 1.0, 10.0),
        "alpha": (0.002, 0.01, 0.05, 0.25, 1.25, 6.0),
        "distortion": ("mirror", "none", "warp") if few else ("none",),
    }


def descend(
    error: Callable[[Settings], float], start: Settings, choices: dict[str, Sequence]
) -> Settings:
    """Take each setting in turn up and down its ladder, for as long as the error falls."""
    best = start
    for name, ladder in choices.items():
        origin = ladder.index(getattr(best, name))
        for path in (ladder[origin + 1 :], ladder[:origin][::-1]):
            for value in path:
                candidate = best._replace(**{name: value})
                if error(candidate) >= (1 - _LEAST_GAIN) * error(best):
                    break
                best = candidate
    return best


def sample_rows(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows drawn evenly from the classes, a few from one class after another."""
    shuffled = rng.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    ordered = labels[by_class]
    turns = (np.arange(len(labels)) - np.searchsorted(ordered, ordered)) // _PER_CLASS
    places = rng.permutation(labels.max() + 1)[ordered]
    return np.sort(by_class[np.lexsort((places, turns))[:_SAMPLES]])


@dataclass
class LeaveOneOut:
    """The error of settings on each image, when it and its copies are left out.

    It is the geometric mean of the squared error, which is steady but favours fine grids, and the
    log loss, which follows accuracy but is noisy.
    ``describe`` gives rows of codes, ``n_thumbnail`` pixel features and a spare column.
    """

    describe: Callable[[Settings], np.ndarray]
    n_thumbnail: int
    targets: np.ndarray
    weights: np.ndarray
    n_jobs: int | None
    described: dict[Settings, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    errors: dict[Settings, float] = field(default_factory=dict)

    def __call__(self, settings: Settings) -> float:
        if settings not in self.errors:
            kernel, pixels = self._described(settings._replace(pixel_weight=0, alpha=0))
            if weight := settings.pixel_weight:
                kernel = (kernel + weight * pixels @ pixels.T) / (1 + weight)
            truth = self.targets, self.weights
            _, scores = solve_dual(kernel + 1, *truth, settings.alpha, self.n_jobs)
            squares = np.average(
                np.square(scores - self.targets).mean(axis=1), weights=self.weights
            )
            self.errors[settings] = math.sqrt(calibrate(scores, *truth)[1] * squares)
        return self.errors[settings]

    def _described(self, recipe: Settings) -> tuple[np.ndarray, np.ndarray]:
        """The codes' kernel and the thumbnails, both centred and of mean energy one."""
        if recipe not in self.described:
            codes, pixels, _ = np.split(self.describe(recipe), [-self.n_thumbnail - 1, -1], axis=1)
            code_energy, pixel_energy = centre_in_place(codes)[1], centre_in_place(pixels)[1]
            self.described[recipe] = (
                lower_gram(codes.T, self.n_jobs) / code_energy,
                pixels.astype(np.float64) / pixel_energy**0.5,
            )
        return self.described[recipe]
