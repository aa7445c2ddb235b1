"""Learning one dictionary of filters from patches of standardised images."""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from adl.analysis.learner import ADL

_CONTRAST_FLOOR = 0.02  # of the mean variance of a patch; keeps noise in flat patches small
_WHITENING_FLOOR = 0.2  # of the mean eigenvalue


class Filters(NamedTuple):
    atoms: np.ndarray  # on pixels, with mean removal and whitening folded in
    contrast_floor: float
    objective: np.ndarray


def learn_filters(
    patches: np.ndarray, start: np.ndarray, sparsity: int, max_iter: int, n_jobs: int | None
) -> Filters:
    """``start`` has one feature fewer than the patches, which lose their mean in place."""
    size = patches.shape[1]
    zero_mean_basis = scipy.linalg.helmert(size)
    patches -= patches[:, :1].copy()  # so that a flat patch becomes exactly zero
    patches -= patches.mean(axis=1, keepdims=True)
    variances = np.vecdot(patches, patches) / size
    # Images have unit variance, so these constants do not depend on the data's unit.
    floor = max(_CONTRAST_FLOOR * variances.mean(), 1e-12)
    patches /= np.sqrt(variances + floor)[:, None]
    covariance = patches.T @ patches / len(patches)
    energies, axes = np.linalg.eigh(zero_mean_basis @ covariance @ zero_mean_basis.T)
    ridge = max(_WHITENING_FLOOR * energies.mean(), 1e-12)
    # The symmetric root depends neither on the signs of the axes nor on their order.
    whitening = axes / np.sqrt(energies + ridge) @ axes.T @ zero_mean_basis

    atoms, objective = start, np.empty(0)
    if max_iter:
        learner = ADL(n_nonzero_coefs=sparsity, init=start, max_iter=max_iter, n_jobs=n_jobs)
        learner.fit(patches.astype(np.float32) @ whitening.T.astype(np.float32))
        atoms, objective = learner.components_, learner.objective_
    return Filters(atoms @ whitening, floor, objective)
