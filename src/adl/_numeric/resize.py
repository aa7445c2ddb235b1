"""Resampling a stack of images to another size."""

import math
from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array


@lru_cache(maxsize=32)
def _tent_weights(old: int, new: int, dtype: np.dtype) -> csr_array:
    """Linear interpolation, widened when shrinking so that nothing aliases."""
    radius = max(1, old / new)
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.ceil(centres - radius).astype(int) + np.arange(math.ceil(2 * radius) + 1)
    weights = (1 - np.abs(taps - centres) / radius) * ((taps >= 0) & (taps < old))
    used = weights > 0
    weights /= weights.sum(axis=1, keepdims=True, where=used)
    return csr_array((weights[used], (used.nonzero()[0], taps[used])), (new, old), dtype)


def resize(images: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resample float images of shape (n_images, height, width, channels)."""
    for axis, new in ((1, height), (2, width)):
        if images.shape[axis] != new:
            lines = images.swapaxes(0, axis)
            resized = _tent_weights(len(lines), new, lines.dtype) @ lines.reshape(len(lines), -1)
            images = resized.reshape(new, *lines.shape[1:]).swapaxes(0, axis)
    return np.ascontiguousarray(images)
