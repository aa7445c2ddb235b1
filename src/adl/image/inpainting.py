"""Filling in missing pixels."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adl._core.thread_budget import single_threaded_blas
from adl._core.threads import for_each
from adl._validation import check_finite
from adl.image.layout import (
    as_real_array,
    channels_last,
    count_colours,
    pad_to,
    resolve_channel_axis,
)
from adl.image.planes import ColourSpace
from adl.image.refinement import refine
from adl.image.settings import Settings, check_settings
from adl.image.smooth_fill import fill_smoothly


def _check_missing(missing: ArrayLike, shape: tuple[int, ...], axis: int | None) -> np.ndarray:
    """A boolean (height, width, 1), or (height, width, channels) if the channels differ."""
    missing = as_real_array(missing, "missing")
    check_finite(missing, "missing")
    plane_shape = tuple(n for i, n in enumerate(shape) if i != axis)
    if missing.shape not in (plane_shape, shape):
        raise ValueError(f"missing has shape {missing.shape} but image has shape {shape}.")
    missing = channels_last(missing != 0, axis if missing.ndim == 3 else None)
    if missing.all(axis=(0, 1)).any():
        raise ValueError("Every pixel is marked as missing, so nothing is known.")
    return missing[..., :1] if (missing == missing[..., :1]).all() else missing


def _fill_planes(planes: np.ndarray, missing: np.ndarray, settings: Settings) -> np.ndarray:
    adjoining = sum(np.count_nonzero(m[1:] & m[:-1]) for m in (missing, missing.T))
    difficulty = float(adjoining / (2 * np.count_nonzero(missing)))
    # Wide gaps settle slowly.
    sweeps = round(8 + 200 * difficulty**6)
    for_each(lambda plane: fill_smoothly(plane, missing, sweeps), list(planes), settings.n_jobs)

    def keep_known(target: np.ndarray, source: np.ndarray) -> np.ndarray:
        target *= missing
        target += source * known
        return target

    known = ~missing
    return refine(planes, keep_known, difficulty, settings, "Inpainting", missing)


def _fill(pixels: np.ndarray, missing: np.ndarray, out: np.ndarray, settings: Settings) -> None:
    space = ColourSpace(pixels, missing)
    planes = space.planes(settings.least_side)
    if len(planes) and missing.any():
        padded = np.ascontiguousarray(pad_to(missing, *planes.shape[1:]))
        planes = _fill_planes(planes, padded, settings)
    out[:] = pixels
    space.write(planes, out)


def inpaint(
    image: ArrayLike,
    missing: ArrayLike,
    *,
    method: str = "adl",
    dictionary: Any = None,
    channel_axis: int | None = None,
    has_alpha: bool | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> np.ndarray:
    """Fill in missing pixels with a sparse model learned from the known ones.

    Method "adl" seeks the image that agrees with the known pixels and whose groups of similar
    patches Y have the least ``|WY - X|^2 + t^2 |X|_0``, learning W as t falls (after Shekhar, Patel
    and Chellappa, 2014). The K-SVD methods code each patch to within t (after Wu and Kamata).

    Parameters
    ----------
    image : array-like of shape (height, width), or with a third axis of channels
        Integers or floats in any range. Missing pixels may hold anything, NaN too.
    missing : array-like of shape (height, width), or of the image's shape
        True, or non-zero, where a pixel is unknown.
    method : {"adl", "ksvd", "bayesian-ksvd"}
    dictionary : fitted estimator or array-like of shape (n_atoms, side * side), optional
        Atoms for grey patches, used instead of learning. An array is an analysis dictionary under
        "adl" and a synthesis dictionary otherwise; an estimator is used as what it is.
    channel_axis : int, optional
        By default the last axis of three, if it has at most four entries.
    has_alpha : bool, optional
        Whether the last channel is opacity, which is filled on its own.
        By default true for four channels.
    n_jobs : int, optional
        Threads; by default all usable cores.
    verbose : bool
        Show a progress bar.

    Returns
    -------
    ndarray
        Of the image's shape and dtype, with every known pixel exactly as it was. Filled values stay
        within the range of the known ones.
    """
    settings = check_settings(method, dictionary, n_jobs, verbose)
    image = as_real_array(image, "image")
    axis = resolve_channel_axis(image.shape, channel_axis)
    missing = _check_missing(missing, image.shape, axis)
    result = np.empty(image.shape, image.dtype)
    pixels, out = channels_last(image, axis), channels_last(result, axis)
    n_channels = pixels.shape[2]
    together = count_colours(n_channels, has_alpha) if missing.shape[2] == 1 else 1
    parts = [slice(together), *(slice(i, i + 1) for i in range(together, n_channels))]
    with single_threaded_blas():
        for part in parts:
            unknown = np.broadcast_to(missing, pixels.shape)[..., part.start or 0]
            _fill(pixels[..., part], unknown, out[..., part], settings)
    return result
