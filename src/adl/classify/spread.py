"""Where weighted samples lie, and how widely."""

from typing import NamedTuple

import numpy as np

from adl._core import kernels


class Spread(NamedTuple):
    centre: np.ndarray
    variance: float  # mean squared distance from the centre; 1 if there is none
    scale_gamma: float  # SVC's gamma="scale", times the variance


def spread(X: np.ndarray, weights: np.ndarray) -> Spread:
    """Of finite, C-ordered float rows."""
    shift = np.zeros(X.shape[1])  # from the first row, so that identical rows have no variance
    energy = kernels.centring.moments(X, weights / weights.sum(), shift)
    if not energy < 1e300:
        raise ValueError("X is too large: its squares overflow float64. Scale it down.")
    centre, variance = X[0] + shift, float(energy - shift @ shift)
    if energy < 1e-300 and (X[0] != X).any():
        raise ValueError("X is too small: its squares underflow float64. Scale it up.")
    if not variance > 0:
        return Spread(centre, 1.0, 1.0)
    uneven = centre - centre.sum() / len(centre)
    return Spread(centre, variance, float(variance / (variance + uneven @ uneven)))
