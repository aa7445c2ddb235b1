"""The lasso."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from adl._core import kernels
from adl._estimator.validation import check_number, check_option, unmasked
from adl.coding.by_size.few_atoms import few_atoms_plan
from adl.coding.coder import Coder
from adl.coding.collect import Plan, collect_codes
from adl.coding.dictionary import Dictionary, padded_gram
from adl.coding.search import narrow, observed_part, search_gram, search_plan

_LEAST_MARGIN = 1000  # alpha over the rounding of a correlation, for float32 to be enough
_USUAL_STEPS = 8


def _check_weights(weights: np.ndarray) -> np.ndarray:
    if weights.dtype.kind not in "fiu" or not ((weights >= 0) & (weights < np.inf)).all():
        raise ValueError("alpha must hold finite numbers of at least 0.")
    return weights


class Lasso(Coder):
    """Minimise ``|x - zD|^2 / 2 + |alpha z|_1 + l2_weight |z|^2 / 2``, in float64 where it must."""

    takes_mask = True

    def __init__(
        self, alpha: ArrayLike | None = None, positive: bool = False, l2_weight: float = 0.0
    ) -> None:
        check_option(positive, "positive", (False, True))
        self.positive, self.ridge = positive, check_number(l2_weight, "l2_weight")
        given = np.asarray(unmasked(alpha, "alpha"))
        self.weights = given if given.ndim else None
        self.alpha = 0.0 if given.ndim else check_number(given.item(), "alpha")

    def gram(self, D: Dictionary, n_rows: int, n_jobs: int | None) -> np.ndarray | None:
        return search_gram(D, n_rows, _USUAL_STEPS, n_jobs)

    def _weights_of(self, rows: slice, dtype: np.dtype) -> np.ndarray | None:
        """One row for all signals or for each, read a chunk at a time as X is."""
        if self.weights is None:
            return None
        weights = _check_weights(self.weights[rows if self.weights.ndim == 2 else None])
        return np.ascontiguousarray(np.minimum(weights, np.finfo(dtype).max, dtype=float), dtype)

    def plan(
        self, X: np.ndarray, D: Dictionary, mask: np.ndarray | None, n_jobs: int | None
    ) -> Plan:
        D.check_products()
        shapes = (D.n_atoms,), (len(X), D.n_atoms)
        if self.weights is not None and self.weights.shape not in shapes:
            raise ValueError(
                f"alpha has shape {self.weights.shape}; expected a number, {shapes[0]} for one an "
                f"atom, or {shapes[1]} for one a code entry."
            )
        if mask is None and (self.weights is None or self.weights.ndim == 1):
            weights = self.alpha if self.weights is None else _check_weights(self.weights)
            if plan := few_atoms_plan(X, D, weights, self.ridge, self.positive):
                return plan
        limit = D.n_atoms if self.ridge else min(D.atoms.shape)
        gram = self.gram(D, len(X), n_jobs) if mask is None else None

        def run(D: Dictionary, gram: Any, rows: slice, block: np.ndarray, *code: np.ndarray) -> int:
            block, seen = observed_part(block, mask, rows)
            weights = self._weights_of(rows, D.dtype)
            alpha, ridge = np.minimum((self.alpha, self.ridge), np.finfo(D.dtype).max)
            least = alpha if weights is None else weights.min()
            most_noise = least / _LEAST_MARGIN if D.dtype == np.float32 else np.inf
            options = limit, alpha, ridge, self.positive, most_noise
            return kernels.lasso.penalised(block, D.atoms, gram, seen, weights, *options, *code)

        def solve(rows: slice, block: np.ndarray, values: np.ndarray, *places: np.ndarray) -> int:
            unfinished = run(D, gram, rows, block, values, *places)
            if unfinished > 0 and D.dtype == np.float32:
                exact = np.empty(len(values))
                exact_gram = None if gram is None else self.gram(D.double, len(X), 1)
                unfinished = run(D.double, exact_gram, rows, block.astype(float), exact, *places)
                narrow(exact, values, places[1] * (unfinished >= 0))
            return unfinished

        plan = search_plan(solve, X, D.dtype, D.atoms.shape, limit // 3 + 1, gram, mask)
        return plan._replace(row_limit=limit, row_bytes=plan.row_bytes + 8 * D.n_atoms)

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
        options = n_atoms, self.alpha, self.ridge, self.positive, np.inf

        def solve(rows: slice, block: np.ndarray, *code: np.ndarray) -> int:
            products = np.ascontiguousarray(correlations(rows), X.dtype)
            return kernels.lasso.penalised(products, None, padded, None, None, *options, *code)

        plan = search_plan(solve, X, X.dtype, (n_atoms, X.shape[1]), 2 * _USUAL_STEPS, padded)
        plan = plan._replace(row_limit=n_atoms, least_rows=128)
        return collect_codes(plan, n_jobs=n_jobs)


def lasso(
    X: ArrayLike,
    D: ArrayLike,
    *,
    alpha: ArrayLike,
    l2_weight: float = 0.0,
    positive: bool = False,
    mask: ArrayLike | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> csr_array:
    """Code each row x of X by the z that minimises ``|x - zD|^2 / 2 + alpha |z|_1``.

    An active-set method (Goldfarb and Idnani, 1983) ends when the optimality conditions hold to
    rounding, so there is no tolerance to choose.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        Read a chunk at a time, so a memmap of any numeric dtype is never copied whole.
    D : array-like of shape (n_atoms, n_features)
        Used as given: longer atoms are cheaper to use.
    alpha : float, or array-like of shape (n_atoms,) or (n_samples, n_atoms)
        The penalty: one for all, for each atom, or for each entry of the codes.
        scikit-learn's ``Lasso`` takes ``alpha / n_features``.
    l2_weight : float
        Adds ``l2_weight |z|^2 / 2``, which makes it the elastic net.
    positive : bool
        Allow no negative coefficient.
    mask : array-like of bool, shape (n_samples, n_features) or (n_features,), optional
        True where an entry is observed. The others are left out of ``|x - zD|``, and may be NaN.
    n_jobs : int, optional
        Threads; by default all usable cores.
    verbose : bool
        Show a progress bar.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_samples, n_atoms)
        float32 if X is, else float64.
    """
    return Lasso(alpha, positive, l2_weight)(X, D, mask, n_jobs=n_jobs, verbose=verbose)
