"""Features for what patch codes discard: an image's brightness, colour and contrast."""

import math

import numpy as np

from adl._resize import resize
from adl.analysis.pooling import grid_shape

_GRID = 8


def thumbnails(images: np.ndarray, unit: float) -> np.ndarray:
    """Each image, in this unit, shrunk to a few pixels and followed by its contrast."""
    block = np.divide(images, unit, dtype=np.float64, order="C")
    small = resize(block, *grid_shape(_GRID, *block.shape[1:3])).reshape(len(block), -1)
    contrast = block.reshape(len(block), -1).std(axis=1) * math.sqrt(small.shape[1])
    return np.column_stack([small, contrast])
