"""What the filter knows of the noise in a plane."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.fft


class PlaneNoise(NamedTuple):
    """Gaussian noise; white and even unless it has a spectrum or levels.

    Attributes
    ----------
    sigma : float
        A pixel's standard deviation.
    spectrum : ndarray, optional
        The power on a grid of ``fftn``, in any unit. It has the plane's number of axes, and
        sides that are multiples of 8.
    levels : ndarray of float32, optional
        A positive factor on sigma for each pixel.
    """

    sigma: float
    spectrum: np.ndarray | None = None
    levels: np.ndarray | None = None


def correlation(spectrum: np.ndarray, offsets: Sequence[np.ndarray]) -> np.ndarray:
    """Between the noise of pixels so far apart along each axis; none beyond half the grid."""
    table = scipy.fft.ifftn(spectrum / spectrum.mean()).real
    within, places = np.True_, []
    for offset, n in zip(offsets, table.shape, strict=True):
        within = within & (abs(offset) <= n // 2)
        places.append(offset % n)
    return table[*places] * within
