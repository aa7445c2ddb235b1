"""The loop that K-SVD and Bayesian K-SVD share: code all samples, update all atoms."""

from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from adl._estimator.base import fitting
from adl._estimator.iteration import Pass, iterate
from adl._estimator.validation import as_generator, check_number, check_option
from adl._numeric.linalg import unit_rows
from adl.coding.coder import check_mask
from adl.coding.collect import Plan
from adl.coding.dictionary import Dictionary
from adl.coding.omp import OMP
from adl.synthesis.approximation import Approximation
from adl.synthesis.base import SynthesisLearner
from adl.synthesis.prior import Prior
from adl.synthesis.replacement import replace_unused, split_overloaded

CALM_PASSES = 3  # pursuit is erratic, so one small change does not show convergence
_SETTLING_PASSES = 3  # left for the halves of a split atom to find their places
_OVERSHOOT = 0.7  # the update's own share in the momentum, beside the whole pass's
_DAMPING, _RECOVERY = 0.5, 1.25  # without recovery, a few early rises would stall the rest
_HOLD = 2  # with gaps, an atom's entry is known beforehand to a variance of 1 / (this * n_features)


class BatchLearner(SynthesisLearner):
    """Subclasses hold the parameters, and may set thresholds on the coefficients."""

    _saved = "n_nonzero_ n_replaced_"
    _n_sweeps = 1  # over the atoms, in a pass

    @fitting
    def fit(self, X: ArrayLike, y: object = None, mask: ArrayLike | None = None) -> Self:
        """Learn from X, or from its entries where ``mask`` is True; the others may be NaN."""
        return iterate(self, self._passes(X, mask), patience=CALM_PASSES)

    def _passes(self, X: ArrayLike, mask: ArrayLike | None = None) -> Iterator[Pass]:
        check_option(self.update, "update", ("approximate", "exact"))
        check_number(self.momentum, "momentum", high=1)
        resume = self.warm_start and hasattr(self, "components_")
        X = self._check_input(X, reset=not resume)
        mask = check_mask(mask, X)
        atoms = self._starting_atoms(X, mask, as_generator(self.random_state), resume)
        yield from self._improve(X, mask, atoms)

    def _finished(self, error: float, n_nonzero: float, n_replaced: int, **fitted: Any) -> Pass:
        history = {"n_nonzero_": n_nonzero, "n_replaced_": n_replaced}
        return Pass(
            error, partial(self.__dict__.update, fitted), n_nonzero=n_nonzero, history=history
        )

    def _estimates(self, fit: Approximation, earlier: dict[str, Any]) -> dict[str, Any]:
        """Fitted attributes of a subclass, from the codes and the attributes of the pass before.

        Among them, ``thresholds_`` has the size up to which each atom's coefficients count as zero.
        """
        return {}

    def _first_prior(self, fit: Approximation, mask: np.ndarray | None, atoms: np.ndarray) -> Prior:
        """Measured on codes that cannot overfit: of one atom, then steadied by what those show."""
        D = Dictionary(atoms, atoms.dtype)

        def measured(plan: Plan) -> Prior:
            fit.code(plan, atoms)
            variances = fit.atom_energies() / len(fit.X)
            return Prior.measured(variances, fit.unseen_variance(), fit.observed)

        rough = measured(OMP(1).plan(fit.X, D, mask, self.n_jobs))
        return measured(self._coder(fit.X, D, mask, rough))

    def _update_with_gaps(self, fit: Approximation, thresholds: np.ndarray | None) -> Prior:
        """Update the atoms, held back where few users see them; return the next pass's prior."""
        energies, noise = fit.atom_energies(), fit.unseen_variance()
        inertia = np.full(len(fit.atoms), (_HOLD * fit.X.shape[1]) ** 0.5 * noise**0.5)
        fit.update_atoms(self.update == "exact", thresholds, inertia, self._n_sweeps)
        if thresholds is None:
            energies, noise = fit.atom_energies(), fit.unseen_variance()
        else:  # rejected coefficients have no say in the atoms, but they are not noise
            energies = np.maximum(energies, fit.atom_energies())
            noise = min(noise, fit.unseen_variance())
        return Prior.measured(energies / len(fit.X), noise, fit.observed)

    def _improve(self, X: np.ndarray, mask: np.ndarray | None, atoms: np.ndarray) -> Iterator[Pass]:
        """Improve the atoms without end.

        Splits and momentum may do harm, so they come after the yield: another pass will follow.
        """
        fit, confidence = self._approximation(X, mask), 1.0
        fresh = not (self.warm_start and hasattr(self, "components_"))
        prior = None if fresh or fit.observed == 1 else self._fitted_prior()
        if prior is None and fit.observed < 1:
            prior = self._first_prior(fit, mask, atoms)
        earlier, moved, last_cost = atoms.copy(), np.zeros(0, np.intp), (np.inf, np.inf)
        estimates = {} if fresh else self.__dict__
        for index in count():
            fit.code(self._coder(fit.X, Dictionary(atoms, atoms.dtype), mask, prior), atoms)
            cost = (0 if self.max_residual is None else len(fit.coefs), fit.error())
            confidence = min(confidence * (_DAMPING if cost > last_cost else _RECOVERY), 1.0)
            last_cost, start = cost, atoms.copy()
            estimates = self._estimates(fit, estimates)
            thresholds = estimates.get("thresholds_")
            if fit.observed < 1:
                prior = self._update_with_gaps(fit, thresholds)
            else:
                fit.update_atoms(self.update == "exact", thresholds, n_sweeps=self._n_sweeps)
            renewed = replace_unused(fit, (fit.n_users == 0) & self.replace_atoms)
            fitted = estimates | {"components_": atoms.copy(), "_prior": prior and tuple(prior)}
            n_nonzero, n_replaced = len(fit.coefs) / len(X), len(moved) + len(renewed)
            yield self._finished(fit.given_error(), n_nonzero, n_replaced, **fitted)
            if self.replace_atoms and index + _SETTLING_PASSES < self.max_iter:
                moved = split_overloaded(fit, fit.atom_energies(), confidence**2)
            else:
                moved = moved[:0]
            step = _OVERSHOOT * (atoms - start) + (atoms - earlier) * (index > 0)
            step[renewed] = step[moved] = 0
            earlier = atoms
            atoms = unit_rows(atoms + confidence * self.momentum * step)
