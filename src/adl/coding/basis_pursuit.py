"""Basis pursuit."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from adl._core import kernels
from adl._core.threads.budget import single_threaded_blas
from adl._estimator.validation import check_finite, check_number, check_option, working_dtype
from adl._numeric.linalg import matmul
from adl.coding.coder import Coder
from adl.coding.collect import Plan
from adl.coding.dictionary import Dictionary
from adl.coding.search import search_gram, search_plan


class BasisPursuit(Coder):
    """Minimise ``|z|_1`` with ``|x - zD| <= max_residual``."""

    def __init__(self, max_residual: float = 0.0, positive: bool = False) -> None:
        check_option(positive, "positive", (False, True))
        self.bound, self.positive = check_number(max_residual, "max_residual"), positive

    def precision(self, X: np.ndarray) -> np.dtype:
        return np.dtype(np.float64)

    def gram(self, D: Dictionary, n_rows: int, n_jobs: int | None) -> np.ndarray | None:
        return search_gram(D, n_rows, 12 if self.bound else 12 + min(D.atoms.shape) // 4, n_jobs)

    def plan(
        self, X: np.ndarray, D: Dictionary, mask: np.ndarray | None, n_jobs: int | None
    ) -> Plan:
        resolution = max(float(np.finfo(working_dtype(X)).eps), 1e-11)
        precision = max(resolution, D.precision)
        D.check_products()
        faintest, whitener = 0.0, None
        # Whitening would change which non-negative code is nearest to a signal out of reach.
        if self.bound or self.positive:
            # A Gram matrix resolves directions down to the root of the precision.
            faintest = 16 * max(precision, 2e-8) * D.longest
        else:
            with single_threaded_blas():
                D, whitener = D.whitened(precision)
        limit, gram = min(D.atoms.shape), self.gram(D, len(X), n_jobs)
        options = {"kind": kernels.constrained.Kind.LEAST_L1, "limit": limit, "bound": self.bound}
        options |= {"positive": self.positive, "resolution": resolution, "faintest": faintest}

        def solve(rows: slice, block: np.ndarray, *code: np.ndarray) -> int:
            if whitener is not None:
                check_finite(block)
                block = matmul(block, whitener, 1)
            return kernels.constrained.encode(block, D.atoms, gram, *code, **options)

        return search_plan(solve, X, D.dtype, D.atoms.shape, 2 * limit, gram)


def basis_pursuit(
    X: ArrayLike,
    D: ArrayLike,
    *,
    max_residual: float = 0.0,
    positive: bool = False,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> csr_array:
    """Code each row x of X by the z of least ``|z|_1`` with ``|x - zD| <= max_residual``.

    If x lies too far from the atoms' span for that, z is the least-squares code of least
    ``|z|_1``. (Chen, Donoho and Saunders, 1998.)

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        Read a chunk at a time, so a memmap of any numeric dtype is never copied whole.
    D : array-like of shape (n_atoms, n_features)
        Used as given: longer atoms are cheaper to use.
    max_residual : float
        A norm, not its square. By default x is reproduced exactly.
    positive : bool
        Allow no negative coefficient.
    n_jobs : int, optional
        Threads; by default all usable cores.
    verbose : bool
        Show a progress bar.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_samples, n_atoms)
        float32 if X is, else float64. The work is done in float64.
    """
    return BasisPursuit(max_residual, positive)(X, D, n_jobs=n_jobs, verbose=verbose)
