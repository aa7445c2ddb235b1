"""Undoing the shift that clipping gives the mean of a noisy pixel."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from adl.image.noise.curve import Curve
from adl.image.noise.stabilising import thin_out

_LEAST_PILE = 2e-3  # of the pixels
_PILE = 3  # times the pixels of the next value
_COARSEST_STEP = 0.7  # between values, in deviations; counts of photons are coarser
_DEPTHS = np.linspace(0, 4, 17)  # of the true value inside the limit, in deviations
_MEANS = _DEPTHS * ndtr(_DEPTHS) + np.exp(-(_DEPTHS**2) / 2) / np.sqrt(2 * np.pi)
_VARIANCES = ndtr(_DEPTHS) + _DEPTHS * _MEANS - _MEANS**2
_REACH = 4  # deviations from the limit
_GROWTH = 2.2  # of the variance, from the nearer half of that reach; shot noise has more


class Clip(NamedTuple):
    """Noise of this deviation was cut at ``limit``; the picture lies on the side of ``inward``."""

    limit: float
    inward: int
    sigma: float

    def undo(self, means: np.ndarray) -> np.ndarray:
        """The values x for which the mean of x + noise, clipped, is ``means``."""
        with np.errstate(over="ignore"):
            depths = (means - self.limit) * (self.inward / self.sigma)
        shifts = np.interp(depths, np.r_[0, _MEANS], np.r_[0, _MEANS - _DEPTHS], right=0)
        return means - shifts * (self.inward * self.sigma)


def _unclipped_variance(curve: Curve, limit: float, inward: int, scale: float) -> float:
    """The one variance whose clipping explains the curve near a limit; zero if there is none."""
    if curve.is_constant:
        return float(curve.variance[0])
    depths = (curve.brightness - limit) * inward / scale / np.sqrt(curve.variance)
    whole = curve.variance / np.interp(depths, _MEANS / _VARIANCES**0.5, _VARIANCES)
    near = whole[np.argsort(depths)][: max(np.count_nonzero(depths < _REACH), 2)]
    nearer, further = map(np.median, np.array_split(near, 2))
    return float(np.median(near)) if len(whole) > 2 and further < _GROWTH * nearer else 0.0


def find_clips(channel: np.ndarray, curve: Curve, scale: float) -> list[Clip]:
    """The ends of a channel's range at which its noisy values pile up."""
    values, clips = thin_out(channel), []
    for limit, inward in (float(values.min()), 1), (float(values.max()), -1):
        at_limit = values == limit
        if not max(_LEAST_PILE * len(values), _PILE) < (pile := at_limit.sum()) < len(values):
            continue
        depths = (values[~at_limit] - limit) * inward
        sigma, step = scale * _unclipped_variance(curve, limit, inward, scale) ** 0.5, depths.min()
        if step < _COARSEST_STEP * sigma and pile > _PILE * np.count_nonzero(depths == step):
            clips.append(Clip(limit, inward, sigma))
    return clips
