"""Atoms laid out as one picture."""

import math

import numpy as np


def mosaic(tiles: np.ndarray, columns: int | None = None) -> np.ndarray:
    """Tiles of shape (n, height, width[, channels]) on a white grid, with values from 0 to 1.

    Each tile is scaled by its own peak, so that zero is mid-grey.
    """
    n, height, width, *channels = tiles.shape
    columns = columns or math.ceil(math.sqrt(n))
    picture = np.ones((-(-n // columns) * (height + 1) + 1, columns * (width + 1) + 1, *channels))
    for index, tile in enumerate(tiles):
        top, left = index // columns * (height + 1) + 1, index % columns * (width + 1) + 1
        peak = np.abs(tile).max() or 1
        picture[top : top + height, left : left + width] = 0.5 + tile / (2 * peak)
    return picture
