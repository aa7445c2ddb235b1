"""Features for what patch codes discard: an image's brightness, colour and contrast."""

import math
from typing import NamedTuple, Self

import numpy as np

from adl._numeric.linalg import row_norms
from adl._numeric.resize import resize
from adl.analysis.patch.pooling import grid_shape
from adl.analysis.patch.views import pixel_chunks
from adl.classify.labels import class_starts
from adl.classify.preprocessing import GROSS, centre_in_place, usual_rows

_GRID = 8
_OTHER_UNIT, _FEW_IMAGES, _DARK_FRAME = 8, 10, 64  # so few images may be that much darker by chance


class Thumbnails(NamedTuple):
    """Shrinks each image to a few pixels followed by its contrast, centred and of mean energy 1."""

    unit: float
    mean: np.ndarray
    spread: float

    @classmethod
    def fitted(cls, images: np.ndarray, rows: np.ndarray) -> Self:
        unit = max(abs(float(images.min())), abs(float(images.max()))) or 1.0
        chunks = pixel_chunks(len(rows), images)
        sample = np.vstack([_shrunk(images[rows[chunk]], unit) for chunk in chunks])
        mean, energy = centre_in_place(sample[usual_rows(sample)])
        return cls(unit, mean, max(energy**0.5, 1e-9))  # anything less is rounding

    def of(self, images: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            features = (_shrunk(images, self.unit) - self.mean) / self.spread
        if not np.isfinite(features).all():
            raise ValueError("X is too large: it is far beyond the scale of the training images.")
        return features

    def for_training(self, images: np.ndarray) -> np.ndarray:
        """Those of gross images are shortened, or they alone would set the head's weights."""
        features = self.of(images)
        return features / np.maximum(row_norms(features) / GROSS, 1)[:, None]


def _extremes(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each image's least value and greatest magnitude."""
    least, most = (end(images, axis=(1, 2, 3)).astype(np.float64) for end in (np.min, np.max))
    return least, np.maximum(-least, most)


def faint_peak(images: np.ndarray, labels: np.ndarray) -> float:
    """The greatest magnitude in a typical image of the darkest class that is not blank."""
    _, peaks = _extremes(images)
    ordered, starts = peaks[np.lexsort((peaks, labels))], class_starts(labels)
    medians = ordered[(starts[:-1] + starts[1:] - 1) // 2]
    return float(medians[medians > 0].min()) if medians.any() else 0.0


def check_unit(images: np.ndarray, faint: float, peak: float, black: float, white: float) -> None:
    """Refuse images in another unit than the training ones, which the numbers describe."""
    least, peaks = _extremes(images)
    if not 0 < (top := peaks.max()) < np.inf:
        return
    by_chance = np.count_nonzero(peaks) < _FEW_IMAGES and not top <= 1 < faint
    if top * (_DARK_FRAME if by_chance else _OTHER_UNIT) < faint:
        fault = "too small"
    elif np.median(peaks) / _OTHER_UNIT > peak:
        fault = "too large"
    elif np.median(least) < black - max(white - black, peak) / 2:
        fault = "too low"
    else:
        return
    raise ValueError(
        f"X is {fault}: it has values from {least.min():g} to {images.max():g}, but the model uses "
        f"brightness and was trained on pixels from {black:g} to {white:g}. Scale X as they were."
    )


def _shrunk(images: np.ndarray, unit: float) -> np.ndarray:
    block = np.divide(images, unit, dtype=np.float64, order="C")
    small = resize(block, *grid_shape(_GRID, *block.shape[1:3])).reshape(len(block), -1)
    contrast = block.reshape(len(block), -1).std(axis=1) * math.sqrt(small.shape[1])
    return np.column_stack([small, contrast])
