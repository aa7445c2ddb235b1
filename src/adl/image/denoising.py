"""Measuring and removing noise."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adl._core.threads.budget import check_n_jobs, single_threaded_blas
from adl._estimator.validation import check_finite, check_number
from adl.image.inverse.no_data import bridge_no_data
from adl.image.layout import (
    as_real_array,
    channels_last,
    copy_into,
    count_colours,
    resolve_channel_axis,
)
from adl.image.noise.estimation import measure_noise
from adl.image.noise.model import Noise
from adl.image.noise.removal import denoise_into
from adl.image.pieces import restore_in_pieces
from adl.image.settings import Settings, check_settings

_ALPHA_SHARE = 0.25  # of a given sigma: a fourth channel with less noise is opacity
_ALPHA_NOISE = 0.002  # likewise of its own range, when no sigma is given


def _colours(
    image: np.ndarray,
    axis: int | None,
    has_alpha: bool | None,
    n_jobs: int | None,
    sigma: np.ndarray | None = None,
) -> np.ndarray:
    """The channels before alpha, last. Of four, the fourth is data if it is noisy."""
    pixels = channels_last(image, axis)
    if has_alpha is None and pixels.shape[-1] == 4:
        fourth = pixels[..., 3:]
        if sigma is not None and sigma.ndim:
            has_alpha = len(sigma) != 4
        elif image.ndim != 3:  # only pictures have opacity
            has_alpha = False
        elif image.dtype != np.uint8 or axis != image.ndim - 1:
            found = measure_noise(fourth, n_jobs).sigma[0]
            span = float(fourth.max()) - float(fourth.min())
            has_alpha = found <= (_ALPHA_NOISE * span if sigma is None else _ALPHA_SHARE * sigma)
    n_colours = count_colours(pixels.shape[-1], has_alpha)
    check_finite(pixels[..., n_colours:], "image")
    return pixels[..., :n_colours]


def _check_sigma(sigma: Any) -> np.ndarray:
    if isinstance(sigma, np.ndarray):
        sigma = sigma.tolist()
    if isinstance(sigma, list | tuple):
        return np.array([check_number(value, "sigma") for value in sigma])
    return np.array(check_number(sigma, "sigma"))


def _denoise_piece(noise: Noise, pixels: np.ndarray, settings: Settings, out: np.ndarray) -> None:
    with bridge_no_data(out) as bridged:
        denoise_into(out.copy() if bridged else pixels, noise, settings, out)


def estimate_noise(
    image: ArrayLike,
    *,
    channel_axis: int | None = None,
    has_alpha: bool | None = None,
    n_jobs: int | None = None,
) -> Noise:
    """Measure the noise's level against brightness, spatial frequency and channel.

    It is read in the quietest blocks of the one image, and told from print, texture and clipping.
    Parameters are as for :func:`denoise`.

    Returns
    -------
    Noise
        Print it, draw it with :func:`adl.plot.noise`, or give it to :func:`denoise`.
    """
    check_n_jobs(n_jobs)
    image = as_real_array(image, "image")
    axis = resolve_channel_axis(image.shape, channel_axis)
    with single_threaded_blas():
        return measure_noise(_colours(image, axis, has_alpha, n_jobs), n_jobs)


def estimate_sigma(
    image: ArrayLike,
    *,
    channel_axis: int | None = None,
    has_alpha: bool | None = None,
    n_jobs: int | None = None,
) -> float:
    """Estimate the standard deviation of noise, in the image's units.

    This is :func:`estimate_noise` in one number: the root mean square over the noisy channels.
    """
    noise = estimate_noise(image, channel_axis=channel_axis, has_alpha=has_alpha, n_jobs=n_jobs)
    return math.hypot(*noise.sigma) / math.sqrt(np.count_nonzero(noise.sigma) or 1)


def denoise(
    image: ArrayLike,
    sigma: float | ArrayLike | None = None,
    *,
    noise: Noise | None = None,
    method: str = "adl",
    dictionary: Any = None,
    channel_axis: int | None = None,
    has_alpha: bool | None = None,
    out: np.ndarray | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> np.ndarray:
    """Remove noise with a sparse model learned from the noisy image.

    Method "adl" stacks similar patches (Dabov, Foi, Katkovnik and Egiazarian, 2007) and shrinks
    each stack Y in analysis dictionaries W learned to lower ``|WY - X|^2 + t^2 |X|_0``. The K-SVD
    methods code every patch to within the noise (Elad and Aharon, 2006).

    Parameters
    ----------
    image : array-like with 1, 2 or 3 spatial axes, and perhaps one of channels
        Integers or floats in any range.
    sigma : float, or one for each channel, optional
        The standard deviation of white noise, in the image's units.
    noise : Noise, optional
        From :func:`estimate_noise`, on this image or another of the same series and units.
        With neither ``sigma`` nor ``noise``, the noise is estimated.
    method, dictionary, channel_axis, n_jobs, verbose
        As for :func:`inpaint`.
    has_alpha : bool, optional
        Whether the last channel is opacity, which is left as it is. By default true for 8-bit
        RGBA, and for any other fourth channel that shows no noise.
    out : ndarray, optional
        Where to write the result: another array of the image's shape and dtype. Large images are
        restored in pieces, so with memmaps for both, neither need fit in memory.

    Returns
    -------
    ndarray
        Of the image's shape and dtype.
    """
    if noise is not None and sigma is not None:
        raise ValueError("Give sigma or noise, not both.")
    if noise is not None and not isinstance(noise, Noise):
        raise ValueError(
            f"noise must come from estimate_noise, not be a {type(noise).__name__}. "
            "A standard deviation goes in sigma."
        )
    given = noise.scales if noise is not None else None if sigma is None else _check_sigma(sigma)
    image = as_real_array(image, "image")
    axis = resolve_channel_axis(image.shape, channel_axis)
    rank = image.ndim - (axis is not None)
    settings = check_settings(method, dictionary, n_jobs, verbose, n_axes=rank)
    with single_threaded_blas():
        pixels = _colours(image, axis, has_alpha, n_jobs, given)
        n_colours = pixels.shape[-1]
        if given is None:
            noise = measure_noise(pixels, n_jobs)
        elif given.ndim and len(given) != n_colours:
            raise ValueError(
                f"{'sigma' if noise is None else 'noise'} describes {len(given)} channels, "
                f"but image has {n_colours} to denoise."
            )
        elif noise is None:
            noise = Noise.white(np.broadcast_to(given, n_colours), rank)
        result = copy_into(out, image)
        restore_in_pieces(
            partial(_denoise_piece, noise),
            pixels,
            settings,
            channels_last(result, axis)[..., :n_colours],
            "Denoising",
        )
    return result
