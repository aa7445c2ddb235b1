"""Finding hot and dead pixels."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from adl.image.layout import as_real_array, channels_last, count_colours, resolve_channel_axis

_REACH = {1: 3, 2: 1, 3: 1}  # of a pixel's neighbours, by the number of axes
_POOL = {1: 25, 2: 5, 3: 3}  # the side of the box over which spreads are averaged
_LEAST_SPREAD = 0.75  # of the median over the image, for places that are quiet by chance
# How far a pixel lies beyond its neighbours, in spreads.
_CERTAIN, _SUSPECT = 4, 1.5
_STUCK_SHARE = 0.3  # a value is a stuck one if so many of its lone pixels are suspect
_LEAST_STUCK = 2  # and so many are certain
_CROWDED = 4  # times the density of lone pixels, and more than two others
_FRAME = 0.9  # the share of a line that has one value
_MOST_VALUES = 4  # that are tried as stuck ones, beside the two extremes
_LARGEST_CLUSTER = 4  # pixels; more of one value, side by side, belong to the scene


def _neighbour_range(plane: np.ndarray) -> tuple[np.ndarray, ...]:
    """The least, second least, second greatest and greatest neighbour of each pixel."""
    reach = _REACH[plane.ndim]
    padded = np.pad(plane, reach, constant_values=np.nan)
    least, low, high, most = (np.full_like(plane, sign * np.inf) for sign in (1, 1, -1, -1))
    for starts in product(range(2 * reach + 1), repeat=plane.ndim):
        if set(starts) != {reach}:
            other = padded[*(slice(at, at + n) for at, n in zip(starts, plane.shape, strict=True))]
            np.fmin(low, np.maximum(least, other), out=low)
            np.fmax(high, np.minimum(most, other), out=high)
            np.fmin(least, other, out=least)
            np.fmax(most, other, out=most)
    return least, low, high, most


def _stuck(equal: np.ndarray, suspect: np.ndarray) -> np.ndarray:
    """Those of the pixels of one value that are stuck at it."""
    from scipy import ndimage

    for axis in range(equal.ndim):  # a frame would join up the pixels that touch it
        equal = equal & (equal.mean(axis, keepdims=True) < _FRAME)
    labels = ndimage.label(equal, np.ones((3,) * equal.ndim))[0][equal]
    lone = equal.copy()
    lone[equal] = np.bincount(labels)[labels] <= _LARGEST_CLUSTER
    if np.count_nonzero(lone & suspect) < _STUCK_SHARE * np.count_nonzero(lone):
        return np.zeros_like(lone)
    # Clipped highlights and shadows come in company; stuck pixels fall at random.
    side = _POOL[equal.ndim] + 2
    company = ndimage.uniform_filter(equal, side, np.float32) - side**-equal.ndim
    return lone & (suspect | (company < _CROWDED * lone.mean() + 2.5 * side**-equal.ndim))


def _find(plane: np.ndarray) -> np.ndarray:
    from scipy import ndimage

    least, low, high, most = _neighbour_range(plane)
    # Second extremes let a pixel have one bad neighbour.
    spread = high - low
    floor = max(_LEAST_SPREAD * np.median(spread), float((plane == plane.round()).all()))
    side = _POOL[plane.ndim]
    pooled = spread
    for axis in range(plane.ndim):  # a running sum would carry a huge value's rounding along
        pooled = ndimage.correlate1d(pooled, np.full(side, 1 / side), axis)
    spread = np.maximum((spread + pooled) / 2, floor)
    excess = np.maximum(plane - high, low - plane)
    suspect = excess > _SUSPECT * spread
    # The end of a thin line also has just one neighbour like it, but that one is not suspect.
    least, _, _, most = _neighbour_range(np.where(suspect, plane.clip(low, high), plane))
    beyond = np.maximum(plane - most, least - plane)
    suspect &= beyond > 0
    bad = suspect & (beyond > _CERTAIN * spread)

    values, counts = np.unique(plane[suspect], return_counts=True)
    common = values[np.argsort(-counts, kind="stable")[:_MOST_VALUES]]
    for value in {plane.min(), plane.max(), *common}:
        equal = plane == value
        if np.count_nonzero(equal & bad) >= _LEAST_STUCK:
            bad |= _stuck(equal, suspect)
    return bad


def bad_pixels(
    image: ArrayLike, *, channel_axis: int | None = None, has_alpha: bool | None = None
) -> np.ndarray:
    """Find hot and dead pixels, for :func:`inpaint` to fill.

    A pixel is bad if it lies far beyond its neighbours, measured by how much they differ among
    themselves. Where many such pixels share one value, such as black or white, all lone pixels of
    that value are bad. So are NaN and infinity.

    Parameters
    ----------
    image : array-like
        A signal, picture or volume, perhaps with an axis of channels. Each is searched alone.
    channel_axis, has_alpha
        As for :func:`inpaint`. Opacity is not searched.

    Returns
    -------
    ndarray of bool
        Of the image's shape: True where a value is bad.
    """
    image = as_real_array(image, "image")
    axis = resolve_channel_axis(image.shape, channel_axis)
    bad = ~np.isfinite(image)
    pixels, out = channels_last(image, axis), channels_last(bad, axis)
    for index in range(count_colours(pixels.shape[-1], has_alpha)):
        plane, found = pixels[..., index].squeeze(), out[..., index].squeeze()
        if plane.size > 3 and not found.all():
            plane = plane.astype(float)
            if found.any():
                plane[found] = np.median(plane[~found])
            found |= _find(plane)
    return bad
