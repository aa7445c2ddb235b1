"""Basis pursuit."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from adl._core import kernels
from adl._core.threads.budget import single_threaded_blas
from adl._estimator.validation import as_rows, check_finite, check_number, working_dtype
from adl._numeric.linalg import matmul
from adl.coding.collect import ChunkCoder, collect_codes
from adl.coding.dictionary import Dictionary
from adl.coding.search import search_coder, search_gram


def basis_pursuit_coder(
    X: np.ndarray, D: Dictionary, max_residual: float, n_jobs: int | None
) -> ChunkCoder:
    """The coder of rows that ``as_rows`` has passed. D is float64."""
    bound = check_number(max_residual, "max_residual")
    resolution = max(float(np.finfo(working_dtype(X)).eps), 1e-11)
    precision = max(resolution, D.precision)
    D.check_products()
    faintest, whitener = 0.0, None
    if bound:  # a Gram matrix resolves directions down to the root of the precision
        faintest = 16 * max(precision, 2e-8) * D.longest
    else:
        with single_threaded_blas():
            D, whitener = D.whitened(precision)
    limit = min(D.atoms.shape)
    gram = search_gram(D, len(X), 12 if bound else 12 + limit // 4, n_jobs)

    def solve(block: np.ndarray, *code: np.ndarray) -> int:
        if whitener is not None:
            check_finite(block)
            block = matmul(block, whitener, 1)
        return kernels.lasso.constrained(
            block, D.atoms, gram, limit, bound, resolution, faintest, *code
        )

    return search_coder(solve, X, np.float64, D.atoms.shape, 2 * limit, gram)


def basis_pursuit(
    X: ArrayLike,
    D: ArrayLike,
    *,
    max_residual: float = 0.0,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> csr_array:
    """Code each row x of X by the z of least ``|z|_1`` with ``|x - zD| <= max_residual``.

    If x lies too far from the atoms' span for that, z is the least-squares code of least
    ``|z|_1``. (Chen, Donoho and Saunders, 1998.)

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        Read a chunk at a time, so a memmap of any numeric dtype is never copied whole.
    D : array-like of shape (n_atoms, n_features)
        Used as given: longer atoms are cheaper to use.
    max_residual : float
        A norm, not its square. By default x is reproduced exactly.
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
    coder = basis_pursuit_coder(X, Dictionary.for_signals(D, X, np.float64), max_residual, n_jobs)
    return collect_codes(coder, n_jobs=n_jobs, verbose=verbose)
