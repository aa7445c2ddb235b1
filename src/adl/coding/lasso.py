"""The lasso."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from adl._core import kernels
from adl._estimator.validation import check_number, check_option
from adl.coding.coder import Coder
from adl.coding.collect import Plan, collect_codes
from adl.coding.dictionary import Dictionary, padded_gram
from adl.coding.search import narrow, search_gram, search_plan

_LEAST_MARGIN = 1000  # alpha over the rounding of a correlation, for float32 to be enough
_USUAL_STEPS = 8


class Lasso(Coder):
    """Minimise ``|x - zD|^2 / 2 + alpha |z|_1``. It turns to float64 where it must."""

    def __init__(self, alpha: float | None = None, positive: bool = False) -> None:
        check_option(positive, "positive", (False, True))
        self.alpha, self.positive = check_number(alpha, "alpha"), positive

    def gram(self, D: Dictionary, n_rows: int, n_jobs: int | None) -> np.ndarray | None:
        return search_gram(D, n_rows, _USUAL_STEPS, n_jobs)

    def plan(
        self, X: np.ndarray, D: Dictionary, mask: np.ndarray | None, n_jobs: int | None
    ) -> Plan:
        D.check_products()
        alpha, limit = min(self.alpha, float(np.finfo(D.dtype).max)), min(D.atoms.shape)
        gram, options = self.gram(D, len(X), n_jobs), (limit, alpha, self.positive)
        most_noise = alpha / _LEAST_MARGIN if D.dtype == np.float32 else np.inf

        def solve(rows: slice, block: np.ndarray, values: np.ndarray, *places: np.ndarray) -> int:
            unfinished = kernels.lasso.penalised(
                block, D.atoms, gram, *options, most_noise, values, *places
            )
            if unfinished > 0 and D.dtype == np.float32:
                problem = block.astype(float), D.double.atoms, self.gram(D.double, len(X), 1)
                exact = np.empty(len(values))
                unfinished = kernels.lasso.penalised(*problem, *options, np.inf, exact, *places)
                narrow(exact, values, places[1])
            return unfinished

        return search_plan(solve, X, D.dtype, D.atoms.shape, limit // 3 + 1, gram)

    def from_gram(
        self,
        gram: np.ndarray,
        correlations: Callable[[slice], np.ndarray],
        X: np.ndarray,
        n_jobs: int | None,
    ) -> csr_array:
        """Minimise ``z G z' / 2 - z c' + alpha |z|_1``, given each c as ``correlations(rows)``.

        That is the lasso if G is ``D @ D.T`` and c is ``x @ D.T``. G must be finite, symmetric and
        positive semi-definite, and c in its range. X gives only the shape and the dtype.
        """
        padded, n_atoms = padded_gram(gram, X.dtype), len(gram)
        options = n_atoms, self.alpha, self.positive, np.inf

        def solve(rows: slice, block: np.ndarray, *code: np.ndarray) -> int:
            products = np.ascontiguousarray(correlations(rows), X.dtype)
            return kernels.lasso.penalised(products, None, padded, *options, *code)

        plan = search_plan(solve, X, X.dtype, (n_atoms, X.shape[1]), 2 * _USUAL_STEPS, padded)
        plan = plan._replace(row_limit=n_atoms, least_rows=128)
        return collect_codes(plan, n_jobs=n_jobs)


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
    return Lasso(alpha, positive)(X, D, n_jobs=n_jobs, verbose=verbose)
