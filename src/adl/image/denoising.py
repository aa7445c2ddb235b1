"""Removing Gaussian noise."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adl._core.threads.budget import single_threaded_blas
from adl._core.threads.parallel import map_tasks
from adl._estimator.progress import progress_bar
from adl._estimator.validation import check_finite, check_number
from adl.image.filters.denoiser import PlaneNoise, count_steps, remove_noise
from adl.image.layout import as_real_array, channels_last, count_colours, resolve_channel_axis
from adl.image.noise.white import noise_level
from adl.image.planes import ColourSpace
from adl.image.settings import check_settings

_LEAST_NOISE, _MOST_NOISE = 1e-15, 1e3  # of the image's range; their squares suit float32


def _colour_space(image: np.ndarray, axis: int | None, has_alpha: bool | None) -> ColourSpace:
    pixels = channels_last(image, axis)
    n_colours = count_colours(pixels.shape[-1], has_alpha)
    check_finite(pixels[..., n_colours:], "image")
    return ColourSpace(pixels[..., :n_colours])


def estimate_sigma(
    image: ArrayLike,
    *,
    channel_axis: int | None = None,
    has_alpha: bool | None = None,
    n_jobs: int | None = None,
) -> float:
    """Estimate the standard deviation of noise, in the image's units.

    It is read from the small eigenvalues of the patches' covariance (Chen, Zhu and Heng, 2015).
    Noise that a camera or JPEG has smeared gets the level of the white noise that hides as much.
    For colour it is the root mean square over channels. Parameters are as for :func:`denoise`.
    """
    image = as_real_array(image, "image")
    with single_threaded_blas():
        space = _colour_space(image, resolve_channel_axis(image.shape, channel_axis), has_alpha)
        levels = map_tasks(noise_level, list(space.planes()), n_jobs)
    return float(np.linalg.norm(levels) * space.scale / max(space.n_varying, 1) ** 0.5)


def denoise(
    image: ArrayLike,
    sigma: float | None = None,
    *,
    method: str = "adl",
    dictionary: Any = None,
    channel_axis: int | None = None,
    has_alpha: bool | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> np.ndarray:
    """Remove white noise with a sparse model learned from the noisy image.

    Method "adl" stacks similar patches (Dabov, Foi, Katkovnik and Egiazarian, 2007) and shrinks
    each stack Y in analysis dictionaries W learned to lower ``|WY - X|^2 + t^2 |X|_0``. The K-SVD
    methods code every patch to within the noise (Elad and Aharon, 2006).

    Parameters
    ----------
    image : array-like of shape (height, width), or with a third axis of channels
        Integers or floats in any range.
    sigma : float, optional
        The noise's standard deviation in each channel, in the image's units. By default estimated.
    method, dictionary, channel_axis, n_jobs, verbose
        As for :func:`inpaint`.
    has_alpha : bool, optional
        Whether the last channel is opacity, which is left as it is.
        By default true for four channels.

    Returns
    -------
    ndarray
        Of the image's shape and dtype.
    """
    sigma = None if sigma is None else check_number(sigma, "sigma")
    image = as_real_array(image, "image")
    axis = resolve_channel_axis(image.shape, channel_axis)
    n_axes = image.ndim - (axis is not None)
    settings = check_settings(method, dictionary, n_jobs, verbose, n_axes=n_axes)
    with single_threaded_blas():
        space = _colour_space(image, axis, has_alpha)
        if sigma is None:
            sigmas = map_tasks(noise_level, list(space.planes()), n_jobs)
        else:
            sigmas = [space.plane_noise(sigma)] * len(space.basis)
        if max(sigmas, default=0) <= _LEAST_NOISE:
            return image.copy()
        noises = list(map(PlaneNoise, np.clip(sigmas, _LEAST_NOISE, _MOST_NOISE).tolist()))
        planes = space.planes(settings.least_side)
        with progress_bar(count_steps(planes.shape, settings), "Denoising", verbose) as bar:
            planes = remove_noise(planes, noises, settings, bar.update)
        result = image.copy()
        space.write(planes, channels_last(result, axis)[..., : space.pixels.shape[-1]])
    return result
