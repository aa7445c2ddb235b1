"""Preparing patches of standardised images for a dictionary to be learned on them."""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from adl._core.threads.parallel import interruptible
from adl._numeric.linalg import matmul

_CONTRAST_FLOOR = 0.02  # of the mean variance of a patch; keeps noise in flat patches small
_WHITENING_FLOOR = 0.2  # of the mean eigenvalue


class Whitened(NamedTuple):
    patches: np.ndarray  # with one feature fewer, having lost their means
    whitening: np.ndarray  # atoms times this are filters on pixels
    contrast_floor: float


def whiten(patches: np.ndarray, n_jobs: int | None) -> Whitened:
    """Take out each patch's mean and contrast, in place, and then their correlations."""
    size = patches.shape[1]
    zero_mean_basis = scipy.linalg.helmert(size)
    patches -= patches[:, :1].copy()  # so that a flat patch becomes exactly zero
    patches -= patches.mean(axis=1, keepdims=True)
    variances = np.vecdot(patches, patches) / size
    # Images have unit variance, so these constants do not depend on the data's unit.
    floor = max(_CONTRAST_FLOOR * variances.mean(), 1e-12)
    patches /= np.sqrt(variances + floor)[:, None]
    covariance = matmul(patches.T, patches, n_jobs) / len(patches)
    covariance = matmul(matmul(zero_mean_basis, covariance, n_jobs), zero_mean_basis.T, n_jobs)
    energies, axes = interruptible(np.linalg.eigh, covariance)
    ridge = max(_WHITENING_FLOOR * energies.mean(), 1e-12)
    # The symmetric root depends neither on the signs of the axes nor on their order.
    whitening = matmul(axes / np.sqrt(energies + ridge), axes.T, n_jobs)
    whitening = matmul(whitening, zero_mean_basis, n_jobs)
    whitened = matmul(patches.astype(np.float32), whitening.T.astype(np.float32), n_jobs)
    return Whitened(whitened, whitening, floor)
