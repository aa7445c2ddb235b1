"""The loop that K-SVD and Bayesian K-SVD share: code all samples, update all atoms."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from adl._estimator.base import fitting
from adl._estimator.progress import progress_bar
from adl._estimator.validation import (
    as_generator,
    check_integer,
    check_number,
    check_option,
    read_rows,
    working_dtype,
)
from adl._numeric.linalg import unit_rows
from adl.coding.coder import check_mask
from adl.coding.dictionary import Dictionary
from adl.synthesis.approximation import Approximation
from adl.synthesis.base import SynthesisLearner
from adl.synthesis.prior import Prior
from adl.synthesis.replacement import replace_unused, split_overloaded

_CONVERTED_BYTES = 2**26  # samples up to this are put in the kernels' form once, not in each pass
_CALM_PASSES = 3  # pursuit is erratic, so one small change does not show convergence
_SETTLING_PASSES = 3  # left for the halves of a split atom to find their places
_OVERSHOOT = 0.7  # the update's own share in the momentum, beside the whole pass's
_DAMPING, _RECOVERY = 0.5, 1.25  # without recovery, a few early rises would stall the rest


class Pass(NamedTuple):
    atoms: np.ndarray
    error: float
    n_nonzero: int
    n_replaced: int
    prior: Prior | None = None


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
        check_option(self.update, "update", ("approximate", "exact"))
        check_number(self.momentum, "momentum", high=1)
        resume = self.warm_start and hasattr(self, "components_")
        X = self._check_input(X, reset=not resume)
        mask = check_mask(mask, X)
        if X.size * working_dtype(X).itemsize <= _CONVERTED_BYTES:
            X = read_rows(X, slice(None), working_dtype(X), None)
        atoms = self._starting_atoms(X, mask, as_generator(self.random_state), resume)
        errors, sizes, replaced = [], [], []
        with progress_bar(max_iter, type(self).__name__, self.verbose) as bar:
            for done in self._passes(X, mask, atoms):
                errors.append(done.error)
                sizes.append(done.n_nonzero / len(X))
                replaced.append(done.n_replaced)
                bar.update()
                if len(errors) == max_iter or (_is_calm(errors, tol) and _is_calm(sizes, tol)):
                    break
        self.components_, self.n_iter_ = done.atoms, len(errors)
        self._prior = done.prior and tuple(done.prior)
        self.objective_, self.n_nonzero_, self.n_replaced_ = map(
            np.array, (errors, sizes, replaced)
        )
        return self

    def _thresholds(self, fit: Approximation, first: bool) -> np.ndarray | None:
        """For each atom, the size up to which its coefficients count as zero in this pass."""
        return None

    def _passes(self, X: np.ndarray, mask: np.ndarray | None, atoms: np.ndarray) -> Iterator[Pass]:
        """Improve the atoms without end.

        Splits and momentum may do harm, so they come after the yield: another pass will follow.
        """
        fit, daring = self._approximation(X, mask), 1.0
        fresh = not (self.warm_start and hasattr(self, "components_"))
        prior = None if fresh or fit.observed == 1 else self._fitted_prior()
        earlier, moved, last_cost = atoms.copy(), np.zeros(0, np.intp), (np.inf, np.inf)
        for index in count():
            fit.code(self._coder(fit.X, Dictionary(atoms, atoms.dtype), mask, prior), atoms)
            cost = (0 if self.max_residual is None else len(fit.coefs), fit.error())
            daring = min(daring * (_DAMPING if cost > last_cost else _RECOVERY), 1.0)
            last_cost, start = cost, atoms.copy()
            thresholds = self._thresholds(fit, fresh and index == 0)
            for _ in range(self._n_sweeps):
                fit.update_atoms(self.update == "exact", thresholds)
            renewed = replace_unused(fit, (fit.n_users == 0) & self.replace_atoms)
            if fit.observed < 1:
                variances = fit.atom_energies() / len(X)
                prior = Prior.measured(variances, fit.unseen_variance(), fit.observed)
            yield Pass(atoms, fit.given_error(), len(fit.coefs), len(moved) + len(renewed), prior)
            if self.replace_atoms and index + _SETTLING_PASSES < self.max_iter:
                moved = split_overloaded(fit, fit.atom_energies(), daring**2)
            else:
                moved = moved[:0]
            step = _OVERSHOOT * (atoms - start) + (atoms - earlier) * (index > 0)
            step[renewed] = step[moved] = 0
            earlier = atoms
            atoms = unit_rows(atoms + daring * self.momentum * step)
