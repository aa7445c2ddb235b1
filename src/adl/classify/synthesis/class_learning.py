"""Steps that the supervised dictionary learners share."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from adl._estimator.iteration import Pass, iterate
from adl._estimator.validation import check_integer, check_memory
from adl._numeric.linalg import matmul, unit_rows
from adl._numeric.starting_atoms import random_atoms
from adl.classify.synthesis.base import Classes
from adl.synthesis.atom_fit import code_products, swept

_SHARED_ATOMS = 500
_USUAL_ATOMS = 2000  # of all classes together


def class_sizes(data: Classes, n_components: int | None, usual: int) -> np.ndarray:
    """That many atoms for each class, or one for each of its samples if they are fewer."""
    most = min(usual, max(10, _USUAL_ATOMS // len(data.rows)))
    if n_components is not None:
        most = check_integer(n_components, "n_components")
    return np.minimum(np.bincount(data.labels), min(most, len(data.X)))


def shared_sizes(data: Classes, n_components: int | None) -> np.ndarray:
    """That many atoms dealt out evenly among the classes, and no more than their samples."""
    total = max(_SHARED_ATOMS, 10 * len(data.rows))
    if n_components is not None:
        total = check_integer(n_components, "n_components")
    turns = np.concatenate([np.arange(rows.stop - rows.start) for rows in data.rows])
    dealt = np.argsort(turns, kind="stable")[:total]
    return np.bincount(data.labels[dealt], minlength=len(data.rows))


def check_room(n_atoms: int) -> None:
    """For the several square matrices of atoms that are coded together."""
    check_memory((6, n_atoms, n_atoms), np.float64, "Learning this many atoms")


def starting_atoms(
    data: Classes, sizes: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Random samples of each class as unit atoms in float64, and the class of each."""
    drawn = [
        rows.start + rng.choice(rows.stop - rows.start, size, replace=False)
        for rows, size in zip(data.rows, sizes, strict=True)
    ]
    atoms = data.X[np.concatenate(drawn)].astype(np.float64)
    empty = ~atoms.any(axis=1)
    atoms[empty] = random_atoms(empty.sum(), atoms.shape[1], rng)
    return unit_rows(atoms), np.repeat(np.arange(len(sizes)), sizes)


class Misfit(NamedTuple):
    """``|X - ZD|^2 / 2`` as a function of D, or a sum of such terms."""

    A: np.ndarray  # Z'Z
    B: np.ndarray  # Z'X
    energy: float  # |X|^2

    @classmethod
    def of(cls, X: np.ndarray, codes: csr_array, n_jobs: int | None = 1) -> "Misfit":
        return cls(*code_products(X, codes, n_jobs), float(X.any(axis=1).sum()))

    def value(self, atoms: np.ndarray, n_jobs: int | None = 1) -> float:
        pulls = matmul(self.A, atoms, n_jobs) - 2 * self.B
        return float(self.energy + np.vdot(atoms, pulls)) / 2

    def lowered(self, atoms: np.ndarray, n_jobs: int | None = 1, unit: bool = True) -> np.ndarray:
        """The atoms after each in turn has moved to its best place, on or in the unit sphere."""
        return swept(atoms, self.A, self.B - matmul(self.A, atoms, n_jobs), unit=unit)


def record_passes(model: Any, objectives: Iterator[float], fitted: Callable[[], dict]) -> None:
    """Drive the passes. After each, ``fitted`` gives attributes that later ones leave alone."""
    iterate(model, (Pass(value, partial(vars(model).update, fitted())) for value in objectives))
