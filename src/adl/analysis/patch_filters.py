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
    """``start`` has one feature fewer than the patches, which lose their mean."""
    size = patches.shape[1]
    zero_mean_basis = scipy.linalg.helmert(size)
    patches = patches @ zero_mean_basis.T
    variances = np.vecdot(patches, patches) / size
    # Images have unit variance, so these constants do not depend on the data's unit.
    floor = max(_CONTRAST_FLOOR * variances.mean(), 1e-12)
    patches /= np.sqrt(variances + floor)[:, None]
    energies, axes = np.linalg.eigh(patches.T @ patches / len(patches))
    ridge = max(_WHITENING_FLOOR * energies.mean(), 1e-12)
    # The symmetric root depends neither on the signs of the axes nor on their order.
    whitening = axes / np.sqrt(energies + ridge) @ axes.T

    atoms, objective = start, np.empty(0)
    if max_iter:
        learner = ADL(n_nonzero_coefs=sparsity, init=start, max_iter=max_iter, n_jobs=n_jobs)
        learner.fit((patches @ whitening).astype(np.float32))
        atoms, objective = learner.components_, learner.objective_
    return Filters(atoms @ whitening @ zero_mean_basis, floor, objective)
