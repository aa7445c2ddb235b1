"""Where weighted samples lie, and how widely."""

from typing import NamedTuple

import numpy as np

from adl._core import kernels
from adl._numeric.linalg import row_norms

GROSS = 8  # times the distance from the median within which nine rows in ten lie
_FAR = 16  # times the variance; if no squared offset is more, no few rows hold most of it
_MEDIAN_ROWS = 101


class Spread(NamedTuple):
    centre: np.ndarray
    variance: float  # mean squared distance from the centre; 1 if there is none
    scale_gamma: float  # SVC's gamma="scale", times the variance
    rows: slice | np.ndarray  # that were counted


def usual_rows(X: np.ndarray) -> slice | np.ndarray:
    """All but the few gross ones."""
    sample = X[:: -(-len(X) // _MEDIAN_ROWS)]
    distances = row_norms(X - np.sort(sample, axis=0)[len(sample) // 2])
    bound = GROSS * np.sort(distances)[9 * len(X) // 10]
    return np.flatnonzero(distances <= bound) if distances.max() > bound > 0 else slice(None)


def spread(X: np.ndarray, weights: np.ndarray, *, robust: bool = True) -> Spread:
    """Of finite, C-ordered float rows; if ``robust``, of the usual ones."""
    shift = np.zeros(X.shape[1])  # from the first row, so that identical rows have no variance
    energy, greatest = kernels.centring.moments(X, weights / weights.sum(), shift)
    if not energy < 1e300:
        raise ValueError("X is too large: its squares overflow float64. Scale it down.")
    centre, variance = X[0] + shift, float(energy - shift @ shift)
    if energy < 1e-300 and (X[0] != X).any():
        raise ValueError("X is too small: its squares underflow float64. Scale it up.")
    if not variance > 0:
        return Spread(centre, 1.0, 1.0, slice(None))
    if robust and greatest > _FAR * variance and not isinstance(rows := usual_rows(X), slice):
        return spread(X[rows], weights[rows], robust=False)._replace(rows=rows)
    uneven = centre - centre.sum() / len(centre)
    return Spread(centre, variance, float(variance / (variance + uneven @ uneven)), slice(None))
