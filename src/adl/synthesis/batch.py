"""The loop that K-SVD and Bayesian K-SVD share: code all samples, update all atoms."""

from collections.abc import Iterator
from itertools import count
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from adl._base import fitting
from adl._linalg import unit_rows
from adl._progress import progress_bar
from adl._validation import as_generator, check_integer, check_number, check_option
from adl.coding.dictionary import Dictionary
from adl.coding.omp import check_mask
from adl.synthesis.approximation import Approximation
from adl.synthesis.base import SynthesisLearner
from adl.synthesis.replacement import replace_unused, split_overloaded

_STEPS = {"approximate": 1, "exact": 1000}  # alternations an atom; they end early on convergence
_CALM_PASSES = 3  # pursuit is erratic, so one small change does not show convergence
_SETTLING_PASSES = 3  # left for the halves of a split atom to find their places
_OVERSHOOT = 0.7  # the update's own share in the momentum, beside the whole pass's
_DAMPING = 0.5


def _is_calm(values: list[float], tol: float) -> bool:
    recent = values[-_CALM_PASSES - 1 :]
    return len(recent) > _CALM_PASSES and abs(np.diff(recent)).max() <= tol * recent[-1]


class BatchLearner(SynthesisLearner):
    """Subclasses hold the parameters, and may set thresholds on the coefficients."""

    _n_sweeps = 1  # over the atoms, in a pass

    @fitting
    def fit(self, X: ArrayLike, y: object = None, mask: ArrayLike | None = None) -> Self:
        """Learn from X, or from its entries where ``mask`` is True; the others may be NaN."""
        max_iter, tol = check_integer(self.max_iter, "max_iter"), check_number(self.tol, "tol")
        check_option(self.update, "update", _STEPS)
        check_number(self.momentum, "momentum", high=1)
        resume = self.warm_start and hasattr(self, "components_")
        X = self._check_input(X, reset=not resume)
        mask = check_mask(mask, X)
        atoms = self._starting_atoms(X, mask, as_generator(self.random_state), resume)
        fit = Approximation(X, mask, atoms.dtype, self.n_jobs)
        errors, sizes, replaced = [], [], []
        with progress_bar(max_iter, type(self).__name__, self.verbose) as bar:
            for n_replaced in self._passes(fit, mask, atoms):
                errors.append(fit.error())
                sizes.append(fit.codes.nnz / len(X))
                replaced.append(n_replaced)
                bar.update()
                if len(errors) == max_iter or (_is_calm(errors, tol) and _is_calm(sizes, tol)):
                    break
        self.components_, self.n_iter_ = fit.atoms, len(errors)
        self.objective_, self.n_nonzero_, self.n_replaced_ = map(
            np.array, (errors, sizes, replaced)
        )
        return self

    def _thresholds(self, fit: Approximation, first: bool) -> np.ndarray | None:
        """For each atom, the size up to which its coefficients count as zero in this pass."""
        return None

    def _passes(
        self, fit: Approximation, mask: np.ndarray | None, atoms: np.ndarray
    ) -> Iterator[int]:
        """Improve ``fit``, yielding after each pass how many atoms it replaced.

        Splits and momentum may do harm, so they come after the yield: another pass will follow.
        """
        daring = 1.0
        fresh = not (self.warm_start and hasattr(self, "components_"))
        earlier, moved, last_cost = atoms.copy(), np.zeros(0, np.intp), (np.inf, np.inf)
        for index in count():
            fit.code(self._coder(fit.X, Dictionary(atoms, atoms.dtype), mask), atoms)
            cost = (0 if self.max_residual is None else fit.codes.nnz, fit.error())
            if cost > last_cost:
                daring *= _DAMPING
            last_cost, start = cost, atoms.copy()
            thresholds = self._thresholds(fit, fresh and index == 0)
            for _ in range(self._n_sweeps):
                fit.update_atoms(_STEPS[self.update], thresholds)
            renewed = replace_unused(fit, (fit.n_users == 0) & self.replace_atoms)
            yield len(moved) + len(renewed)
            if self.replace_atoms and index + _SETTLING_PASSES < self.max_iter:
                moved = split_overloaded(fit, fit.atom_energies(), daring**2)
            else:
                moved = moved[:0]
            step = _OVERSHOOT * (atoms - start) + (atoms - earlier) * (index > 0)
            step[renewed] = step[moved] = 0
            earlier = atoms
            atoms = unit_rows(atoms + daring * self.momentum * step)
