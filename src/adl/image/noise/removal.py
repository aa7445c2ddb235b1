"""Removing noise whose model is known: one filter, between a change of scale and its inverse."""

import math
from collections.abc import Callable

import numpy as np
from scipy.ndimage import uniform_filter

from adl._core.threads.parallel import map_tasks
from adl._estimator.progress import progress_bar
from adl.image.filters.denoiser import count_steps, remove_noise
from adl.image.filters.plane_noise import PlaneNoise
from adl.image.layout import to_dtype
from adl.image.noise.blocks import frequency_grid
from adl.image.noise.clipping import find_clips
from adl.image.noise.curve import CONSTANT, Curve
from adl.image.noise.model import Noise
from adl.image.noise.stabilising import Stabiliser
from adl.image.planes import ColourSpace
from adl.image.settings import Settings

# The filter's constants suit white Gaussian noise. These factors on the deviation suit the rest.
_SHOT_STRENGTH = 1.25  # few counts have heavy tails
_FEW_COUNTS = 3
_COLOURED_STRENGTH = 1.2  # overlapping patches share their noise, so a stack averages less away
_CHROMA_STRENGTH = 1.6  # and more so in a camera's blotches
_SHOT_RANGE = 12  # of the variance; clipping alone gives less
_LEAST_NOISE, _MOST_NOISE = 1e-15, 1e3  # of the image's range; their squares suit float32
_PRINT_SIDE = 4  # a larger patch of small letters has no like
_BAND_VALUES = 2**18
_WILD = 1e30  # deviations


def _in_bands(work: Callable[[slice], None], shape: tuple[int, ...], n_jobs: int | None) -> None:
    rows = max(_BAND_VALUES // math.prod(shape[1:]), 1)
    map_tasks(work, [slice(top, top + rows) for top in range(0, shape[0], rows)], n_jobs)


def _plane_noise(power: np.ndarray, levels: np.ndarray | None) -> PlaneNoise:
    sigma = float(np.clip(power.mean() ** 0.5, _LEAST_NOISE, _MOST_NOISE))
    return PlaneNoise(sigma, power if np.ptp(power) > 1e-6 * power.max() else None, levels)


def _gain(curve: Curve, scale: float) -> float:
    """Of shot noise, in deviations a photon: one over the root of the mean count. Else zero."""
    peak = curve.variance.argmax()
    if curve.variance[peak] < _SHOT_RANGE * curve.variance[0]:
        return 0
    rise = curve.variance[peak] - curve.variance[0]
    return float(rise * scale / (curve.brightness[peak] - curve.brightness[0]))


def _strengths(noise: Noise, n_planes: int) -> np.ndarray:
    if noise.is_white:
        gain = np.median([_gain(*each) for each in zip(noise.curves, noise.scales, strict=True)])
        return np.full(n_planes, 1 + (_SHOT_STRENGTH - 1) * min(_FEW_COUNTS * gain**2, 1))
    strengths = np.full(n_planes, _CHROMA_STRENGTH if noise.mixed else _COLOURED_STRENGTH)
    strengths[0] = _COLOURED_STRENGTH
    return strengths


def _filter(
    pixels: np.ndarray,
    noise: Noise,
    unit: float,
    levels: np.ndarray | None,
    settings: Settings,
    out: np.ndarray,
) -> None:
    """Of the noisy channels, whose noise is ``unit`` times the model's fields."""
    channels, space = np.flatnonzero(noise.scales), ColourSpace(pixels)
    factor = min(unit / space.scale if noise.mixed else space.plane_noise(unit), _WILD)
    if not len(space.basis) or factor <= _LEAST_NOISE:
        return
    if len(space.basis) == len(channels) and np.ptp(noise.powers[channels], axis=0).any():
        space.basis = noise.axes[np.ix_(channels, channels)]
    directions = np.zeros((len(space.basis), len(noise.axes)))
    directions[:, channels] = space.basis
    planes = space.planes(settings.least_side)
    if levels is not None:
        extra = np.subtract(planes.shape[1:], levels.shape)
        levels = np.pad(levels, [(0, each) for each in extra], mode="symmetric")
    powers = noise.power_along(directions, frequency_grid(pixels.ndim - 1)) * factor**2
    powers = (powers.T * _strengths(noise, len(powers)) ** 2).T
    noises = [_plane_noise(power, levels) for power in powers]
    with progress_bar(count_steps(planes.shape, settings), "Denoising", settings.verbose) as bar:
        planes = remove_noise(planes, noises, settings, bar.update)
    space.write(planes, out)


def denoise_into(pixels: np.ndarray, noise: Noise, settings: Settings, out: np.ndarray) -> None:
    """Of (*spatial, channels) pixels, which ``out`` already holds. Noiseless channels stay."""
    noise = noise.treated_as or noise
    channels = np.flatnonzero(noise.scales)
    if not len(channels):
        return
    if noise.in_print and pixels.ndim == 3:
        settings = settings._replace(most_side=_PRINT_SIDE)
    scales, levels = noise.scales[channels], None
    curves = [noise.curves[channel] for channel in channels]
    clips = [  # noise that was smoothed after clipping leaves no pile to read
        find_clips(pixels[..., c], noise.curves[c], noise.sigma[c]) if noise.is_white else []
        for c in channels
    ]
    if noise.mixed and not (noise.is_uniform or noise.is_white):
        brightness = uniform_filter(pixels[..., channels].mean(axis=-1, dtype=np.float64), 5)
        levels = np.sqrt(curves[0].at(brightness)).astype(np.float32)
        curves = [CONSTANT] * len(channels)
    even = all(curve.is_constant for curve in curves) and not np.ptp(scales)
    if even and not any(clips) and len(channels) == pixels.shape[-1]:
        _filter(pixels, noise, scales[0], levels, settings, out)
        return

    maps = [
        Stabiliser(pixels[..., channel], curve, scale)
        for channel, curve, scale in zip(channels, curves, scales, strict=True)
    ]
    stable = np.empty((*pixels.shape[:-1], len(channels)), np.float32)

    def stabilise(rows: slice) -> None:
        for index, own in enumerate(maps):
            stable[rows, ..., index] = own.forward(own.channel[rows]).clip(-_WILD, _WILD)

    _in_bands(stabilise, pixels.shape, settings.n_jobs)
    _filter(stable, noise, 1.0, levels, settings, stable)
    inverses = [own.inverse(stable[..., index]) for index, own in enumerate(maps)]

    def restore(rows: slice) -> None:
        for index, channel in enumerate(channels):
            values = np.interp(stable[rows, ..., index], *inverses[index])
            for clip in clips[index]:
                values = clip.undo(values)
            out[rows, ..., channel] = to_dtype(values.clip(*maps[index].limits), out.dtype)

    _in_bands(restore, pixels.shape, settings.n_jobs)
