"""Undoing a known blur."""

from functools import reduce
from typing import Any

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike

from adl._core.threads.budget import single_threaded_blas
from adl._estimator.validation import check_finite, check_number
from adl.image.filters.rule import Rule
from adl.image.inverse.blur import Blur
from adl.image.inverse.loop import Plan, refine
from adl.image.inverse.no_data import bridge_no_data
from adl.image.layout import (
    as_real_array,
    channels_last,
    count_axes,
    count_colours,
    pad_to,
    resolve_channel_axis,
)
from adl.image.planes import ColourSpace
from adl.image.settings import Settings, check_settings

_N_ROUNDS = 24
_RULE = Rule(1, pooling=0.5, ridge=0.1, refitted=0.7, taper=1.5, favour_sparse=False)
_FIRST_LEVEL, _LAST_LEVEL = 4, 0.8  # in geometric means of the noise and the contrast
_SIDES = {1: (1, 0.5, 0.25), 2: (1,), 3: (1,)}  # by the number of axes
_STRIDES = {1: 0.25, 2: 0.875, 3: 1}
_WINDOWS = {1: (4096,), 2: (32, 32), 3: (5, 5, 16)}
_LEAST_NOISE = 1e-3  # of the contrast: float32 cannot invert more
_MOST_NOISE = 1e3
_LEAST_SUM = 1e-6  # of a point-spread function, over that of its magnitudes
_QUIET_SHARE, _LEAST_QUIET = 0.15, 64  # of the frequencies, where the noise is read


def _check_psf(psf: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """Scaled to a sum of one."""
    psf = as_real_array(psf, "psf").astype(float)
    check_finite(psf, "psf")
    if psf.ndim != len(shape):
        raise ValueError(
            f"psf has shape {psf.shape}; it needs one axis for each of the image's {len(shape)} "
            f"spatial axes {shape}."
        )
    if np.greater(psf.shape, shape).any():
        raise ValueError(f"psf has shape {psf.shape}, which is larger than the image's {shape}.")
    if not psf.any():
        raise ValueError("psf is empty: all its values are zero.")
    psf /= abs(psf).max()
    if psf.sum() <= _LEAST_SUM * abs(psf).sum():
        raise ValueError("psf sums to zero or less, so it is not a blur.")
    return psf / psf.sum()


def _noise_level(plane: np.ndarray, psf: np.ndarray) -> float:
    """The deviation of white noise, from the frequencies where the blur leaves least of a picture.

    Pictures lose power with the square of frequency. A taper keeps the borders from leaking.
    """
    taper = reduce(np.multiply.outer, [np.hanning(n + 2)[1:-1].astype("f4") for n in plane.shape])
    power = np.square(abs(scipy.fft.rfftn((plane - plane.mean()) * taper))).ravel()
    axes = [*map(scipy.fft.fftfreq, plane.shape[:-1]), scipy.fft.rfftfreq(plane.shape[-1])]
    left = np.square(abs(scipy.fft.rfftn(psf.astype(np.float32), plane.shape)))
    left /= sum(np.square(each) for each in np.ix_(*axes)) + 1 / plane.size**2
    count = min(max(round(_QUIET_SHARE * power.size), _LEAST_QUIET), -(-power.size // 2))
    quiet = power[np.argpartition(left.ravel(), count - 1)[:count]]
    # The power of noise at a frequency is exponential, with a median of log 2 times its mean.
    return float(np.sqrt(np.median(quiet) / np.log(2) / np.square(taper).sum()))


def _deblur_planes(
    planes: np.ndarray, psf: np.ndarray, sigma: float, settings: Settings
) -> np.ndarray:
    contrast, n_axes = float(planes[0].std()), count_axes(planes.shape[1:])
    sigma = min(max(sigma, _LEAST_NOISE * contrast), _MOST_NOISE * contrast)
    blur = Blur(planes, psf, sigma, settings.n_jobs)
    unit = max((sigma * contrast) ** 0.5, sigma)
    levels = _FIRST_LEVEL * unit, _LAST_LEVEL * unit
    plan = Plan(_N_ROUNDS, *levels, _RULE, _SIDES[n_axes], _STRIDES[n_axes], _WINDOWS[n_axes])
    sharp = blur.first_guess()
    refine(sharp, blur, plan, settings, "Deblurring")
    return sharp[:, *blur.inside]


def deblur(
    image: ArrayLike,
    psf: ArrayLike,
    sigma: float | None = None,
    *,
    method: str = "adl",
    dictionary: Any = None,
    n_rounds: int | None = None,
    channel_axis: int | None = None,
    has_alpha: bool | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> np.ndarray:
    """Undo a known blur, and remove the noise that came after it.

    It seeks the scene whose blur is within the noise of the image and whose groups of similar
    patches are sparse, as :func:`inpaint` does. Nothing is assumed of the scene beyond the borders.

    Parameters
    ----------
    image : array-like
        A signal, picture or volume, perhaps with an axis of channels.
    psf : array-like, with one axis for each spatial axis
        The point-spread function, as ``scipy.signal.convolve(scene, psf, mode="same")`` takes it.
        It is scaled to a sum of one, and may be no larger than the image.
    sigma : float, optional
        The standard deviation of white noise, in the image's units. By default estimated.
        A larger one gives a smoother result, and forgives more error in ``psf``.
    method, dictionary, channel_axis, n_jobs, verbose
        As for :func:`inpaint`.
    n_rounds : int, optional
        Rounds of filtering, by default 24. With 0 the result is the first guess, a Wiener filter's.
    has_alpha : bool, optional
        Whether the last channel is opacity, which is left as it is.
        By default true for a picture of four channels.

    Returns
    -------
    ndarray
        Of the image's shape and dtype.
    """
    image = as_real_array(image, "image")
    axis = resolve_channel_axis(image.shape, channel_axis)
    pixels = channels_last(image, axis)
    settings = check_settings(method, dictionary, n_jobs, verbose, n_rounds, n_axes=pixels.ndim - 1)
    psf = _check_psf(psf, pixels.shape[:-1])
    sigma = None if sigma is None else check_number(sigma, "sigma")
    n_colours = count_colours(pixels.shape[-1], has_alpha)
    check_finite(image, "image")
    result = image.copy()
    out = channels_last(result, axis)[..., :n_colours]
    with single_threaded_blas(), bridge_no_data(out):
        space = ColourSpace(out)
        if not len(planes := space.planes()):
            return result
        if sigma is None:
            level = max(_noise_level(plane, psf) for plane in planes[:3])
        else:
            level = space.plane_noise(sigma)
        if image.dtype.kind != "f":  # rounding is noise too
            level = max(level, space.plane_noise(12**-0.5))
        planes = pad_to(planes, 0, *[settings.least_side] * psf.ndim)
        space.write(_deblur_planes(planes, psf, level, settings), out, clip=False)
    return result
