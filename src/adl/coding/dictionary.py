"""A synthesis dictionary, with what the pursuits derive from it computed once."""

from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from adl._core import kernels
from adl._core.threads.parallel import for_each, interruptible, row_chunks
from adl._core.tuning import WRITING_COST
from adl._estimator.kept import kept
from adl._estimator.validation import check_finite, read_rows, working_dtype
from adl._numeric.linalg import row_norms

_GRAM_BYTES = 2**31  # a larger Gram matrix is never formed
_BAND = 192  # least rows of the Gram matrix in one task


def aligned_empty(n_rows: int, n_columns: int, dtype: DTypeLike) -> np.ndarray:
    """A matrix that starts on a cache line."""
    room = np.empty(n_rows * n_columns + 32, dtype)
    start = -room.__array_interface__["data"][0] % 64 // room.itemsize
    return room[start : start + n_rows * n_columns].reshape(n_rows, n_columns)


def empty_gram(n_atoms: int, dtype: DTypeLike) -> np.ndarray:
    """Room for a Gram matrix, or its 16-bit copy, with rows padded as the kernels need them."""
    return aligned_empty(n_atoms, kernels.atoms.strides(n_atoms)[dtype == np.int16], dtype)


def padded_gram(gram: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """A copy of a whole Gram matrix, laid out for the kernels."""
    padded = empty_gram(len(gram), dtype)
    padded[:, : len(gram)], padded[:, len(gram) :] = gram, 0
    return padded


class Dictionary:
    """Atoms as rows of the given dtype, checked to be finite; ``reused`` if over many calls."""

    _gram: np.ndarray | None = None
    _unit: "Dictionary | None" = None
    _double: "Dictionary | None" = None
    _singles: np.ndarray | None = None

    def __init__(
        self, atoms: np.ndarray, dtype: DTypeLike, name: str = "D", reused: bool = False
    ) -> None:
        self.atoms = read_rows(atoms, slice(None), dtype, None)
        self.dtype, self.name, self.reused = self.atoms.dtype, name, reused
        self.n_atoms, self.n_features = atoms.shape
        self._given = atoms
        self._whitened: dict[float, tuple[Dictionary, np.ndarray]] = {}
        self.lengths = np.empty(self.n_atoms)
        self.longest, self.is_unit = kernels.atoms.lengths(self.atoms, self.lengths)
        if self.longest == np.inf:
            check_finite(self.atoms, name)
            raise ValueError(f"{name} is too large: its atoms' lengths overflow. Scale it down.")

    def _like(self, atoms: np.ndarray) -> "Dictionary":
        return Dictionary(atoms, self.dtype, self.name, self.reused)

    @property
    def precision(self) -> float:
        """The relative rounding of the atoms as they were given."""
        return float(np.finfo(working_dtype(self._given)).eps)

    @property
    def unit(self) -> "Dictionary":
        """The same atoms at length one, or zero."""
        if self.is_unit:
            return self
        if self._unit is None:
            atoms = np.empty_like(self.atoms)
            kernels.atoms.to_unit(self.atoms, self.lengths, atoms)
            self._unit = self._like(atoms)
        return self._unit

    @property
    def double(self) -> "Dictionary":
        """The atoms as they were given, in float64."""
        if self._double is None:
            self._double = Dictionary(self._given, np.float64, self.name, self.reused)
        return self._double

    def from_unit(self, values: np.ndarray, indices: np.ndarray, counts: np.ndarray) -> None:
        """Turn packed codes over ``unit`` into codes over these atoms."""
        if not self.is_unit and not kernels.atoms.from_unit(values, indices, counts, self.lengths):
            check_finite(values[: counts.sum()], f"The code of X over {self.name}")

    def check_products(self) -> None:
        """For solvers that use the atoms as given: their squares must be representable."""
        if self.is_unit:
            return
        limits = np.finfo(self.dtype)
        if not 1e3 * float(limits.tiny) ** 0.5 < self.longest < 1e-2 * float(limits.max) ** 0.5:
            raise ValueError(
                f"{self.name} has atoms of length {self.longest:.3g}, whose products do not fit "
                f"{self.dtype}. Rescale it."
            )

    def whitened(self, precision: float) -> tuple["Dictionary", np.ndarray]:
        """Atoms U and a matrix A, such that z D = x and z U = x A have the same solutions.

        U has orthonormal columns, so its Gram matrix loses little to rounding. Only directions
        so weak that A would magnify x's rounding, ``precision``, into a signal are left weaker.
        """
        if precision not in self._whitened:
            left, singular, right = interruptible(
                partial(np.linalg.svd, full_matrices=False), self.atoms
            )
            rank = int((singular > 4 * precision * row_norms(singular[None])[0]).sum())
            if rank == 0:
                return self, np.eye(self.n_features)
            scales = np.maximum(singular[:rank], np.cbrt(precision) * singular[0])
            left = left[:, :rank] * (singular[:rank] / scales) * (self.lengths > 0)[:, None]
            self._whitened[precision] = self._like(left), right[:rank].T / scales
        return self._whitened[precision]

    @cached_property
    def lifted(self) -> tuple[np.ndarray, "Dictionary"]:
        """The atoms' mean, and the atoms less that with one more, constant feature.

        Neither changes the fit of a code whose sum is one, and the feature bounds other sums.
        """
        centre = self.atoms.mean(axis=0)
        height = row_norms(self.atoms - centre).mean() or self.longest or 1.0
        return centre, self._like(np.c_[self.atoms - centre, np.full(self.n_atoms, height)])

    def gram(self, saving: float, n_jobs: int | None) -> np.ndarray | None:
        """The Gram matrix, if it is kept or the multiply-adds it saves pay for it; else None."""
        size = self.n_atoms**2
        cost = size * (self.n_features / 2 + WRITING_COST)
        if not (self.reused or saving > cost) or size * self.dtype.itemsize > _GRAM_BYTES:
            return None
        if self._gram is None:
            self._gram = self._form_gram(n_jobs)
        return self._gram

    def _form_gram(self, n_jobs: int | None) -> np.ndarray:
        gram = empty_gram(self.n_atoms, self.dtype)
        for_each(
            lambda band: kernels.atoms.gram_band(self.atoms, band.start, band.stop, gram),
            row_chunks(self.n_atoms, self.atoms.size, least_rows=_BAND)[::-1],  # the longest first
            n_jobs,
        )
        return gram

    @property
    def singles(self) -> np.ndarray:
        """The atoms in float32, with which OMP screens them if it has no Gram matrix."""
        if self._singles is None:
            self._singles = self.atoms.astype(np.float32, copy=False)
        return self._singles

    @cached_property
    def coarse_gram(self) -> np.ndarray:
        """The 16-bit copy with which OMP screens atoms. Needs unit atoms and their ``gram``."""
        coarse = empty_gram(self.n_atoms, np.int16)
        kernels.atoms.coarsen(self._gram, coarse)
        return coarse


def kept_dictionary(owner: Any, atoms: np.ndarray, dtype: DTypeLike, name: str) -> Dictionary:
    """The ``Dictionary`` of these atoms, reused while ``owner`` lives and they do not change."""
    return kept(owner, np.dtype(dtype), lambda copy: Dictionary(copy, dtype, name, True), atoms)
