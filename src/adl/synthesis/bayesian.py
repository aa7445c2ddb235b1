"""Bayesian K-SVD (Wu and Kamata, 2013)."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adl._estimator.base import parameters
from adl._estimator.iteration import Callback
from adl._estimator.validation import Seed, check_number
from adl._numeric.linalg import matmul
from adl.coding.bayesian import activity_threshold
from adl.synthesis.approximation import Approximation
from adl.synthesis.batch import BatchLearner

_FIRST_UNCERTAINTY = 2.0  # a coefficient's error variance in the first pass, over the noise's


@parameters
class BayesianKSVD(BatchLearner):
    """K-SVD whose atoms learn only from the samples that probably contain them.

    A coefficient is taken to be zero with probability p, and otherwise normal. Its estimate is
    blurred by noise and by the errors of overlapping atoms' coefficients. In the atom update, an
    estimate that is more likely zero than not is set to zero. The errors are assumed to shrink
    with each pass, so the threshold falls to its level for the noise alone (Wu and Kamata, 2013;
    the estimators and the schedule are this project's).

    Parameters
    ----------
    decay : float
        Each pass multiplies the coefficients' assumed error variance by this, from 0 to 1.

    The other parameters are those of `adl.KSVD`.

    Attributes
    ----------
    components_, objective_, n_nonzero_, n_replaced_, n_iter_
        As for `adl.KSVD`. ``objective_`` counts the rejected coefficients as zero.
    p_ : float
        The probability that a coefficient is zero.
    signal_variance_, noise_variance_ : float
        Of a non-zero coefficient, and of the noise in each feature.
    error_variances_, thresholds_ : ndarray of shape (n_components,)
        For each atom in the last pass: the variance of an estimate's error, and the test's level.
    threshold_history_ : ndarray
        The mean threshold of each pass, including those before a warm start.
    """

    _saved = "p_ signal_variance_ noise_variance_ error_variances_ thresholds_ threshold_history_"
    _n_sweeps = 2  # each rejection leaves its sample's earlier coefficients to be refitted

    n_components: int | None = None
    _: KW_ONLY
    n_nonzero_coefs: int | None = None
    max_residual: float | None = None
    selection: str = "omp"
    update: str = "approximate"
    momentum: float = 0.7
    replace_atoms: bool = True
    decay: float = 0.9
    init: str | ArrayLike = "samples"
    max_iter: int = 50
    tol: float = 1e-4
    warm_start: bool = False
    sparse_output: bool = False
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False
    callback: Callback = None

    def _estimates(self, fit: Approximation, earlier: dict[str, Any]) -> dict[str, Any]:
        decay = check_number(self.decay, "decay", high=1)
        history = earlier.get("threshold_history_", ())
        atoms, n_nonzero = fit.atoms, len(fit.coefs)
        p = 1 - n_nonzero / (len(fit.X) * len(atoms))
        signal = float(fit.atom_energies().sum() / max(n_nonzero, 1))
        noise = fit.error() / max(fit.n_observed - n_nonzero, 1)
        # Each atom's squared overlaps with the others, by the cheaper order of products.
        if len(atoms) < atoms.shape[1]:
            spread = matmul(matmul(atoms, atoms.T, self.n_jobs), atoms, self.n_jobs)
        else:
            spread = matmul(atoms, matmul(atoms.T, atoms, self.n_jobs), self.n_jobs)
        overlaps = np.vecdot(spread, atoms).clip(1) - 1
        uncertainty = _FIRST_UNCERTAINTY * decay ** len(history)
        # Coherent atoms' errors largely cancel, so they count for at most twice random atoms'.
        uncertainty /= max(1, overlaps.mean() * atoms.shape[1] / (2 * len(atoms)))
        errors = noise * (1 + uncertainty * overlaps.astype(float))
        thresholds = activity_threshold(p, signal, errors)
        return {
            "p_": p,
            "signal_variance_": signal,
            "noise_variance_": noise,
            "error_variances_": errors,
            "thresholds_": thresholds,
            "threshold_history_": np.append(history, thresholds.mean()),
        }
