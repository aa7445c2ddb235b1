"""The options that all restorers share, checked once."""

import math
from typing import Any, NamedTuple

import numpy as np

from adl._core.threads.budget import check_n_jobs
from adl._estimator.validation import as_matrix, check_integer, check_option

METHODS = ("adl", "ksvd", "bayesian-ksvd")
PATCH_SIDE = 8
_SIDES = range(2, 33)


class Settings(NamedTuple):
    method: str
    atoms: np.ndarray | None
    n_jobs: int | None
    verbose: bool
    n_rounds: int | None

    @property
    def side(self) -> int:
        return PATCH_SIDE if self.atoms is None else math.isqrt(self.atoms.shape[1])

    @property
    def least_side(self) -> int:
        """Smaller images are mirrored up to this. Learned analysis patches shrink instead."""
        return 1 if self.method == "adl" and self.atoms is None else self.side


def check_settings(
    method: str,
    dictionary: Any,
    n_jobs: int | None,
    verbose: bool,
    n_rounds: int | None = None,
    methods: tuple[str, ...] = METHODS,
) -> Settings:
    check_option(method, "method", methods)
    check_n_jobs(n_jobs)
    n_rounds = None if n_rounds is None else check_integer(n_rounds, "n_rounds", 0)
    if dictionary is None:
        return Settings(method, None, n_jobs, verbose, n_rounds)
    if hasattr(dictionary, "fit"):
        from sklearn.utils.validation import check_is_fitted

        from adl._estimator.base import Estimator
        from adl.analysis.learner import ADL
        from adl.coding.transformer import SynthesisTransformer

        check_is_fitted(dictionary)
        if not hasattr(dictionary, "components_"):
            raise ValueError(f"dictionary has no components_: it is a {type(dictionary).__name__}.")
        if isinstance(dictionary, ADL):
            if method != "adl":
                raise ValueError(
                    f'dictionary holds analysis atoms; use method="adl", not {method!r}.'
                )
        elif isinstance(dictionary, Estimator) and not isinstance(dictionary, SynthesisTransformer):
            raise ValueError(
                f"dictionary is a {type(dictionary).__name__}, whose atoms do not apply to plain "
                "patches. Fit ADL or KSVD to adl.image.extract_patches instead."
            )
        elif method == "adl":
            method = "ksvd"
        dictionary = dictionary.components_
    atoms = as_matrix(dictionary, "dictionary", np.float64)
    if atoms.shape[1] not in [side**2 for side in _SIDES]:
        raise ValueError(
            f"dictionary has rows of {atoms.shape[1]} values; each must be a square grey patch, "
            f"{_SIDES[0]} to {_SIDES[-1]} pixels a side."
        )
    if not np.ptp(atoms, axis=1).any():
        raise ValueError("dictionary has only constant atoms.")
    return Settings(method, atoms, n_jobs, verbose, n_rounds)
