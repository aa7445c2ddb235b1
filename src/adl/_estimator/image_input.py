"""The input check of estimators whose samples are whole images."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from adl._estimator.base import Estimator
from adl._estimator.validation import refuse_sparse, unmasked

MAX_CHANNELS = 64
_LAYOUT = "(n_images, height, width) or (n_images, height, width, channels)"


class ImageEstimator(Estimator):
    """``_check_input`` returns (n_images, height, width, channels), neither copied nor scanned."""

    image_shape: Any
    image_shape_: tuple[int, ...]

    def _check_input(self, X: ArrayLike, *, reset: bool) -> np.ndarray:
        X = unmasked(X)
        refuse_sparse(X, "X", type(self).__name__)
        if self.image_shape is not None and _as_array(X).ndim < 3:
            images = self._unflatten(super()._check_input(X, reset=reset))
        else:
            images = _as_stack(X)
            if reset:
                self._check_image_shape(images)
                self.n_features_in_ = images[0].size
                self.__dict__.pop("feature_names_in_", None)
        if images.ndim == 3:
            images = images[..., None]
        if reset:
            _check_channels(images)
            self.image_shape_ = images.shape[1:]
        elif images.shape[1:] != self.image_shape_:
            raise ValueError(
                f"X holds images of (height, width, channels) {images.shape[1:]}, but "
                f"{type(self).__name__} was fitted on {self.image_shape_}."
            )
        return images

    def _unflatten(self, rows: np.ndarray) -> np.ndarray:
        try:
            shape = rows[0].reshape(self.image_shape).shape
        except (TypeError, ValueError):
            shape = ()
        if len(shape) not in (2, 3):
            raise ValueError(
                f"image_shape must be (height, width) or (height, width, channels) for the "
                f"{rows.shape[1]} values of a sample, not {self.image_shape!r}."
            )
        return rows.reshape(len(rows), *shape)

    def _check_image_shape(self, images: np.ndarray) -> None:
        if self.image_shape is not None:
            stated = self._unflatten(images[:1].reshape(1, -1))
            if stated.shape[1:3] != images.shape[1:3]:
                raise ValueError(
                    f"image_shape is {self.image_shape}, but X has shape {images.shape}."
                )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = self.image_shape is not None
        tags.input_tags.three_d_array = True
        return tags


def _as_array(X: ArrayLike) -> np.ndarray:
    try:
        return np.asarray(X)
    except ValueError:
        raise ValueError(
            "The images in X differ in size; resize them, as adl.datasets.load_folder does."
        ) from None


def _as_stack(X: ArrayLike) -> np.ndarray:
    images = _as_array(X)
    if images.ndim not in (3, 4) or not images.size:
        raise ValueError(
            f"X must be a non-empty array of shape {_LAYOUT}, not {images.shape}. Pass one image "
            "as X[None]; for flattened images, set image_shape."
        )
    if images.dtype.kind not in "fiub":
        raise ValueError(f"X must hold real numbers, not {images.dtype}.")
    return images


def _check_channels(images: np.ndarray) -> None:
    height, _, channels = images.shape[1:]
    if channels > 4 and height in (1, 3, 4):
        raise ValueError(
            f"X has shape {images.shape}, which looks like channels first; "
            "pass numpy.moveaxis(X, 1, -1)."
        )
    if channels > MAX_CHANNELS:
        raise ValueError(f"X has {channels} channels; the limit is {MAX_CHANNELS}.")
