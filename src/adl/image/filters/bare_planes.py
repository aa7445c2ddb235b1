"""Telling which principal components of many channels hold nothing but noise."""

import math

import numpy as np

from adl.image.filters.scales import halved
from adl.image.layout import count_axes

_DOUBT = 4  # standard errors
_LEAST_BLOCKS = 16


def is_bare(plane: np.ndarray, sigma: float, n_planes: int) -> bool:
    """Whether a component is no stronger than noise can be, and has no shape at any scale.

    Of pure noise in n channels, the strongest component has (1 + sqrt(n / pixels)) times the
    deviation (Marchenko and Pastur).
    """
    plane = plane - plane.mean()
    variance = np.mean(np.square(plane))
    if variance**0.5 > sigma * (1 + (n_planes**0.5 + _DOUBT) / plane.size**0.5):
        return False
    while plane.size >= _LEAST_BLOCKS:
        energies = np.square(plane)
        spread_out = energies.mean() > variance * (1 + _DOUBT * (2 / plane.size) ** 0.5)
        peaked = energies.max() > variance * (2 * math.log(plane.size) + _DOUBT**2)
        if spread_out or peaked:
            return False
        plane = halved(plane) * 2 ** (count_axes(plane.shape) / 2)  # white noise stays as strong
    return True
