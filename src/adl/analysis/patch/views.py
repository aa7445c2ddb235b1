"""Images as a patch dictionary sees them, and patches drawn from them."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike

from adl._core.threads.parallel import for_each, row_chunks
from adl._estimator.validation import check_finite, read_rows, working_dtype
from adl._numeric.resize import resize
from adl.analysis.patch.pooling import grid_shape, pyramid

PIXEL_COST = 100  # of preparing a pixel, in multiply-adds
_SAMPLED_IMAGES = 50, 1000  # least and most; between them, as many as hold this many pixels
_SAMPLED_PIXELS = 10**7
_SHADOW_FLOOR = 0.05  # of an image's mean, added before the logarithm


class View(NamedTuple):
    """What one dictionary sees: patches of this side, in images resized to height x width."""

    side: int
    height: int
    width: int
    intensity: str

    def grids(self, grid: int, n_levels: int) -> list[tuple[int, int]]:
        return pyramid(*grid_shape(grid, self.height, self.width), n_levels)

    def standardise(self, block: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        """Images in 0...1, resized, perhaps logged, and of unit variance."""
        block = resize(block.astype(dtype, copy=False), self.height, self.width)
        flat = block.reshape(len(block), -1)
        if self.intensity == "log":
            flat = np.log1p(flat / _or_one(_SHADOW_FLOOR * flat.mean(axis=1, keepdims=True)))
        flat = flat - flat.mean(axis=1, keepdims=True)
        flat /= _or_one(np.sqrt(np.vecdot(flat, flat) / flat.shape[1]))[:, None]
        return flat.reshape(block.shape)


def sample_patches(
    images: np.ndarray, view: View, n_patches: int, rng: np.random.Generator
) -> np.ndarray:
    count = np.clip(_SAMPLED_PIXELS // images[0].size, *_SAMPLED_IMAGES)
    chosen = np.sort(rng.permutation(len(images))[:count])
    owners = np.arange(n_patches) * len(chosen) // n_patches
    down, across = (rng.integers(length, size=n_patches) for length in (view.height, view.width))
    margin, shape = (view.side // 2, (view.side - 1) // 2), (view.side, view.side, images.shape[3])
    patches = np.empty((n_patches, *shape))
    for rows in pixel_chunks(len(chosen), images):
        block = view.standardise(unit_range(images[chosen[rows]]), np.float64)
        padded = np.pad(block, ((0, 0), margin, margin, (0, 0)), mode="edge")
        own = slice(*np.searchsorted(owners, (rows.start, rows.stop)))
        windows = sliding_window_view(padded, shape, axis=(1, 2, 3))
        patches[own] = windows[owners[own] - rows.start, down[own], across[own], 0]
    return patches.reshape(n_patches, -1)


def check_images(images: np.ndarray, n_jobs: int | None) -> None:
    """Scan the whole stack for NaN and infinity, a chunk at a time."""
    for_each(lambda rows: check_finite(images[rows]), pixel_chunks(len(images), images), n_jobs)


def pixel_chunks(n_images: int, images: np.ndarray) -> list[slice]:
    size = images[0].size
    return row_chunks(n_images, PIXEL_COST * size, 24 * size, least_rows=1)


def unit_range(images: np.ndarray) -> np.ndarray:
    """Each image stretched to 0...1. Halving first keeps the range from overflowing."""
    block = read_rows(images, slice(None), working_dtype(images)) / 2
    flat = block.reshape(len(block), -1)
    flat -= flat.min(axis=1, keepdims=True)
    flat /= _or_one(flat.max(axis=1, keepdims=True))
    return block


def _or_one(divisors: np.ndarray) -> np.ndarray:
    return np.where(divisors > 0, divisors, 1)
