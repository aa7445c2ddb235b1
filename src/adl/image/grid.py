"""Where patches lie."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def grid_starts(length: int, patch: int, stride: int, shift: int = 0) -> np.ndarray:
    """Every ``stride``-th start from ``shift``, and those that reach the two borders."""
    last = max(length - patch, 0)
    first = -(-shift % stride)
    starts = np.arange(first, last + stride, stride)
    starts[0], starts[-1] = 0, last
    return starts if last else starts[:1]


def spread(count: int, most: int) -> np.ndarray:
    """Up to ``most`` sorted indices below ``count``, in no step with any periodic pattern."""
    if count <= most:
        return np.arange(count)
    golden = (math.sqrt(5) - 1) / 2
    indices = np.sort((np.arange(most) * golden % 1 * count).astype(np.intp))
    return indices[np.diff(indices, prepend=-1) > 0]


def sample_patches(
    plane: np.ndarray, shape: Sequence[int], most: int, spacing: int = 1
) -> np.ndarray:
    """Up to ``most`` patches from all over a plane, as rows, of pixels ``spacing`` apart."""
    spans = [(side - 1) * spacing + 1 for side in shape]
    spaced: tuple = (..., *[slice(None, None, spacing)] * plane.ndim)
    windows = sliding_window_view(plane, spans)[spaced]
    counts = windows.shape[: plane.ndim]
    corners = np.unravel_index(spread(math.prod(counts), most), counts)
    return windows[corners].reshape(len(corners[0]), -1)
