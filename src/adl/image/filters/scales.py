"""Planes and their noise at half the resolution, where a patch sees twice as far."""

import numpy as np
from scipy.ndimage import gaussian_filter

from adl.image.filters.plane_noise import PlaneNoise

_SHARE = 0.75  # of the lowest frequencies, that comes from the coarser scale
_BLUR = 1  # in its pixels; its own high frequencies hold its ringing


def _long_axes(shape: tuple[int, ...]) -> list[int]:
    return [axis for axis, length in enumerate(shape) if length > 1]


def halved(plane: np.ndarray) -> np.ndarray:
    """The means of blocks of side two. An odd last row is left out."""
    for axis in _long_axes(plane.shape):
        before = (slice(None),) * axis
        plane = plane[*before, :-1:2] + plane[*before, 1::2]
        plane *= 0.5
    return plane


def halved_noise(noise: PlaneNoise, shape: tuple[int, ...]) -> PlaneNoise:
    """The noise in ``halved`` of a plane of this shape."""
    axes, levels = _long_axes(shape), None if noise.levels is None else halved(noise.levels)
    if noise.spectrum is None:
        return PlaneNoise(noise.sigma * 0.5 ** (len(axes) / 2), None, levels)
    power = noise.spectrum / noise.spectrum.mean()
    for axis in axes:  # a pair's mean passes cos^2; frequencies half a cycle apart then coincide
        turned = power.swapaxes(axis, -1)
        turned = turned * np.cos(np.pi * np.fft.fftfreq(turned.shape[-1])) ** 2
        power = np.add(*np.split(turned, 2, axis=-1)).swapaxes(axis, -1) / 2
    return PlaneNoise(noise.sigma * float(power.mean()) ** 0.5, power, levels)


def _doubled(plane: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Linear interpolation back to the shape that was halved."""
    for axis in reversed(_long_axes(shape)):
        before = (slice(None),) * axis
        padded = plane.take(np.arange(-1, (shape[axis] + 1) // 2 + 1), axis, mode="clip")
        plane = np.empty((*plane.shape[:axis], shape[axis], *plane.shape[axis + 1 :]), np.float32)
        even, odd, here = plane[*before, ::2], plane[*before, 1::2], 0.75 * padded
        padded *= 0.25
        np.add(here[*before, 1:-1], padded[*before, :-2], out=even)
        count = odd.shape[axis]
        np.add(here[*before, 1 : count + 1], padded[*before, 2 : count + 2], out=odd)
    return plane


def take_low_frequencies(estimate: np.ndarray, coarse: np.ndarray) -> None:
    """Move a plane's estimate towards one made at half the resolution, in its smooth part."""
    change = gaussian_filter(_SHARE * (coarse - halved(estimate)), _BLUR)
    estimate += _doubled(change, estimate.shape)
