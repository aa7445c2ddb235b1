"""The lasso."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from adl._core import kernels
from adl._estimator.validation import as_rows, check_number, check_option, working_dtype
from adl.coding.collect import ChunkCoder, collect_codes
from adl.coding.dictionary import Dictionary, padded_gram
from adl.coding.search import narrow, search_coder, search_gram

_LEAST_MARGIN = 1000  # alpha over the rounding of a correlation, for float32 to be enough


def _check_penalty(alpha: float | None, positive: bool, dtype: np.dtype) -> tuple[float, bool]:
    check_option(positive, "positive", (False, True))
    return min(check_number(alpha, "alpha"), float(np.finfo(dtype).max)), positive


def lasso_coder(
    X: np.ndarray, D: Dictionary, alpha: float | None, positive: bool, n_jobs: int | None
) -> ChunkCoder:
    """The coder of rows that ``as_rows`` has passed. It turns to float64 where it must."""
    D.check_products()
    penalty, limit = _check_penalty(alpha, positive, D.dtype), min(D.atoms.shape)
    gram = search_gram(D, len(X), 6, n_jobs)
    most_noise = penalty[0] / _LEAST_MARGIN if D.dtype == np.float32 else np.inf

    def solve(block: np.ndarray, values: np.ndarray, *places: np.ndarray) -> int:
        unfinished = kernels.lasso.penalised(
            block, D.atoms, gram, limit, *penalty, most_noise, values, *places
        )
        if unfinished > 0 and D.dtype == np.float32:
            atoms, exact = D.double.atoms, np.empty(len(values))
            unfinished = kernels.lasso.penalised(
                block.astype(float), atoms, search_gram(D.double, len(X), 6, 1), limit,
                *penalty, np.inf, exact, *places,
            )  # fmt: skip
            narrow(exact, values, places[1])
        return unfinished

    return search_coder(solve, X, D.dtype, D.atoms.shape, limit // 3 + 1, gram)


def gram_coder(
    padded: np.ndarray, correlations: np.ndarray, alpha: float, positive: bool
) -> ChunkCoder:
    """The coder of ``lasso_from_gram``, for a matrix from ``padded_gram``."""
    penalty, n_atoms = _check_penalty(alpha, positive, padded.dtype), len(padded)

    def solve(block: np.ndarray, *code: np.ndarray) -> int:
        return kernels.lasso.penalised(block, None, padded, n_atoms, *penalty, np.inf, *code)

    return search_coder(solve, correlations, padded.dtype, (n_atoms,) * 2, n_atoms // 3 + 1, padded)


def lasso_from_gram(
    gram: np.ndarray,
    correlations: np.ndarray,
    *,
    alpha: float,
    positive: bool = False,
    sparse: bool = True,
    n_jobs: int | None = None,
) -> csr_array | np.ndarray:
    """Minimise ``z G z' / 2 - z c' + alpha |z|_1`` for each row c of ``correlations``.

    That is the lasso if G is ``D @ D.T`` and c is ``x @ D.T``. G must be finite, symmetric and
    positive semi-definite, and c in its range.
    """
    dtype, n_atoms = working_dtype(correlations), len(gram)
    if not gram.shape == (n_atoms, n_atoms) == (correlations.shape[1],) * 2:
        raise ValueError(f"gram has shape {gram.shape}, but correlations {correlations.shape}.")
    coder = gram_coder(padded_gram(gram, dtype), correlations, alpha, positive)
    return collect_codes(coder, sparse=sparse, n_jobs=n_jobs)


def lasso(
    X: ArrayLike,
    D: ArrayLike,
    *,
    alpha: float,
    positive: bool = False,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> csr_array:
    """Code each row x of X by the z that minimises ``|x - zD|^2 / 2 + alpha |z|_1``.

    An active-set method (Goldfarb and Idnani, 1983) ends when the optimality conditions hold to
    rounding, so there is no tolerance to choose.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        Read a chunk at a time, so a memmap of any numeric dtype is never copied whole.
    D : array-like of shape (n_atoms, n_features)
        Used as given: longer atoms are cheaper to use.
    alpha : float
        The penalty. scikit-learn's ``Lasso`` takes ``alpha / n_features``.
    positive : bool
        Allow no negative coefficient.
    n_jobs : int, optional
        Threads; by default all usable cores.
    verbose : bool
        Show a progress bar.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_samples, n_atoms)
        float32 if X is, else float64.
    """
    X = as_rows(X)
    coder = lasso_coder(X, Dictionary.for_signals(D, X, working_dtype(X)), alpha, positive, n_jobs)
    return collect_codes(coder, n_jobs=n_jobs, verbose=verbose)
