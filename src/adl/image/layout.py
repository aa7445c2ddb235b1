"""Between a caller's image and the (height, width, channels) form that this package uses."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adl._estimator.validation import check_integer

_MOST_IMPLIED_CHANNELS = 4


def as_real_array(values: ArrayLike, name: str) -> np.ndarray:
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries; pass its data and its mask separately.")
    array = np.asarray(values)
    if array.dtype.kind not in "fiub":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}.")
    if array.size == 0:
        raise ValueError(f"{name} is empty: its shape is {array.shape}.")
    return array


def resolve_channel_axis(shape: tuple[int, ...], channel_axis: int | None) -> int | None:
    """None for a grey image, else the axis from 0 to 2."""
    if len(shape) == 2 and channel_axis is None:
        return None
    if len(shape) != 3:
        raise ValueError(
            f"image has shape {shape}; it must have 2 dimensions, or 3 with a channel_axis."
        )
    if channel_axis is not None:
        return check_integer(channel_axis, "channel_axis", -3, 2) % 3
    if shape[2] > _MOST_IMPLIED_CHANNELS:
        raise ValueError(f"image has shape {shape}; say which axis is its channel_axis.")
    return 2


def channels_last(image: np.ndarray, axis: int | None) -> np.ndarray:
    """A view, so that writing to it fills ``image``."""
    return image[..., None] if axis is None else np.moveaxis(image, axis, 2)


def count_colours(n_channels: int, has_alpha: bool | None) -> int:
    """The number of channels before alpha."""
    if has_alpha and n_channels == 1:
        raise ValueError("has_alpha is set, but image has only one channel.")
    return n_channels - bool(n_channels == 4 if has_alpha is None else has_alpha)


def to_dtype(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Convert floats, rounding and clipping to what ``dtype`` can hold."""
    if dtype.kind == "b":
        return values > 0.5
    if dtype == values.dtype:
        return values
    limits: Any = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    # The top of a 64-bit integer would round up, out of range.
    top = float(limits.max) if dtype.itemsize < 8 else np.nextafter(float(limits.max), 0)
    rounded = values if dtype.kind == "f" else np.rint(values)
    return np.clip(rounded, float(limits.min), top).astype(dtype)


def pad_to(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Mirror the bottom and right edges of an image that is smaller than height x width."""
    extra = [(0, max(height - image.shape[0], 0)), (0, max(width - image.shape[1], 0))]
    if extra == [(0, 0), (0, 0)]:
        return image
    return np.pad(image, extra + [(0, 0)] * (image.ndim - 2), mode="symmetric")
