"""Features for what patch codes discard: an image's brightness, colour and contrast."""

import math
from typing import NamedTuple, Self

import numpy as np

from adl._resize import resize
from adl.analysis.patch_views import pixel_chunks
from adl.analysis.pooling import grid_shape
from adl.classify.linear import centre

_GRID = 8


class Thumbnails(NamedTuple):
    """Shrinks each image to a few pixels followed by its contrast, centred and of mean energy 1."""

    unit: float
    mean: np.ndarray
    spread: float

    @classmethod
    def fitted(cls, images: np.ndarray, rows: np.ndarray) -> Self:
        unit = max(abs(float(images.min())), abs(float(images.max()))) or 1.0
        chunks = pixel_chunks(len(rows), images)
        mean, energy = centre(np.vstack([_shrunk(images[rows[chunk]], unit) for chunk in chunks]))
        return cls(unit, mean, max(energy**0.5, 1e-9))  # anything less is rounding

    def of(self, images: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            features = (_shrunk(images, self.unit) - self.mean) / self.spread
        if not np.isfinite(features).all():
            raise ValueError("X is too large: it is far beyond the scale of the training images.")
        return features


def _shrunk(images: np.ndarray, unit: float) -> np.ndarray:
    block = np.divide(images, unit, dtype=np.float64, order="C")
    small = resize(block, *grid_shape(_GRID, *block.shape[1:3])).reshape(len(block), -1)
    contrast = block.reshape(len(block), -1).std(axis=1) * math.sqrt(small.shape[1])
    return np.column_stack([small, contrast])
