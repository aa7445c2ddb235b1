"""An image classifier with nothing to set: patch codes under a linear head."""

import copy
import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from adl._base import Classifier, fitting
from adl._core.threads import for_each
from adl._image_input import ImageEstimator
from adl._progress import progress_bar
from adl._validation import (
    Seed,
    as_generator,
    check_auto_or_number,
    check_integer,
    check_memory,
    check_option,
    read_rows,
    working_dtype,
)
from adl.analysis.patch import PatchADL, count_features
from adl.analysis.patch_views import check_images, pixel_chunks
from adl.classify.distortions import COPIES, draw_warps, with_copies
from adl.classify.image_search import LeaveOneOut, Settings, descend, ladders, sample_rows
from adl.classify.linear import centre, fit_linear, one_hot
from adl.classify.thumbnails import thumbnails

_ATOM_BOUNDS = 16, 96
_FEATURE_BUDGETS = 7700, 24_000  # with many samples, each costs the square of the features
_KERNEL_BUDGET = 4e11  # with few, all cost samples^2 x features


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
    distortion : {"auto", "none", "mirror", "warp"}
        Also train on each image's mirror image, or on two slightly warped copies.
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
        The intensity, grid, scale, pixel_weight, alpha and distortion in use.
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
        distortion: str = "auto",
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
        self.distortion = distortion
        self.image_shape = image_shape
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fitting
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from images of shape (n_images, height, width[, channels]) and their labels."""
        images = self._check_input(X, reset=True)
        labels = self._encode_labels(y, len(images))
        settings, choices = self._search_space(images)
        check_images(images, self.n_jobs)
        rng = as_generator(self.random_state)
        coders, warps = _Coders(self, images, rng), draw_warps(len(images), rng)
        rows = sample_rows(labels, rng)
        self._scale_thumbnails(images, rows)
        if np.bincount(labels).max() > 1:
            with progress_bar(0, "Choosing settings", self.verbose, "trial") as bar:

                def describe(candidate: Settings) -> np.ndarray:
                    bar.update()
                    coder = coders.fitted(candidate)
                    return self._describe(coder, images, rows, candidate.distortion, warps)

                error = LeaveOneOut(describe, len(self.thumbnail_mean_), labels[rows], self.n_jobs)
                settings = descend(error, settings, choices)
        self.settings_ = settings._asdict()
        self.coder_ = coders.fitted(settings)
        self.n_iter_ = self.coder_.n_iter_
        self._fit_head(images, labels, settings, warps, rng)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return each class's probability, calibrated on training images left out of the fit."""
        return self._apply(self._predict_proba, X)

    def _predict_proba(self, X: np.ndarray) -> np.ndarray:
        return softmax(self._class_scores(X), axis=1)

    def _search_space(self, images: np.ndarray) -> tuple[Settings, dict[str, Sequence]]:
        check_auto_or_number(self.scale, "scale")
        check_auto_or_number(self.pixel_weight, "pixel_weight")
        check_auto_or_number(self.alpha, "alpha", positive=True)
        check_option(self.distortion, "distortion", ("auto", *COPIES))
        for name in ("n_components", "grid"):
            if not _is_auto(getattr(self, name)):
                check_integer(getattr(self, name), f'{name}, unless "auto",')
        start, choices = ladders(*images.shape)
        given = {name: getattr(self, name) for name in choices if not _is_auto(getattr(self, name))}
        return start._replace(**given), {k: v for k, v in choices.items() if k not in given}

    def _scale_thumbnails(self, images: np.ndarray, rows: np.ndarray) -> None:
        self.pixel_unit_ = unit = max(abs(float(images.min())), abs(float(images.max()))) or 1.0
        chunks = pixel_chunks(len(rows), images)
        sample = np.vstack([thumbnails(images[rows[chunk]], unit) for chunk in chunks])
        self.thumbnail_mean_, energy = centre(sample)
        self.thumbnail_spread_ = max(energy**0.5, 1e-9)  # anything less is rounding

    def _thumbnails(self, images: np.ndarray) -> np.ndarray:
        return (
            thumbnails(images, self.pixel_unit_) - self.thumbnail_mean_
        ) / self.thumbnail_spread_

    def _describe(
        self,
        coder: PatchADL,
        images: np.ndarray,
        rows: np.ndarray,
        distortion: str,
        warps: np.ndarray,
        verbose: bool = False,
    ) -> np.ndarray:
        """For these images and their copies: codes, thumbnail, and a spare column for the head."""
        n_codes = coder._n_features_out
        shape = (len(rows), COPIES[distortion], n_codes + len(self.thumbnail_mean_) + 1)
        check_memory(shape, np.float32, "The features")
        features = np.empty(shape, np.float32)

        def fill(chunk: slice) -> int:
            originals = read_rows(images, rows[chunk], working_dtype(images), None)
            block = with_copies(originals, distortion, warps[rows[chunk]])
            target = features[chunk].reshape(len(block), -1)
            coder._write_features(block, target[:, :n_codes])
            target[:, n_codes:-1] = self._thumbnails(block)
            return len(originals)

        with progress_bar(len(rows), "Coding", verbose, "image") as bar:
            for_each(fill, coder._chunks(len(rows)), self.n_jobs, bar.update)
        return features.reshape(-1, shape[2])

    def _fit_head(
        self,
        images: np.ndarray,
        labels: np.ndarray,
        settings: Settings,
        warps: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        everything, n_codes = np.arange(len(images)), self.coder_._n_features_out
        targets = one_hot(labels, len(self.classes_))
        features = self._describe(
            self.coder_, images, everything, settings.distortion, warps, self.verbose
        )
        _, energy = centre(features[:: 1 + len(features) // 2000, :n_codes].copy())
        gain = math.sqrt(settings.pixel_weight * energy)
        features[:, n_codes:-1] *= gain
        self.coef_, self.intercept_ = fit_linear(
            features, targets, settings.alpha, rng, self.n_jobs
        )
        self.coef_[:, n_codes:] *= gain

    def _class_scores(self, X: np.ndarray) -> np.ndarray:
        n_codes = self.coder_._n_features_out
        scores = np.empty((len(X), len(self.classes_)))

        def score(rows: slice) -> None:
            block = X[rows]
            codes = np.empty((len(block), n_codes), np.float32)
            self.coder_._write_features(block, codes)
            scores[rows] = codes @ self.coef_[:, :n_codes].T + self.intercept_
            if self.settings_["pixel_weight"]:
                scores[rows] += self._thumbnails(block) @ self.coef_[:, n_codes:].T

        for_each(score, self.coder_._chunks(len(X)), self.n_jobs)
        return scores


class _Coders:
    """Fitted coders for candidate settings, which share dictionaries where they can."""

    def __init__(
        self, owner: ImageClassifier, images: np.ndarray, rng: np.random.Generator
    ) -> None:
        self.owner, self.images, self.seed = owner, images, int(rng.integers(2**31 - 1))
        self.learned: dict[tuple, PatchADL] = {}

    def fitted(self, settings: Settings) -> PatchADL:
        owner = self.owner
        coder = PatchADL(
            patch_size=owner.patch_size,
            scale=settings.scale,
            grid=settings.grid,
            intensity=settings.intensity,
            max_iter=owner.max_iter,
            random_state=self.seed,
            n_jobs=owner.n_jobs,
        )
        if _is_auto(owner.n_components):
            n_rows = len(self.images) * COPIES[settings.distortion]
            budget = np.clip(_KERNEL_BUDGET / n_rows**2, *_FEATURE_BUDGETS)
            each = count_features(coder._plan(owner.image_shape_), 1, coder.grid, coder.n_levels)
            coder.n_components = int(np.clip(budget / each // 8 * 8, *_ATOM_BOUNDS))
        else:
            coder.n_components = int(owner.n_components)
        key = settings.intensity, settings.scale, coder.n_components
        if key not in self.learned:
            self.learned[key] = coder._fit_checked(self.images)
        return copy.copy(self.learned[key]).set_params(grid=settings.grid)


def _is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"
