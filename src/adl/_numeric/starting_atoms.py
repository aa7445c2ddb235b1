"""Starting dictionaries that analysis and synthesis learners share. Rows have length one."""

import math
from typing import Any

import numpy as np

from adl._estimator.validation import as_matrix, check_integer, check_memory
from adl._numeric.linalg import unit_rows

_WORKING_COPIES = 16  # of its dictionary that a learner holds, in float64


def given_start(
    model: Any, n_features: int, resume: bool, unit: bool = True
) -> tuple[np.ndarray | None, int]:
    """The atoms to resume from or the ``init`` array, checked, if any; and the number of atoms."""
    count = model.n_components
    count = None if count is None else check_integer(count, "n_components")
    shape = (_WORKING_COPIES, count or n_features, n_features)
    check_memory(shape, np.float64, "Learning a dictionary of this size")
    if resume and count not in (None, len(model.components_)):
        raise ValueError(f"n_components changed from {len(model.components_)}; fit afresh.")
    if not resume and isinstance(model.init, str):
        return None, count or n_features
    atoms = as_matrix(model.components_ if resume else model.init, "init", np.float64)
    if atoms.shape != (expected := (count or len(atoms), n_features)):
        raise ValueError(f"init has shape {atoms.shape}; (n_components, n_features) is {expected}.")
    if unit and not atoms.any(axis=1).all():
        raise ValueError("init has a row of zeros, which cannot be scaled to length one.")
    return unit_rows(atoms) if unit else atoms, len(atoms)


def named_start(init: object, n_atoms: int, d: int, rng: np.random.Generator) -> np.ndarray:
    return dct_atoms(n_atoms, d) if init == "dct" else random_atoms(n_atoms, d, rng)


def random_atoms(n_atoms: int, n_features: int, rng: np.random.Generator) -> np.ndarray:
    return unit_rows(rng.standard_normal((n_atoms, n_features)))


def cosines(n_atoms: int, length: int) -> np.ndarray:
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
        return cosines(n_atoms, n_features)
    per_axis = max(side, math.isqrt(n_atoms - 1) + 1)
    waves = cosines(per_axis, side)
    down, across = np.divmod(np.arange(per_axis**2), per_axis)
    lowest = np.argsort(down**2 + across**2, kind="stable")[:n_atoms]
    atoms = waves[down[lowest], :, None] * waves[across[lowest], None, :]
    return atoms.reshape(n_atoms, n_features)
