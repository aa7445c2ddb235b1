"""Pictures that were enlarged by repeating their pixels."""

from dataclasses import replace

import numpy as np

from adl.image.noise.model import Noise

_MOST_REPEATS = 8
_WINDOW = 256
_LEAST_CHANGES = 8
_FREQUENCIES = np.linspace(0, 0.5, 33)


def count_repeats(pixels: np.ndarray) -> int:
    """How often each pixel of (*spatial, channels) stands along every axis."""
    middle = pixels[tuple(slice(max(n - _WINDOW, 0) // 2, None) for n in pixels.shape[:-1])]
    middle, periods = middle[(slice(_WINDOW),) * (pixels.ndim - 1)], set()
    for axis in range(pixels.ndim - 1):
        lines = np.moveaxis(middle, axis, 0)
        changes = np.flatnonzero((lines[1:] != lines[:-1]).any(axis=tuple(range(1, lines.ndim))))
        periods.add(int(np.gcd.reduce(np.diff(changes))) if len(changes) > _LEAST_CHANGES else 1)
    return min(periods) if len(periods) == 1 and min(periods) <= _MOST_REPEATS else 1


def enlarged(noise: Noise, repeats: int) -> Noise:
    """The same variance, in a spectrum shrunk by ``repeats`` and damped by a box's response."""
    response = np.exp(-((np.pi * _FREQUENCIES) ** 2) * (repeats**2 - 1) / 3).clip(1e-3)
    powers = noise.power_along(noise.axes, repeats * _FREQUENCIES) * response
    shaped = replace(
        noise, powers=powers, frequencies=_FREQUENCIES, in_print=False, treated_as=None
    )
    if not shaped.sigma.any():
        return noise
    return replace(shaped, powers=powers * (noise.sigma.max() / shaped.sigma.max()) ** 2)
