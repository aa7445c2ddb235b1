"""Starting dictionaries that analysis and synthesis learners share. Rows have length one."""

import math

import numpy as np
from numpy.typing import ArrayLike

from adl._estimator.validation import as_matrix, check_integer, check_memory
from adl._numeric.linalg import unit_rows

_WORKING_COPIES = 16  # of its dictionary that a learner holds, in float64


def requested_atoms(
    n_components: int | None, n_features: int, resumed: np.ndarray | None
) -> int | None:
    """``n_components``, checked against memory and the atoms that learning resumes from."""
    if n_components is not None:
        n_components = check_integer(n_components, "n_components")
    shape = (_WORKING_COPIES, n_components or n_features, n_features)
    check_memory(shape, np.float64, "Learning a dictionary of this size")
    if resumed is not None and n_components not in (None, len(resumed)):
        raise ValueError(f"n_components changed from {len(resumed)}; fit afresh.")
    return n_components


def random_atoms(n_atoms: int, n_features: int, rng: np.random.Generator) -> np.ndarray:
    return unit_rows(rng.standard_normal((n_atoms, n_features)))


def _cosines(n_atoms: int, length: int) -> np.ndarray:
    """The DCT-II basis, with more frequencies over the same band if n_atoms exceeds length."""
    phases = np.outer(np.arange(n_atoms), np.arange(length) + 0.5) * np.pi / max(n_atoms, length)
    waves = np.cos(phases)
    if length > 1:
        waves[1:] -= waves[1:].mean(axis=1, keepdims=True)
    return unit_rows(waves)


def dct_atoms(n_atoms: int, n_features: int) -> np.ndarray:
    """Cosines, lowest frequencies first; two-dimensional if n_features is a square."""
    side = math.isqrt(n_features)
    if side * side != n_features:
        return _cosines(n_atoms, n_features)
    per_axis = max(side, math.isqrt(n_atoms - 1) + 1)
    waves = _cosines(per_axis, side)
    down, across = np.divmod(np.arange(per_axis**2), per_axis)
    lowest = np.argsort(down**2 + across**2, kind="stable")[:n_atoms]
    atoms = waves[down[lowest], :, None] * waves[across[lowest], None, :]
    return atoms.reshape(n_atoms, n_features)


def given_atoms(init: ArrayLike, n_atoms: int | None, n_features: int) -> np.ndarray:
    """The user's ``init`` array, checked. ``n_atoms`` of None accepts any number of rows."""
    atoms = as_matrix(init, "init", np.float64)
    expected = (n_atoms or len(atoms), n_features)
    if atoms.shape != expected:
        raise ValueError(f"init has shape {atoms.shape}; (n_components, n_features) is {expected}.")
    if not atoms.any(axis=1).all():
        raise ValueError("init has a row of zeros, which cannot be scaled to length one.")
    return unit_rows(atoms)
