"""Dictionary learning with an l1 penalty."""

from collections.abc import Iterator
from copy import copy
from dataclasses import KW_ONLY
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from adl._estimator.base import fitting, parameters
from adl._estimator.iteration import Callback, Pass, iterate
from adl._estimator.validation import (
    Seed,
    as_generator,
    check_auto_or_number,
    check_finite,
    check_integer,
    check_memory,
    working_dtype,
)
from adl._numeric.gross_rows import remembered, shortenings
from adl._numeric.linalg import row_norms
from adl.coding.collect import Plan
from adl.coding.dictionary import Dictionary
from adl.coding.lasso import Lasso
from adl.synthesis.approximation import Approximation
from adl.synthesis.base import SynthesisLearner, drawn_samples, spanning_samples
from adl.synthesis.batches import Batch, open_samples, read_batches, shuffled, spread
from adl.synthesis.online import Stream, allowed
from adl.synthesis.prior import Prior
from adl.synthesis.replacement import replace_unused, split_overloaded

_LEAST_BATCH = 512
_LEAST_CHUNK = 128  # rows of a batch for one thread
_FEW_ATOMS = 32  # up to which positive ones start far apart
_LEAST_SPLIT = 8  # atoms; of fewer, none can be spared
_REVIEWS = range(4, 40, 8)  # steps after which atoms are split: early, and in mid-pass
_PASS = 16  # batches
_PROBE = 2048  # samples on which the objective is followed
_PATIENCE = 16  # an atom is unused once this many uses an atom have passed it by


@parameters
class DictionaryLearning(SynthesisLearner):
    """Minimise ``|X - ZD|^2 / 2 + alpha |Z|_1 + l2_weight |Z|^2 / 2`` over Z and unit atoms D.

    This is the online method of Mairal, Bach, Ponce and Sapiro (2010), with momentum and
    averaging. Its memory, and its time beyond one look for NaN, do not grow with the samples.

    Parameters
    ----------
    n_components : int, optional
        Atoms; by default as many as ``init`` has, or else as there are features.
    alpha : float or "auto"
        The penalty, as `adl.lasso` takes it. "auto" is the root mean square of the samples'
        lengths times ``min(0.1, 1.2 / sqrt(n_features))``.
    l2_weight : float
        Above zero, codes are those of the elastic net.
    positive_code, positive_dict : bool
        Allow no negative coefficient, or no negative entry in an atom.
    batch_size : int, optional
        Samples in each update. By default 4 for each atom, and at least 512.
    replace_atoms : bool
        Move unused atoms to badly coded samples, and early on, split atoms that stand for two.
    init : {"samples", "random", "dct"} or array-like of shape (n_components, n_features)
    max_iter : int
        Most passes of ``fit``. A pass is 16 batches and at least 8,192 samples, drawn from all
        over X, however long that is.
    tol : float
        Stop when a pass changes the objective by at most this share; from 8 atoms on, two in a row.

    The other parameters are those of `adl.KSVD`.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    alpha_ : float
        The penalty that was learned with.
    objective_ : ndarray of shape (n_iter_,)
        After each pass of ``fit``, the objective of all samples, as estimated from a fixed 2,048.
        For a call of ``partial_fit``, that of its batches before they were learned from.
        Gross rows count at an ordinary length.
    n_iter_, n_samples_seen_ : int
    """

    _saved = "alpha_ n_samples_seen_ _stream"

    n_components: int | None = None
    _: KW_ONLY
    alpha: float | str = "auto"
    l2_weight: float = 0.0
    positive_code: bool = False
    positive_dict: bool = False
    batch_size: int | None = None
    replace_atoms: bool = True
    init: str | ArrayLike = "samples"
    max_iter: int = 100
    tol: float = 6e-4
    warm_start: bool = False
    sparse_output: bool = False
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False
    callback: Callback = None

    @fitting
    def fit(self, X: ArrayLike, y: object = None, mask: ArrayLike | None = None) -> Self:
        """Learn from X, which may be a memmap or a Dask array: it is only read in parts.

        With a ``mask``, only the entries where it is True count; the others may be NaN.
        """
        X, mask, stream, rng = self._begin(X, mask, self.warm_start, scan=True)
        size = self._batch_size(stream)
        probe = self._approximation(*_probe(X, mask, rng))
        drawn, whole = spread(X, size, rng), len(X) <= size
        only = list(read_batches(X, mask, islice(drawn, 1))) if whole else []
        n_batches = max(_PASS, _PASS * _LEAST_BATCH // size)

        def passes() -> Iterator[Pass]:
            while True:
                for batch in _PASS * only or read_batches(X, mask, islice(drawn, n_batches)):
                    self._learn(stream, batch, whole)
                cost = self._code(probe, allowed(stream.mean, self.positive_dict))[1]
                record = partial(self._record, copy(stream), working_dtype(X))
                yield Pass(cost * len(X) / len(probe.X), record)

        # Where atoms are split and replaced, one pass can be calm by chance.
        return iterate(self, passes(), patience=1 if len(stream.atoms) < _LEAST_SPLIT else 2)

    @fitting
    def partial_fit(self, X: ArrayLike, y: object = None, mask: ArrayLike | None = None) -> Self:
        """Learn from each of these samples once, in random batches if they are many."""
        X, mask, stream, rng = self._begin(X, mask, True)
        batches = read_batches(X, mask, shuffled(X, self._batch_size(stream), rng))
        cost = sum(self._learn(stream, batch) for batch in batches)
        self._record(stream, working_dtype(X))
        self.objective_ = np.append(getattr(self, "objective_", []), cost)
        self.n_iter_ = len(self.objective_)
        return self

    def _begin(
        self, X: ArrayLike, mask: ArrayLike | None, resume: bool, scan: bool = False
    ) -> tuple[Any, Any, Stream, np.random.Generator]:
        """Checked input, the state to go on from, and the source of random batches."""
        resume, rng = resume and hasattr(self, "components_"), as_generator(self.random_state)
        X, mask = open_samples(self, X, mask, reset=not resume, scan=scan)
        atoms = self._starting_atoms(X, mask, rng, resume).astype(np.float64)
        check_memory((4, len(atoms), len(atoms)), np.float64, "Learning this many atoms")
        stream = Stream(**self._stream) if resume else None
        if stream is None or not self._is_result_of(stream):
            stream = Stream.starting_at(self._allowed(atoms))

        alpha = check_auto_or_number(self.alpha, "alpha")
        if alpha is None:
            alpha = self.alpha_ if resume and self.alpha_ else self._usual_alpha(X, mask, rng)
        self.alpha_: float = alpha
        # A fit that resumes with the same seed must not draw the same batches again.
        return X, mask, stream, np.random.default_rng([int(rng.integers(2**63)), stream.seen])

    def _sampled_atoms(
        self, X: np.ndarray, mask: np.ndarray | None, count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """A few positive atoms are slow to part if they start alike, as mixtures are."""
        if (self.positive_code or self.positive_dict) and count <= min(X.shape[1], _FEW_ATOMS):
            atoms = spanning_samples(drawn_samples(X, mask, 256, rng), count, rng)
            if len(atoms) == count:
                return atoms
        return super()._sampled_atoms(X, mask, count, rng)

    def _is_result_of(self, stream: Stream) -> bool:
        """False if the atoms were edited since, or break a new ``positive_dict``."""
        atoms = allowed(stream.mean, self.positive_dict).astype(self.components_.dtype)
        return np.array_equal(atoms, self.components_)

    def _allowed(self, atoms: np.ndarray) -> np.ndarray:
        if self.positive_dict and not self.positive_code:  # the code can carry the sign
            atoms = atoms * np.where(np.vecdot(atoms, abs(atoms)) < 0, -1, 1)[:, None]
        return allowed(atoms, self.positive_dict)

    def _usual_alpha(self, X: Any, mask: Any, rng: np.random.Generator) -> float:
        fit = Approximation(*_probe(X, mask, rng), working_dtype(X), 0, self.n_jobs)
        lengths = fit.lengths / shortenings(fit.lengths, fit.limit)
        typical = row_norms(lengths[None])[0] / len(lengths) ** 0.5
        if not np.isfinite(typical):
            check_finite(fit.X if fit.mask is None else np.where(fit.mask, fit.X, 0))
            raise ValueError("X is too large: its lengths overflow. Scale it down.")
        return float(min(0.1, 1.2 / X.shape[1] ** 0.5) * typical)

    def _batch_size(self, stream: Stream) -> int:
        usual = max(_LEAST_BATCH, 4 * len(stream.atoms))
        return check_integer(usual if self.batch_size is None else self.batch_size, "batch_size")

    def _learn(self, stream: Stream, batch: Batch, whole: bool = False) -> float:
        """Update the stream from a batch; return its objective before that."""
        fit = self._approximation(*batch, () if whole else stream.lengths)
        stream.lengths = remembered(stream.lengths, fit.lengths)
        codes, cost = self._code(fit, stream.ahead)
        stream.step(fit, codes, cost, self.positive_dict, whole)
        if self.replace_atoms:
            self._replace(stream, fit, codes)
        return cost

    def _code(self, fit: Approximation, atoms: np.ndarray) -> tuple[csr_array, float]:
        """The codes of some samples, and their objective."""
        D = Dictionary(atoms, fit.residuals.dtype)
        mask = None if fit.mask is None else fit.mask.view(bool)
        plan = self._coder(fit.X, D, mask, None)
        codes = fit.codes(plan._replace(least_rows=max(plan.least_rows, _LEAST_CHUNK)), D.atoms)
        error = fit.error()
        return codes, error / 2 + float(self._penalties(codes.data).sum())

    def _replace(self, stream: Stream, fit: Approximation, codes: csr_array) -> None:
        n_users = np.bincount(codes.indices, minlength=len(stream.atoms))
        uses = n_users.mean() or (_PATIENCE + 1) * fit.errors.any()
        stream.idle = np.where(n_users, 0, stream.idle + uses)
        review = stream.steps in _REVIEWS and uses > _PATIENCE and len(n_users) >= _LEAST_SPLIT
        if not review and stream.idle.max() <= _PATIENCE:
            return
        fit.atoms = stream.atoms.astype(codes.dtype)
        fit.sort_by_atom(codes)
        signed = self._can_correct_offsets(fit.atoms.shape)
        moved = replace_unused(fit, stream.idle > _PATIENCE, signed)
        if review:
            energies = stream.usage.diagonal() * (len(fit.X) / stream.count)
            moved = np.append(moved, split_overloaded(fit, energies, shrunk=True))
        if len(moved):
            stream.restart(moved, self._allowed(fit.atoms[moved].astype(np.float64)))

    def _record(self, stream: Stream, dtype: np.dtype) -> None:
        self.components_ = allowed(stream.mean, self.positive_dict).astype(dtype)
        self.n_samples_seen_, self._stream = stream.seen, dict(vars(stream))

    def _lasso(self) -> Lasso:
        alpha = check_auto_or_number(self.alpha, "alpha")
        return Lasso(self.alpha_ if alpha is None else alpha, self.positive_code, self.l2_weight)

    def _coder(
        self, X: np.ndarray, D: Dictionary, mask: np.ndarray | None, prior: Prior | None
    ) -> Plan:
        return self._lasso().plan(X, D, mask, self.n_jobs)

    def _penalties(self, coefs: np.ndarray) -> np.ndarray:
        lasso, sizes = self._lasso(), np.abs(coefs, dtype=np.float64)
        return sizes * (lasso.alpha + lasso.ridge / 2 * sizes)

    def _objectives(self, errors: np.ndarray, codes: csr_array) -> np.ndarray:
        penalties = csr_array(
            (self._penalties(codes.data), codes.indices, codes.indptr), codes.shape
        )
        return errors / 2 + penalties.sum(axis=1)

    def _least_length(self) -> float:
        return self.alpha_

    def _can_correct_offsets(self, shape: tuple[int, ...]) -> bool:
        return min(shape) > 1 and not (self.positive_code or self.positive_dict)


def _probe(X: Any, mask: Any, rng: np.random.Generator) -> Batch:
    return next(read_batches(X, mask, islice(spread(X, _PROBE, rng), 1)))
