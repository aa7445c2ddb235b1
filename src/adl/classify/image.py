"""An image classifier with nothing to set: patch codes under a linear head."""

import copy
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from adl._base import Classifier
from adl._core.thread_budget import single_threaded_blas
from adl._core.threads import for_each, map_tasks
from adl._image_input import ImageEstimator
from adl._progress import progress_bar
from adl._resize import resize
from adl._validation import (
    Seed,
    as_generator,
    check_auto_or_number,
    check_integer,
    read_rows,
)
from adl.analysis.patch import PatchADL, check_images, count_features, pixel_chunks
from adl.analysis.pooling import grid_shape
from adl.classify.image_search import LeaveOneOut, Settings, descend, ladders, sample_rows
from adl.classify.linear import centre, fit_linear, one_hot

_MOST_ATOMS, _FEWEST_ATOMS = 96, 16
_FEATURE_BUDGETS = 7700, 35_000  # with many samples, each costs the square of the features
_KERNEL_BUDGET = 4e11  # with few, all cost samples^2 x features
_THUMBNAIL_GRID = 8


class ImageClassifier(ImageEstimator, Classifier):
    """Classify images by ``PatchADL`` features and a linear head.

    The head minimises ``|FW - Y|^2 + alpha |W|^2`` for features F and one-hot labels Y; with more
    samples than features it goes on to the squared hinge loss while that helps held-out samples.
    Settings left at "auto" are chosen by leave-one-out error on up to 1200 training images.

    Parameters
    ----------
    n_components : int or "auto"
        Atoms in each dictionary; "auto" takes 96, or fewer to bound the head's cost.
    patch_size : int or sequence of int
    scale : float or "auto"
    grid : int or "auto"
    intensity : {"auto", "linear", "log"}
    max_iter : int
        As in ``PatchADL``.
    pixel_weight : float or "auto"
        Energy, relative to the codes', of a thumbnail that restores brightness and contrast.
    alpha : float or "auto"
        The penalty, relative to the mean squared length of a centred feature vector.
    image_shape : tuple, optional
        (height, width) or (height, width, channels), to accept images flattened into rows.
    random_state : int, Generator or RandomState, optional
    n_jobs : int, optional
        Threads; by default all usable cores.
    verbose : bool
        Show progress bars.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    settings_ : dict
        The intensity, grid, scale, pixel_weight and alpha in use.
    coder_ : PatchADL
    coef_ : ndarray of shape (n_classes, n_codes + n_thumbnail)
    intercept_ : ndarray of shape (n_classes,)
        Together they give calibrated logits.
    n_iter_ : int
    image_shape_ : tuple
        (height, width, channels).
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        patch_size: int | Sequence[int] = (4, 7),
        scale: float | str = "auto",
        grid: int | str = "auto",
        intensity: str = "auto",
        max_iter: int = 20,
        pixel_weight: float | str = "auto",
        alpha: float | str = "auto",
        image_shape: tuple[int, ...] | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.patch_size = patch_size
        self.scale = scale
        self.grid = grid
        self.intensity = intensity
        self.max_iter = max_iter
        self.pixel_weight = pixel_weight
        self.alpha = alpha
        self.image_shape = image_shape
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from images of shape (n_images, height, width[, channels]) and their labels."""
        images = self._check_input(X, reset=True)
        labels = self._encode_labels(y, len(images))
        start, choices = self._search_space()
        check_images(images, self.n_jobs)
        targets = one_hot(labels, len(self.classes_))
        rng = as_generator(self.random_state)
        seed = int(rng.integers(2**31 - 1))
        with single_threaded_blas():
            thumbnails = self._fit_thumbnails(images)
            rows = sample_rows(labels, rng)
            coders = _Coders(self, images, seed)
            settings = start
            if choices and np.bincount(labels).max() > 1:
                settings = self._search(coders, thumbnails, labels, rows, start, choices)
            self.settings_ = settings._asdict()
            self.coder_ = coders.fitted(*settings[:3])
            self.n_iter_ = self.coder_.n_iter_
            self._fit_head(images, thumbnails, targets, settings, rng)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return each class's probability, calibrated on training images left out of the fit."""
        return self._apply(self._predict_proba, X)

    def _predict_proba(self, X: np.ndarray) -> np.ndarray:
        return softmax(self._class_scores(X), axis=1)

    def _search_space(self) -> tuple[Settings, dict[str, Sequence]]:
        check_auto_or_number(self.scale, "scale")
        check_auto_or_number(self.pixel_weight, "pixel_weight")
        check_auto_or_number(self.alpha, "alpha", positive=True)
        for name in ("n_components", "grid"):
            if not _is_auto(getattr(self, name)):
                check_integer(getattr(self, name), f'{name}, unless "auto",')
        start, choices = ladders(*self.image_shape_[:2])
        given = {name: getattr(self, name) for name in choices if not _is_auto(getattr(self, name))}
        return start._replace(**given), {k: v for k, v in choices.items() if k not in given}

    def _search(
        self,
        coders: "_Coders",
        thumbnails: np.ndarray,
        labels: np.ndarray,
        rows: np.ndarray,
        start: Settings,
        choices: dict[str, Sequence],
    ) -> Settings:
        sample = coders.images[rows]
        with progress_bar(0, "Choosing settings", self.verbose, "trial") as bar:

            def codes(*recipe: Any) -> np.ndarray:
                bar.update()
                return coders.fitted(*recipe)._features(sample, np.float32)

            error = LeaveOneOut(codes, thumbnails[rows], labels[rows], self.n_jobs)
            return descend(error, start, choices)

    def _fit_thumbnails(self, images: np.ndarray) -> np.ndarray:
        """The training thumbnails, centred and of mean squared length one."""
        chunks = pixel_chunks(len(images), images)
        unit = max(abs(float(images.min())), abs(float(images.max()))) or 1.0
        thumbnails = np.vstack(
            map_tasks(lambda r: _thumbnails(images[r], unit), chunks, self.n_jobs)
        )
        self.thumbnail_mean_, energy = centre(thumbnails)
        self.pixel_unit_ = unit
        self.thumbnail_spread_ = max(energy**0.5, 1e-9)  # anything less is rounding
        return (thumbnails / self.thumbnail_spread_).astype(np.float32)

    def _fit_head(
        self,
        images: np.ndarray,
        thumbnails: np.ndarray,
        targets: np.ndarray,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        extra = thumbnails.shape[1] if settings.pixel_weight else 0
        features = self.coder_._features(images, np.float32, extra + 1, self.verbose)
        n_codes = self.coder_._n_features_out
        gain = 0.0
        if extra:
            _, energy = centre(features[:: 1 + len(features) // 2000, :n_codes].copy())
            gain = math.sqrt(settings.pixel_weight * energy)
            features[:, n_codes:-1] = gain * thumbnails
        self.coef_, self.intercept_ = fit_linear(
            features, targets, settings.alpha, rng, self.n_jobs
        )
        self.coef_[:, n_codes:] *= gain

    def _class_scores(self, X: np.ndarray) -> np.ndarray:
        n_codes = self.coder_._n_features_out
        scores = np.empty((len(X), len(self.classes_)))

        def score(rows: slice) -> None:
            codes = self.coder_._features(X[rows], np.float32)
            scores[rows] = codes @ self.coef_[:, :n_codes].T + self.intercept_
            if self.coef_.shape[1] > n_codes:
                centred = _thumbnails(X[rows], self.pixel_unit_) - self.thumbnail_mean_
                scores[rows] += centred / self.thumbnail_spread_ @ self.coef_[:, n_codes:].T

        for_each(score, self.coder_._chunks(X), self.n_jobs)
        return scores


class _Coders:
    """Fitted coders for candidate settings; those that differ only in grid share dictionaries."""

    def __init__(self, owner: ImageClassifier, images: np.ndarray, seed: int) -> None:
        self.owner, self.images, self.seed = owner, images, seed
        self.learned: dict[tuple, PatchADL] = {}

    def fitted(self, intensity: str, grid: int, scale: float) -> PatchADL:
        owner = self.owner
        coder = PatchADL(
            patch_size=owner.patch_size,
            scale=scale,
            grid=grid,
            intensity=intensity,
            max_iter=owner.max_iter,
            random_state=self.seed,
            n_jobs=owner.n_jobs,
        )
        views = coder._plan(owner.image_shape_)
        if _is_auto(owner.n_components):
            budget = np.clip(_KERNEL_BUDGET / len(self.images) ** 2, *_FEATURE_BUDGETS)
            atoms = int(budget / count_features(views, 1, grid, coder.n_levels)) // 8 * 8
            coder.n_components = min(max(atoms, _FEWEST_ATOMS), _MOST_ATOMS)
        else:
            coder.n_components = int(owner.n_components)
        key = intensity, scale, coder.n_components
        if key not in self.learned:
            self.learned[key] = coder._fit_checked(self.images)
        return copy.copy(self.learned[key]).set_params(grid=grid)


def _thumbnails(images: np.ndarray, unit: float) -> np.ndarray:
    """Each image shrunk to a few pixels, then its contrast."""
    block = read_rows(images, slice(None), np.float64) / unit
    small = resize(block, *grid_shape(_THUMBNAIL_GRID, *block.shape[1:3])).reshape(len(block), -1)
    contrast = block.reshape(len(block), -1).std(axis=1) * math.sqrt(small.shape[1])
    return np.column_stack([small, contrast])


def _is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"
