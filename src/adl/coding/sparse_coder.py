"""The synthesis coders as one transformer."""

from dataclasses import KW_ONLY
from inspect import signature
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from adl._core.threads.parallel import row_chunks
from adl._estimator.base import fitting, parameters
from adl._estimator.validation import as_rows, check_finite, check_option, check_same_features
from adl.coding.basis_pursuit import BasisPursuit
from adl.coding.bayesian import BayesianPursuit
from adl.coding.coder import Coder, check_mask
from adl.coding.collect import Plan, collect_codes
from adl.coding.dictionary import kept_dictionary
from adl.coding.lasso import Lasso
from adl.coding.nnls import NNLS
from adl.coding.omp import OMP
from adl.coding.transformer import SynthesisTransformer

CODERS: dict[str, type[Coder]] = {
    "omp": OMP,
    "lasso": Lasso,
    "nnls": NNLS,
    "basis_pursuit": BasisPursuit,
    "bayesian_pursuit": BayesianPursuit,
}
_IMPLIED = {"alpha": "lasso", "sum_to_one": "nnls", "noise_std": "bayesian_pursuit"}
_OPTIONS = {method: signature(coder).parameters for method, coder in CODERS.items()}


@parameters
class SparseCoder(SynthesisTransformer):
    """Code samples over a fixed dictionary, whose Gram matrix is kept between calls.

    It needs no ``fit``. An option that the method does not take is an error.

    Parameters
    ----------
    dictionary : array-like of shape (n_atoms, n_features)
    method : {"omp", "lasso", "nnls", "basis_pursuit", "bayesian_pursuit"}, optional
        The function of `adl` to use. By default "lasso" if ``alpha`` is given,
        "nnls" if ``sum_to_one`` is, "bayesian_pursuit" if ``noise_std`` is, and else "omp".
    n_nonzero_coefs, max_residual, selection, alpha, l2_weight, positive, sum_to_one, noise_std
        As for that function.
    sparse_output : bool
        Make ``transform`` return a ``csr_array``.
    n_jobs : int, optional
        Threads; by default all usable cores.
    verbose : bool
        Show a progress bar.
    """

    dictionary: ArrayLike
    _: KW_ONLY
    method: str | None = None
    n_nonzero_coefs: int | None = None
    max_residual: float | None = None
    selection: str = "omp"
    alpha: ArrayLike | None = None
    l2_weight: float = 0.0
    positive: bool = False
    sum_to_one: bool = False
    noise_std: float | None = None
    sparse_output: bool = False
    n_jobs: int | None = None
    verbose: bool = False

    @property
    def components_(self) -> np.ndarray:  # type: ignore[override]
        return np.asarray(as_rows(self.dictionary, "dictionary"))

    @fitting
    def fit(self, X: ArrayLike, y: object = None, mask: ArrayLike | None = None) -> Self:
        """Check X and the options, and record the feature names. Nothing is learned."""
        X = self._check_input(X, reset=True)
        self._plan(X, mask)
        if mask is None:
            for rows in row_chunks(len(X), X.shape[1], X.shape[1] * X.dtype.itemsize):
                check_finite(X[rows])
        return self

    def _check_fitted(self) -> None:
        """The dictionary is given, so there is nothing to fit."""

    def _transform(self, X: np.ndarray, mask: ArrayLike | None = None) -> Any:
        plan = self._plan(X, mask)
        return collect_codes(
            plan, sparse=self.sparse_output, n_jobs=self.n_jobs, verbose=self.verbose
        )

    def _coder(self, masked: bool) -> Coder:
        check_option(self.method, "method", (None, *CODERS))
        options = {name: getattr(self, name) for names in _OPTIONS.values() for name in names}
        given = {name: value for name, value in options.items() if _is_given(name, value)}
        method = self.method or next((_IMPLIED[name] for name in _IMPLIED if name in given), "omp")
        unused = given.keys() - _OPTIONS[method].keys()
        if masked and not CODERS[method].takes_mask:
            unused.add("mask")
        if unused:
            raise ValueError(f"Method {method!r} does not take {' or '.join(sorted(unused))}.")
        return CODERS[method](**given)

    def _plan(self, X: np.ndarray, mask: ArrayLike | None) -> Plan:
        coder, atoms = self._coder(mask is not None), self.components_
        check_same_features(X, atoms, "dictionary")
        D = kept_dictionary(self, atoms, coder.precision(X), "dictionary")
        return coder.plan(X, D, check_mask(mask, X), self.n_jobs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


_DEFAULTS = {name: option.default for name, option in signature(SparseCoder).parameters.items()}


def _is_given(name: str, value: Any) -> bool:
    default = _DEFAULTS[name]
    return value is not None and (default is None or not np.array_equal(value, default))
