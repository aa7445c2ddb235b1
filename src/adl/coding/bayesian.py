"""Bayesian pursuit, and the threshold of its hypothesis test."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from adl._core import kernels
from adl._estimator.validation import as_rows, check_number
from adl.coding.collect import ChunkCoder, collect_codes
from adl.coding.dictionary import Dictionary
from adl.coding.search import search_coder, search_gram

_RESOLUTION = 1e-7  # noise below this share of a signal is lost in the energy's rounding


def activity_threshold(
    p: ArrayLike, signal_variance: ArrayLike, error_variance: ArrayLike
) -> np.ndarray:
    """The size above which an estimated coefficient is more likely active than zero.

    The coefficient is zero with probability p and otherwise normal with ``signal_variance``;
    the estimate adds a normal error. This is Wu and Kamata's equation 21, corrected.
    """
    squared = np.vectorize(kernels.bayesian.squared_threshold, otypes=[float])
    return np.sqrt(squared(p, signal_variance, error_variance))


def bayesian_coder(
    X: np.ndarray, D: Dictionary, noise_std: float | None, n_jobs: int | None
) -> ChunkCoder:
    """The coder of rows that ``as_rows`` has passed. D is float64."""
    noise = -1.0 if noise_std is None else check_number(noise_std, "noise_std")
    limit = min(D.n_atoms, max(1, D.n_features // 2) if noise_std is None else D.n_features)
    steps = min(limit, 32)
    gram = search_gram(D.unit, len(X), steps, n_jobs)

    def solve(block: np.ndarray, *code: np.ndarray) -> int:
        status = kernels.bayesian.encode(
            block, D.unit.atoms, gram, limit, noise, _RESOLUTION, *code
        )
        if status == 0:
            D.from_unit(*code)
        return status

    return search_coder(solve, X, np.float64, D.atoms.shape, steps, gram)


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
    X : array-like of shape (n_samples, n_features)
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
    X = as_rows(X)
    coder = bayesian_coder(X, Dictionary.for_signals(D, X, np.float64), noise_std, n_jobs)
    return collect_codes(coder, n_jobs=n_jobs, verbose=verbose)
