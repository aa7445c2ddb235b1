"""Where weighted samples lie, and how widely."""

from typing import NamedTuple

import numpy as np

from adl._core.threads import row_chunks


class Spread(NamedTuple):
    centre: np.ndarray
    variance: float  # mean squared distance from the centre; 1 if there is none
    scale_gamma: float  # SVC's gamma="scale", times the variance


def spread(X: np.ndarray, weights: np.ndarray) -> Spread:
    shares = weights / weights.sum()
    chunks = row_chunks(len(X), 50 * X.shape[1], 8 * X.shape[1], least_rows=1)
    origin = X[0].astype(np.float64)  # makes the variance of identical rows exactly zero
    shift, variance = np.zeros(X.shape[1]), 0.0
    for rows in chunks:
        offsets = X[rows] - origin
        shift += shares[rows] @ offsets
        variance += shares[rows] @ np.vecdot(offsets, offsets)
    centre, variance = origin + shift, float(variance - shift @ shift)
    if not variance > 0:
        return Spread(centre, 1.0, 1.0)
    return Spread(centre, variance, float(variance / (variance + len(centre) * centre.var())))
