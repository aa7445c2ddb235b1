"""What all coders over a synthesis dictionary share."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse

from adl._estimator.validation import as_rows, check_same_features, unmasked, working_dtype
from adl.coding.collect import Plan, collect_codes
from adl.coding.dictionary import Dictionary

BlockEncoder = Callable[[np.ndarray], csr_array]


class Coder:
    """The checked options of a way to code. Subclasses write ``__init__``, ``gram`` and ``plan``.

    Except in a call of the coder itself, X has passed ``as_rows`` and the mask ``check_mask``.
    """

    takes_mask = False

    def precision(self, X: np.ndarray) -> np.dtype:
        """The dtype that the work is done in, and so that D must have."""
        return working_dtype(X)

    def searched(self, D: Dictionary) -> Dictionary:
        """The atoms in the form in which they compete."""
        return D

    def gram(self, D: Dictionary, n_rows: int, n_jobs: int | None) -> np.ndarray | None:
        """The Gram matrix of ``searched(D)``, if so many rows repay it."""
        raise NotImplementedError

    def plan(
        self, X: np.ndarray, D: Dictionary, mask: np.ndarray | None, n_jobs: int | None
    ) -> Plan:
        """Prepare what all rows share, and say how to code a chunk of them."""
        raise NotImplementedError

    def encode(
        self,
        X: np.ndarray,
        D: Dictionary,
        mask: np.ndarray | None = None,
        *,
        n_jobs: int | None,
        sparse: bool = True,
        verbose: bool = False,
    ) -> Any:
        """The codes of X: a ``csr_array`` if ``sparse``, else a dense array."""
        plan = self.plan(X, D, mask, n_jobs)
        return collect_codes(plan, sparse=sparse, n_jobs=n_jobs, verbose=verbose)

    def for_blocks(self, D: Dictionary, n_rows: int, n_jobs: int | None) -> BlockEncoder:
        """A function that the caller's own threads may give blocks, of ``n_rows`` in all."""
        self.searched(D).reused = self.gram(D, n_rows, n_jobs) is not None
        return partial(self.encode, D=D, n_jobs=1)

    def __call__(
        self, X: ArrayLike, D: ArrayLike, mask: ArrayLike | None = None, **options: Any
    ) -> csr_array:
        """``encode`` for a user's unchecked arrays."""
        X, atoms = as_rows(X), as_rows(D, "D")
        check_same_features(X, atoms, "D")
        return self.encode(X, Dictionary(atoms, self.precision(X)), check_mask(mask, X), **options)


def check_mask(mask: ArrayLike | None, X: np.ndarray) -> np.ndarray | None:
    """A boolean array of X's shape, which may be a broadcast view or sparse rows."""
    if mask is None:
        return None
    given = unmasked(mask, "mask")
    if issparse(given) and given.shape == X.shape:
        if given.dtype != bool:
            given = csr_array(given, copy=True)
            given.sum_duplicates()
            given.data = _as_flags(given.data)
        return as_rows(given, "mask")
    observed = given if issparse(given) else np.asarray(given)
    if observed.shape not in (X.shape, X.shape[1:]):
        raise ValueError(f"mask has shape {observed.shape}; expected {X.shape} or {X.shape[1:]}.")
    return np.broadcast_to(_as_flags(given.toarray() if issparse(given) else observed), X.shape)


def _as_flags(values: np.ndarray) -> np.ndarray:
    if values.dtype == bool:
        return values
    if values.dtype.kind not in "fiu" or ((values != 0) & (values != 1)).any():
        raise ValueError("mask must be boolean, or hold only 0 and 1; True is observed.")
    return values != 0
