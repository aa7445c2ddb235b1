"""What the synthesis learners share: their start, and coding and scoring samples."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from adl._estimator.lazy import is_dask_array, map_rows
from adl._estimator.validation import (
    check_finite,
    check_integer,
    check_number,
    check_option,
    read_rows,
    working_dtype,
)
from adl._numeric.gross_rows import length_limit, shortened, shortenings
from adl._numeric.linalg import row_norms, unit_rows
from adl._numeric.starting_atoms import given_start, named_start
from adl.coding.coder import check_mask
from adl.coding.collect import Plan, collect_codes
from adl.coding.dictionary import Dictionary, kept_dictionary
from adl.coding.omp import OMP
from adl.coding.transformer import SynthesisTransformer
from adl.synthesis.approximation import Approximation
from adl.synthesis.prior import Prior
from adl.synthesis.scoring import held_out_errors, sample_costs

_PARALLEL = 0.003  # a squared sine, below which rows differ by little but a shared offset
_MOST_OFFSETS = 16
_DRAWS = 4


def without_offset(rows: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unit rows less their parts along unit offsets, and whether that was nearly all of each."""
    rests = rows - np.vecdot(rows, offsets)[:, None] * offsets
    squares = np.vecdot(rests, rests)
    return rests, (squares < _PARALLEL) & (squares > (16 * np.finfo(rows.dtype).eps) ** 2)


def _offsets_apart(atoms: np.ndarray) -> np.ndarray:
    """Turn bundles of nearly parallel atoms into their means and their differences from those.

    Pursuit could hardly tell them apart, and in float32 not at all. Nearly all must be in one.
    """
    cosines = atoms @ atoms[:_MOST_OFFSETS].T
    alike = np.square(cosines) > 1 - _PARALLEL
    if not len(atoms) or np.mean(alike.sum(axis=1) > (np.arange(len(atoms)) < _MOST_OFFSETS)) < 0.9:
        return atoms
    leaders = alike.argmax(axis=1)
    members = alike & (leaders[:, None] == np.arange(alike.shape[1]))
    offsets = unit_rows((np.sign(cosines) * members).T @ atoms)[leaders]
    rests, parallel = without_offset(atoms, offsets)
    rests = np.where((leaders == np.arange(len(atoms)))[:, None], offsets, unit_rows(rests))
    return np.where(parallel[:, None], rests, atoms)


def distinct_rows(rows: np.ndarray) -> np.ndarray:
    """The first of each set of equal rows."""
    return np.array([*{row.tobytes(): row for row in rows}.values()]) if len(rows) else rows


def drawn_samples(
    X: np.ndarray, mask: np.ndarray | None, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Up to ``count`` different random samples; a missing entry is its sample's mean."""
    rows = rng.choice(len(X), min(len(X), count), replace=False)
    samples = read_rows(X, rows, working_dtype(X) if mask is None else np.float64, None)
    if mask is not None:
        seen = mask[rows]
        totals = samples.sum(axis=1, where=seen, keepdims=True)
        samples = np.where(seen, samples, totals / seen.sum(axis=1, keepdims=True).clip(1))
    check_finite(samples)
    return distinct_rows(samples)


def spanning_samples(samples: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Up to ``count`` unit samples, each drawn by its distance from the span of those before.

    Of a few draws, the one that explains most is kept, as in greedy K-means++.
    """
    lengths = row_norms(samples)
    rests = shortened(samples, length_limit(lengths)).astype(np.float64)
    rests /= abs(rests).max() or 1
    chosen: list[int] = []
    while len(chosen) < count and (squares := np.vecdot(rests, rests)).max() > 1e-10:
        drawn = rng.choice(len(rests), _DRAWS, p=squares / squares.sum())
        directions = unit_rows(rests[drawn])
        parts = directions @ rests.T
        best = np.vecdot(parts, parts).argmax()
        rests -= np.outer(parts[best], directions[best])
        chosen.append(drawn[best])
    return unit_rows(samples[chosen])


class SynthesisLearner(SynthesisTransformer):
    """Subclasses write ``fit(X, y=None, mask=None)``, and ``_objectives`` for a penalty."""

    _saved = "_prior"
    _prior: tuple | None = None  # a Prior's fields, if the model was fitted to samples with gaps

    def score(
        self,
        X: ArrayLike,
        y: object = None,
        mask: ArrayLike | None = None,
        *,
        feature_folds: int | None = None,
    ) -> float:
        """Return the mean of `score_samples`. Higher is better."""
        return float(self.score_samples(X, mask, feature_folds=feature_folds).mean())

    def score_samples(
        self, X: ArrayLike, mask: ArrayLike | None = None, *, feature_folds: int | None = None
    ) -> np.ndarray:
        """Return minus what each sample adds to the objective, so that anomalies score lowest.

        That is its squared error, weighted and penalised as the learner does. ``max_residual``
        leaves all samples much the same error, so there each non-zero adds
        ``2 log(n_components) max_residual^2 / n_features``.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Read a chunk at a time. A Dask array gives a lazy result.
        mask : array-like of bool, optional
            Only the entries where it is True are coded and counted.
        feature_folds : int, optional
            Instead, cut the features into this many folds, predict each from a code of the others,
            and count only the squared error of that. Use it to compare sparsities or penalties:
            a denser code always fits better the entries that it was given.

        Returns
        -------
        ndarray of shape (n_samples,), float64
        """
        scores = partial(self._score_observed, n_folds=feature_folds)
        if is_dask_array(X) and mask is not None:
            return map_rows(scores, X, mask)
        return scores(X, mask)

    def _score_observed(self, X: ArrayLike, mask: ArrayLike | None, n_folds: int | None) -> Any:
        return self._apply(partial(self._scores, mask=mask, n_folds=n_folds), X)

    def _scores(self, X: np.ndarray, mask: ArrayLike | None, n_folds: int | None) -> np.ndarray:
        D = kept_dictionary(self, self.components_, working_dtype(X), "components_")
        mask, prior = check_mask(mask, X), self._fitted_prior()
        if n_folds is None:
            plan = self._coder(X, D, mask, prior)
            return -sample_costs(plan, X, D.atoms, mask, self._objectives, self.n_jobs)
        n_folds = check_integer(n_folds, "feature_folds", 2, X.shape[1])
        return -held_out_errors(
            lambda rows, seen: self._coder(rows, D, seen, prior),
            X, D.atoms, mask, n_folds, self.n_jobs,
        )  # fmt: skip

    def _objectives(self, errors: np.ndarray, codes: csr_array) -> np.ndarray:
        """What some samples add to the objective, from their squared errors and float64 codes."""
        # The best of n atoms takes about 2 log(n) variances out of pure noise.
        n_atoms, n_features = self.components_.shape
        price = 2 * np.log(n_atoms) * np.square(self._pursuit().bound) / n_features
        return errors + price * np.diff(codes.indptr)

    def _transform(self, X: np.ndarray, mask: ArrayLike | None = None) -> Any:
        D = kept_dictionary(self, self.components_, working_dtype(X), "components_")
        coder = self._coder(X, D, check_mask(mask, X), self._fitted_prior())
        return collect_codes(coder, sparse=self.sparse_output, n_jobs=self.n_jobs)

    def _pursuit(self) -> OMP:
        return OMP(self.n_nonzero_coefs, self.max_residual, self.selection)

    def _coder(
        self, X: np.ndarray, D: Dictionary, mask: np.ndarray | None, prior: Prior | None
    ) -> Plan:
        pursuit = self._pursuit()
        if mask is None or prior is None:
            return pursuit.plan(X, D, mask, self.n_jobs)
        return prior.coder(X, D, pursuit, mask, self.n_jobs)

    def _fitted_prior(self) -> Prior | None:
        fitted = self._prior is not None and len(self._prior[0]) == len(self.components_)
        return Prior(*self._prior or ()) if fitted else None

    def _approximation(
        self, X: np.ndarray, mask: np.ndarray | None, earlier_lengths: ArrayLike = ()
    ) -> Approximation:
        least = self._least_length()
        return Approximation(X, mask, working_dtype(X), least, self.n_jobs, earlier_lengths)

    def _least_length(self) -> float:
        """Samples no longer than this have an empty code."""
        return check_number(self.max_residual or 0, "max_residual")

    def _can_correct_offsets(self, shape: tuple[int, ...]) -> bool:
        """Whether a code can hold an offset and, with either sign, a difference from it."""
        return self._pursuit().limit(shape) > 1

    def _starting_atoms(
        self, X: np.ndarray, mask: np.ndarray | None, rng: np.random.Generator, resume: bool
    ) -> np.ndarray:
        """New unit atoms, in X's precision."""
        d = X.shape[1]
        if mask is not None and not mask.any():
            raise ValueError("mask is False everywhere, so nothing is observed; True is observed.")
        atoms, size = given_start(self, d, resume)
        if atoms is None:
            check_option(self.init, "init", ("samples", "random", "dct"))
            atoms = np.empty((0, d))
            if self.init == "samples":
                atoms = self._sampled_atoms(X, mask, size, rng)
            if len(atoms) < size:
                atoms = np.vstack([atoms, named_start(self.init, size - len(atoms), d, rng)])
        return np.ascontiguousarray(atoms, working_dtype(X))

    def _sampled_atoms(
        self, X: np.ndarray, mask: np.ndarray | None, count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Long samples weigh most in the error, so they are drawn in proportion to length."""
        samples = drawn_samples(X, mask, 6 * count, rng)
        lengths = row_norms(samples)
        keys = lengths / shortenings(lengths, length_limit(lengths))
        keys /= rng.exponential(size=len(samples))
        chosen = np.argsort(-keys, kind="stable")[: min(count, np.count_nonzero(keys))]
        atoms = unit_rows(samples[chosen])
        return _offsets_apart(atoms) if self._can_correct_offsets((count, X.shape[1])) else atoms
