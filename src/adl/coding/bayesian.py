"""Bayesian pursuit, and the threshold of its hypothesis test."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from adl._core import kernels
from adl._estimator.validation import check_number
from adl.coding.coder import Coder
from adl.coding.collect import Plan
from adl.coding.dictionary import Dictionary
from adl.coding.search import search_gram, search_plan

_RESOLUTION = 1e-7  # noise below this share of a signal is lost in the energy's rounding
_USUAL_STEPS = 32


def activity_threshold(
    p: ArrayLike, signal_variance: ArrayLike, error_variance: ArrayLike
) -> np.ndarray:
    """The size above which an estimated coefficient is more likely active than zero.

    The coefficient is zero with probability p and otherwise normal with ``signal_variance``;
    the estimate adds a normal error. This is Wu and Kamata's equation 21, corrected.
    """
    squared = np.vectorize(kernels.bayesian.squared_threshold, otypes=[float])
    return np.sqrt(squared(p, signal_variance, error_variance))


class BayesianPursuit(Coder):
    """Keep the atoms that pass a hypothesis test against the noise."""

    def __init__(self, noise_std: float | None = None) -> None:
        self.noise = -1.0 if noise_std is None else check_number(noise_std, "noise_std")

    def precision(self, X: np.ndarray) -> np.dtype:
        return np.dtype(np.float64)

    def searched(self, D: Dictionary) -> Dictionary:
        return D.unit

    def _limit(self, D: Dictionary) -> int:
        return min(D.n_atoms, max(1, D.n_features // 2) if self.noise < 0 else D.n_features)

    def gram(self, D: Dictionary, n_rows: int, n_jobs: int | None) -> np.ndarray | None:
        return search_gram(D.unit, n_rows, min(self._limit(D), _USUAL_STEPS), n_jobs)

    def plan(
        self, X: np.ndarray, D: Dictionary, mask: np.ndarray | None, n_jobs: int | None
    ) -> Plan:
        limit, gram = self._limit(D), self.gram(D, len(X), n_jobs)

        def solve(rows: slice, block: np.ndarray, *code: np.ndarray) -> int:
            status = kernels.bayesian.encode(
                block, D.unit.atoms, gram, limit, self.noise, _RESOLUTION, *code
            )
            if status == 0:
                D.from_unit(*code)
            return status

        return search_plan(solve, X, D.dtype, D.atoms.shape, min(limit, _USUAL_STEPS), gram)


def bayesian_pursuit(
    X: ArrayLike,
    D: ArrayLike,
    *,
    noise_std: float | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> csr_array:
    """Code each row x of X with the atoms that pass a Bayesian hypothesis test.

    The model is ``x = zD + noise``, each coefficient being either zero or normal. Atoms enter and
    leave the support as the test's threshold falls to its level for the noise alone, so neither
    a sparsity nor a penalty is needed (after Zayyani, Babaie-Zadeh and Jutten, 2009). The
    coefficients are the least-squares fit on the support.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        Read a chunk at a time, so a memmap of any numeric dtype is never copied whole.
    D : array-like of shape (n_atoms, n_features)
        Atoms of any length: they compete at length one, and the codes apply to D as given.
    noise_std : float, optional
        The noise's standard deviation in each feature. By default it is estimated for each
        signal on its own, which then gets at most ``n_features // 2`` atoms.
    n_jobs : int, optional
        Threads; by default all usable cores.
    verbose : bool
        Show a progress bar.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_samples, n_atoms)
        float32 if X is, else float64. The work is done in float64.
    """
    return BayesianPursuit(noise_std)(X, D, n_jobs=n_jobs, verbose=verbose)
