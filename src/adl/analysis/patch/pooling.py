"""Where pooling cells lie, and how pooled sums become features."""

import math
from functools import lru_cache

import numpy as np

_SPREAD = 0.5  # a window's standard deviation, in cells; it ends at 2.75 of these


def grid_shape(grid: int, height: int, width: int) -> tuple[int, int]:
    """About grid x grid cells, as square as the image allows and no smaller than a pixel."""
    rows = min(max(round(grid * math.sqrt(height / width)), 1), height, grid * grid)
    return rows, min(max(round(grid * grid / rows), 1), width)


def pyramid(rows: int, columns: int, n_levels: int) -> list[tuple[int, int]]:
    """The grid and its successive halvings, which end at a single cell."""
    levels = [(rows, columns)]
    while len(levels) < n_levels and levels[-1] != (1, 1):
        levels.append(((levels[-1][0] + 1) // 2, (levels[-1][1] + 1) // 2))
    return levels


@lru_cache(maxsize=64)
def windows(length: int, n_cells: int, dtype: np.dtype) -> np.ndarray:
    """Gaussian weights of shape (n_cells, length); each row sums to one."""
    positions = (np.arange(length) + 0.5) * n_cells / length - 0.5
    distances = (positions - np.arange(n_cells)[:, None]) / _SPREAD
    nearest = np.abs(distances).min(axis=1, keepdims=True)
    weights = np.exp(-(distances**2) / 2) * (np.abs(distances) <= np.maximum(2.75, nearest))
    return (weights / weights.sum(axis=1, keepdims=True)).astype(dtype)


def coarsen(sums: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Pool sums of shape (n_images, rows, columns, parts) again, on another grid."""
    n_images, old_rows, old_columns, _ = sums.shape
    if (rows, columns) == (old_rows, old_columns):
        return sums
    across = windows(old_columns, columns, sums.dtype) @ sums
    down = windows(old_rows, rows, sums.dtype) @ across.reshape(n_images, old_rows, -1)
    return down.reshape(n_images, rows, columns, -1)


def write_roots(sums: np.ndarray, length: float, out: np.ndarray) -> None:
    """Write each image's square roots, scaled to this length, as one row of ``out``."""
    totals = sums.sum(axis=(1, 2, 3), keepdims=True)
    totals[totals == 0] = 1
    target = out.reshape(sums.shape)
    np.divide(sums, totals / length**2, out=target)
    np.sqrt(target, out=target)
