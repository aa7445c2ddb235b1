"""The methods of any transformer whose codes are weights on its atoms."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adl._estimator.base import Transformer
from adl._estimator.lazy import is_dask_array, lazy_on_dask, map_rows
from adl.coding.decode import decode


class SynthesisTransformer(Transformer):
    """Subclasses write ``fit`` and ``_transform``, both of which take a mask."""

    _takes_sparse = True

    def transform(self, X: ArrayLike, mask: ArrayLike | None = None) -> Any:
        """Return the codes of X, from its entries where ``mask`` is True if that is given."""
        if is_dask_array(X) and mask is not None:
            return map_rows(self._transform_observed, X, mask)
        return self._transform_observed(X, mask)

    def _transform_observed(self, X: ArrayLike, mask: ArrayLike | None) -> Any:
        return self._apply(partial(self._transform, mask=mask), X)

    def fit_transform(self, X: ArrayLike, y: object = None, mask: ArrayLike | None = None) -> Any:  # type: ignore[override]
        """Fit to X and return its codes."""
        return self.fit(X, y, mask=mask).transform(X, mask=mask)

    @lazy_on_dask
    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """Return the samples that the codes X stand for."""
        self._check_fitted()
        return decode(X, self.components_, self.n_jobs)

    def _transform(self, X: np.ndarray, mask: ArrayLike | None = None) -> Any:
        raise NotImplementedError
