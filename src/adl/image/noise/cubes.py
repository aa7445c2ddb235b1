"""The noise of many bands that predict one another, as in a spectral cube."""

from functools import partial

import numpy as np

from adl._core.threads.parallel import map_tasks
from adl.image.noise.blocks import TINY
from adl.image.noise.curve import Curve, fit_curve, halve, read_bins
from adl.image.noise.sample import Sample

LEAST_BANDS = 8
_WHITE = 1.2  # the middle band over the fine one
_SAME = 0.05  # the relative scatter of readings of one variance


def band_curves(sample: Sample, n_jobs: int | None) -> list[Curve] | None:
    """Each band's variance, from what the others cannot predict; None if that is not white.

    With P the inverse of the bands' covariance, row c of P over P[c, c] leaves that residual.
    """
    halves = np.array([halve(own) for own in sample.blocks])
    means = halves.mean(axis=tuple(range(2, halves.ndim)), keepdims=True)
    detail = (halves - means).reshape(len(halves), -1)
    covariance = detail @ detail.T
    precision = np.linalg.inv(covariance + np.diag(1e-10 * covariance.diagonal() + TINY))
    rows = precision / precision.diagonal()[:, None]
    # The fit uses up one degree of freedom for each band, and brings in the others' noise.
    freedom = 1 - min(len(detail) * sample.overlap / detail.shape[1], 0.9)
    variances = 1 / precision.diagonal()
    own_share = variances / ((rows**2 - (1 - freedom) / len(rows)) @ variances).clip(variances)
    residuals = (rows * np.sqrt(own_share / freedom)[:, None]) @ detail
    parts = list(residuals.reshape(halves.shape) + means)
    readings = map_tasks(partial(read_bins, overlap=sample.overlap), parts, n_jobs)
    if np.median([np.median(each.middle / each.fine) for each in readings]) > _WHITE:
        return None
    curves = [fit_curve(each, 1) for each in readings]
    if np.mean([curve.is_constant for curve in curves]) < 0.5:
        return curves
    variances = np.array([curve.at(own).mean() for curve, own in zip(curves, means, strict=True)])
    if np.std(np.log(variances)) < _SAME * max(1, (1e4 / readings[0].n_cosines.sum()) ** 0.5):
        variances[:] = variances.mean()
    return [Curve.level(variance) for variance in variances]
