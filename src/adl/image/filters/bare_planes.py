"""Telling which principal components of many channels hold nothing but noise."""

import math

import numpy as np

from adl.image.filters.scales import halved
from adl.image.layout import count_axes

_DOUBT = 4  # standard errors
_LEAST_BLOCKS = 16


def _strongest(n_planes: int, n_pixels: int) -> float:
    """The most that a component of pure noise of deviation one reaches (Marchenko and Pastur)."""
    return 1 + (n_planes**0.5 + _DOUBT) / n_pixels**0.5


def is_bare(plane: np.ndarray, sigma: float, n_planes: int) -> bool:
    """Whether a component is no stronger than noise can be, and has no shape at any scale."""
    plane = plane - plane.mean()
    variance = np.mean(np.square(plane))
    if variance**0.5 > sigma * _strongest(n_planes, plane.size):
        return False
    while plane.size >= _LEAST_BLOCKS:
        energies = np.square(plane)
        spread_out = energies.mean() > variance * _strongest(n_planes, plane.size) ** 2
        peaked = energies.max() > variance * (2 * math.log(plane.size) + _DOUBT**2)
        if spread_out or peaked:
            return False
        plane = halved(plane) * 2 ** (count_axes(plane.shape) / 2)  # white noise stays as strong
    return True
