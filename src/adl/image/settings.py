"""The options that all restorers share, checked once."""

from typing import Any, NamedTuple

import numpy as np

from adl._core.threads.budget import check_n_jobs
from adl._estimator.validation import as_matrix, check_integer, check_option

METHODS = ("adl", "ksvd", "bayesian-ksvd")
# By the number of spatial axes.
PATCH_SIDES = {1: 64, 2: 8, 3: 4}
_MOST_SIDES = {1: 1024, 2: 32, 3: 10}
_PATCH_NAMES = {1: "run of samples", 2: "square grey patch", 3: "cube of voxels"}


class Settings(NamedTuple):
    method: str
    atoms: np.ndarray | None
    n_jobs: int | None
    verbose: bool
    n_rounds: int | None
    n_axes: int = 2
    most_side: int | None = None  # of the denoiser's patches

    @property
    def side(self) -> int:
        if self.atoms is None:
            return PATCH_SIDES[self.n_axes]
        return round(self.atoms.shape[1] ** (1 / self.n_axes))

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
    n_axes: int = 2,
) -> Settings:
    check_option(method, "method", methods)
    check_n_jobs(n_jobs)
    n_rounds = None if n_rounds is None else check_integer(n_rounds, "n_rounds", 0)
    if dictionary is None:
        return Settings(method, None, n_jobs, verbose, n_rounds, n_axes)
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
    if atoms.shape[1] not in [side**n_axes for side in range(2, _MOST_SIDES[n_axes] + 1)]:
        raise ValueError(
            f"dictionary has rows of {atoms.shape[1]} values; each must be a "
            f"{_PATCH_NAMES[n_axes]}, 2 to {_MOST_SIDES[n_axes]} a side."
        )
    if not np.ptp(atoms, axis=1).any():
        raise ValueError("dictionary has only constant atoms.")
    return Settings(method, atoms, n_jobs, verbose, n_rounds, n_axes)
