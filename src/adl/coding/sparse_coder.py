"""The synthesis coders as one transformer."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from adl._core.threads.parallel import row_chunks
from adl._estimator.base import fitting
from adl._estimator.validation import (
    as_rows,
    check_finite,
    check_option,
    check_same_features,
    working_dtype,
)
from adl.coding.basis_pursuit import basis_pursuit_coder
from adl.coding.bayesian import bayesian_coder
from adl.coding.collect import ChunkCoder, collect_codes
from adl.coding.dictionary import kept_dictionary
from adl.coding.lasso import lasso_coder
from adl.coding.omp import check_mask, check_pursuit, omp_coder
from adl.coding.transformer import SynthesisTransformer

_OPTIONS = {
    "omp": {"n_nonzero_coefs", "max_residual", "selection", "mask"},
    "lasso": {"alpha", "positive"},
    "basis_pursuit": {"max_residual"},
    "bayesian_pursuit": {"noise_std"},
}
_UNSET_IF_NONE = ("n_nonzero_coefs", "max_residual", "alpha", "noise_std")


class SparseCoder(SynthesisTransformer):
    """Code samples over a fixed dictionary, whose Gram matrix is kept between calls.

    It needs no ``fit``. An option that the method does not take is an error.

    Parameters
    ----------
    dictionary : array-like of shape (n_atoms, n_features)
    method : {"omp", "lasso", "basis_pursuit", "bayesian_pursuit"}, optional
        The function of `adl` to use. By default "lasso" if ``alpha`` is given,
        "bayesian_pursuit" if ``noise_std`` is, and else "omp".
    n_nonzero_coefs, max_residual, selection, alpha, positive, noise_std
        As for that function.
    sparse_output : bool
        Make ``transform`` return a ``csr_array``.
    n_jobs : int, optional
        Threads; by default all usable cores.
    verbose : bool
        Show a progress bar.
    """

    def __init__(
        self,
        dictionary: ArrayLike,
        *,
        method: str | None = None,
        n_nonzero_coefs: int | None = None,
        max_residual: float | None = None,
        selection: str = "omp",
        alpha: float | None = None,
        positive: bool = False,
        noise_std: float | None = None,
        sparse_output: bool = False,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.dictionary = dictionary
        self.method = method
        self.n_nonzero_coefs = n_nonzero_coefs
        self.max_residual = max_residual
        self.selection = selection
        self.alpha = alpha
        self.positive = positive
        self.noise_std = noise_std
        self.sparse_output = sparse_output
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def components_(self) -> np.ndarray:  # type: ignore[override]
        return as_rows(self.dictionary, "dictionary")

    @fitting
    def fit(self, X: ArrayLike, y: object = None, mask: ArrayLike | None = None) -> Self:
        """Check X and the options, and record the feature names. Nothing is learned."""
        X = self._check_input(X, reset=True)
        self._coder(X, mask)
        if mask is None:
            for rows in row_chunks(len(X), X.shape[1], X.shape[1]):
                check_finite(X[rows])
        return self

    def _check_fitted(self) -> None:
        """The dictionary is given, so there is nothing to fit."""

    def _transform(self, X: np.ndarray, mask: ArrayLike | None = None) -> Any:
        coder = self._coder(X, mask)
        return collect_codes(
            coder, sparse=self.sparse_output, n_jobs=self.n_jobs, verbose=self.verbose
        )

    def _method(self, mask: ArrayLike | None) -> str:
        check_option(self.method, "method", (None, *_OPTIONS))
        given = {name for name in _UNSET_IF_NONE if getattr(self, name) is not None}
        given |= set() if mask is None else {"mask"}
        given |= {"positive"} if self.positive else set()
        given |= {"selection"} if self.selection != "omp" else set()
        implied = (
            "lasso" if "alpha" in given else "bayesian_pursuit" if "noise_std" in given else "omp"
        )
        method = self.method or implied
        if unused := given - _OPTIONS[method]:
            raise ValueError(f"Method {method!r} does not take {' or '.join(sorted(unused))}.")
        return method

    def _coder(self, X: np.ndarray, mask: ArrayLike | None) -> ChunkCoder:
        method, atoms = self._method(mask), self.components_
        check_same_features(X, atoms, "dictionary")
        precision = working_dtype(X) if method in ("omp", "lasso") else np.float64
        D = kept_dictionary(self, atoms, precision, "dictionary")
        if method == "lasso":
            return lasso_coder(X, D, self.alpha, self.positive, self.n_jobs)
        if method == "basis_pursuit":
            return basis_pursuit_coder(X, D, self.max_residual or 0.0, self.n_jobs)
        if method == "bayesian_pursuit":
            return bayesian_coder(X, D, self.noise_std, self.n_jobs)
        pursuit = check_pursuit(
            self.n_nonzero_coefs, self.max_residual, self.selection, atoms.shape
        )
        return omp_coder(X, D, pursuit, check_mask(mask, X), self.n_jobs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags
