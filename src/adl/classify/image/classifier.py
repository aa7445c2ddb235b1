"""An image classifier with nothing to set: patch codes under a linear head."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from adl._core.threads.parallel import for_each
from adl._estimator.base import Classifier, fitting, parameters
from adl._estimator.image_input import ImageEstimator
from adl._estimator.progress import progress_bar
from adl._estimator.validation import (
    Seed,
    as_generator,
    check_auto_or_number,
    check_integer,
    check_number,
    check_option,
)
from adl._numeric.pixel_range import pixel_range
from adl.analysis.patch.learner import PatchADL
from adl.analysis.patch.views import check_images
from adl.classify.image.distortions import COPIES, draw_warps
from adl.classify.image.features import TrainingFeatures
from adl.classify.image.linear import fit_linear, one_hot
from adl.classify.image.search import LeaveOneOut, Settings, descend, ladders, sample_rows
from adl.classify.image.thumbnails import Thumbnails, check_unit, faint_peak
from adl.classify.preprocessing import centre_in_place
from adl.classify.training_set import training_set

_LEAST_WEIGHT = 1e-12  # of the mean; the head divides by it


@parameters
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
        Unless it is 0, new images must be in the training images' unit, or they are refused.
    alpha : float or "auto"
        The penalty, relative to the mean squared length of a centred feature vector.
    distortion : {"auto", "none", "mirror", "warp"}
        Also train on each image's mirror image, or on two slightly warped copies.
    class_weight : dict or "balanced", optional
        Multiplies the weights of each class's images; "balanced" gives all classes one total.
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
    black_, white_ : float
        The range that ``adl predict`` scales image files to.
    """

    _saved = "settings_ coder_ coef_ intercept_ faint_peak_"
    _saved += " pixel_unit_ thumbnail_mean_ thumbnail_spread_"
    faint_peak_: float | None = None  # a model file may lack it

    n_components: int | str = "auto"
    _: KW_ONLY
    patch_size: int | Sequence[int] = (4, 7)
    scale: float | str = "auto"
    grid: int | str = "auto"
    intensity: str = "auto"
    max_iter: int = 20
    pixel_weight: float | str = "auto"
    alpha: float | str = "auto"
    distortion: str = "auto"
    class_weight: dict | str | None = None
    image_shape: tuple[int, ...] | None = None
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False

    @fitting
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from images of shape (n_images, height, width[, channels]) and their labels.

        A weight of two is the same as a repeat. Weights count in the head and in choosing settings.
        """
        images = self._check_input(X, reset=True)
        labels = self._encode_labels(y, len(images))
        check_images(images, self.n_jobs)
        data = training_set(images, labels, self.classes_, sample_weight, self.class_weight)
        images, labels, weights, self.classes_, _ = data
        weights = np.maximum(weights / weights.mean(), _LEAST_WEIGHT)
        settings, choices = self._search_space(images)
        rng = as_generator(self.random_state)
        rows = sample_rows(labels, rng)
        thumbnails = Thumbnails.fitted(images, rows)
        self.pixel_unit_, self.thumbnail_mean_, self.thumbnail_spread_ = thumbnails
        self.black_, self.white_ = pixel_range(images)
        self.faint_peak_ = faint_peak(images, labels)
        source = self._training_features(images, thumbnails, rng)
        if np.bincount(labels).max() > 1:
            with progress_bar(0, "Choosing settings", self.verbose, "trial") as bar:

                def describe(candidate: Settings) -> np.ndarray:
                    bar.update()
                    return source.describe(candidate, rows)

                classes, indices = np.unique(labels[rows], return_inverse=True)
                truth = one_hot(indices, len(classes)), weights[rows] / weights[rows].mean()
                error = LeaveOneOut(describe, len(thumbnails.mean), *truth, self.n_jobs)
                settings = descend(error, settings, choices)
        elif "pixel_weight" in choices:  # nothing can show that brightness does not matter
            settings = settings._replace(pixel_weight=choices["pixel_weight"][1])
        self.settings_ = settings._asdict()
        self.coder_ = source.coder(settings)
        self.n_iter_ = self.coder_.n_iter_
        features = source.describe(settings, np.arange(len(images)), self.verbose)
        self._fit_head(features, labels, weights, settings, rng)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return each class's probability, calibrated on training images left out of the fit."""
        return self._apply(self._predict_proba, X)

    def _predict_proba(self, X: np.ndarray) -> np.ndarray:
        return softmax(self._class_scores(X), axis=1)

    def _search_space(self, images: np.ndarray) -> tuple[Settings, dict[str, Sequence]]:
        check_auto_or_number(self.scale, "scale")
        if not _is_auto(self.pixel_weight):
            check_number(self.pixel_weight, 'pixel_weight, unless "auto",', high=1e6)
        check_auto_or_number(self.alpha, "alpha", positive=True)
        check_option(self.intensity, "intensity", ("auto", "linear", "log"))
        check_option(self.distortion, "distortion", ("auto", *COPIES))
        for name in ("n_components", "grid"):
            if not _is_auto(getattr(self, name)):
                check_integer(getattr(self, name), f'{name}, unless "auto",')
        start, choices = ladders(*images.shape)
        given = {name: getattr(self, name) for name in choices if not _is_auto(getattr(self, name))}
        return start._replace(**given), {k: v for k, v in choices.items() if k not in given}

    def _training_features(
        self, images: np.ndarray, thumbnails: Thumbnails, rng: np.random.Generator
    ) -> TrainingFeatures:
        template = PatchADL(
            patch_size=self.patch_size,
            max_iter=self.max_iter,
            random_state=int(rng.integers(2**31 - 1)),
            n_jobs=self.n_jobs,
        )
        n_atoms = None if _is_auto(self.n_components) else int(self.n_components)
        return TrainingFeatures(images, template, n_atoms, thumbnails, draw_warps(len(images), rng))

    def _fit_head(
        self,
        features: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        n_codes, targets = self.coder_._n_features_out, one_hot(labels, len(self.classes_))
        _, energy = centre_in_place(features[:: 1 + len(features) // 2000, :n_codes].copy())
        gain = math.sqrt(settings.pixel_weight * energy)
        features[:, n_codes:-1] *= gain
        self.coef_, self.intercept_ = fit_linear(
            features, targets, weights, settings.alpha, rng, self.n_jobs
        )
        self.coef_[:, n_codes:] *= gain

    def _class_scores(self, X: np.ndarray) -> np.ndarray:
        n_codes = self.coder_._n_features_out
        thumbnails = Thumbnails(self.pixel_unit_, self.thumbnail_mean_, self.thumbnail_spread_)
        if self.settings_["pixel_weight"] and self.faint_peak_ is not None:
            check_unit(X, self.faint_peak_, self.pixel_unit_, self.black_, self.white_)
        scores = np.empty((len(X), len(self.classes_)))

        def score(rows: slice) -> None:
            block = X[rows]
            codes = np.empty((len(block), n_codes), np.float32)
            self.coder_._write_features(block, codes)
            scores[rows] = codes @ self.coef_[:, :n_codes].T + self.intercept_
            if self.settings_["pixel_weight"]:
                scores[rows] += thumbnails.of(block) @ self.coef_[:, n_codes:].T

        for_each(score, self.coder_._chunks(len(X)), self.n_jobs)
        return scores


def _is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"
