"""Between a caller's image and the (*spatial, channels) form that this package uses."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adl._estimator.validation import check_integer, check_memory, refuse_sparse

_MOST_IMPLIED_CHANNELS = 4
_MOST_AXES = 3


def as_real_array(values: ArrayLike, name: str) -> np.ndarray:
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries; pass its data and its mask separately.")
    refuse_sparse(values, name, "adl.image")
    array = np.asarray(values)
    if array.dtype.kind not in "fiub":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}.")
    if array.size == 0:
        raise ValueError(f"{name} is empty: its shape is {array.shape}.")
    return array


def resolve_channel_axis(shape: tuple[int, ...], channel_axis: int | None) -> int | None:
    """The axis of channels, counted from 0, or None if all axes are spatial."""
    if not 1 <= len(shape) <= _MOST_AXES + 1:
        raise ValueError(
            f"image has shape {shape}; it must have 1 to {_MOST_AXES} spatial axes, "
            "and at most one of channels."
        )
    if channel_axis is not None:
        if len(shape) == 1:
            raise ValueError(f"image has shape {shape}, which leaves no room for a channel_axis.")
        return check_integer(channel_axis, "channel_axis", -len(shape), len(shape) - 1) % len(shape)
    if len(shape) > 2 and shape[-1] <= _MOST_IMPLIED_CHANNELS:
        return len(shape) - 1
    if len(shape) > _MOST_AXES:
        raise ValueError(f"image has shape {shape}; say which axis is its channel_axis.")
    return None


def picture_channel_axis(shape: tuple[int, ...], channel_axis: int | None) -> int | None:
    """As ``resolve_channel_axis``, for a job that takes two spatial axes only."""
    axis = resolve_channel_axis(shape, channel_axis)
    if len(shape) - (axis is not None) != 2:
        raise ValueError(
            f"image has shape {shape}; it must have 2 dimensions, or 3 with a channel_axis."
        )
    return axis


def count_axes(lengths: tuple[int, ...]) -> int:
    """Spatial axes of length one do not count: a picture of one row is a signal."""
    return max(sum(n > 1 for n in lengths), 1)


def in_three_axes(lengths: tuple[int, ...]) -> tuple[int, ...]:
    """Spatial lengths as the kernels take them."""
    return (1,) * (_MOST_AXES - len(lengths)) + tuple(lengths)


def channels_last(image: np.ndarray, axis: int | None) -> np.ndarray:
    """A view, so that writing to it fills ``image``."""
    return image[..., None] if axis is None else np.moveaxis(image, axis, -1)


def copy_into(out: Any, image: np.ndarray) -> np.ndarray:
    """A copy of the image: in a caller's ``out``, unless that is None."""
    if out is None:
        check_memory(image.shape, image.dtype, "The result, for which out can be a memmap,")
        return image.copy()
    if not isinstance(out, np.ndarray) or (out.shape, out.dtype) != (image.shape, image.dtype):
        raise ValueError(f"out must be an array of shape {image.shape} and dtype {image.dtype}.")
    if not out.flags.writeable:
        raise ValueError("out is read-only.")
    if np.shares_memory(out, image):
        raise ValueError("out must not share memory with image.")
    out[...] = image
    return out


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


def pad_to(image: np.ndarray, *lengths: int) -> np.ndarray:
    """Mirror the far ends of an image's first axes, where they are shorter than ``lengths``."""
    extra = [(0, max(least - n, 0)) for least, n in zip(lengths, image.shape, strict=False)]
    if not np.any(extra):
        return image
    return np.pad(image, extra + [(0, 0)] * (image.ndim - len(extra)), mode="symmetric")
