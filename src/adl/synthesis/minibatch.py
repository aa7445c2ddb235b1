"""K-SVD on a stream of batches."""

from collections.abc import Iterator
from dataclasses import KW_ONLY
from functools import partial
from itertools import count
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from adl._estimator.base import fitting, parameters
from adl._estimator.iteration import Callback, Pass, iterate
from adl._estimator.validation import Seed, as_generator, check_integer
from adl._numeric.gross_rows import remembered
from adl.coding.dictionary import Dictionary
from adl.synthesis.base import SynthesisLearner
from adl.synthesis.batches import in_order, open_samples, read_batches, shuffled
from adl.synthesis.prior import Prior
from adl.synthesis.replacement import replace_unused, split_overloaded

_FORGETTING = 16  # a batch's weight is (share of the stream then seen) ** this
_PATIENCE = 16  # an atom is unused once this many uses an atom have passed it by
_REVIEW = 250  # uses an atom between looks for atoms to split


@parameters
class MiniBatchKSVD(SynthesisLearner):
    """K-SVD that updates the dictionary after each batch, in memory independent of the samples.

    Each atom gets K-SVD's rank-1 update on the batch, held back by the fading energy of its
    coefficients in earlier batches, as mini-batch K-means holds back a centre by its count.

    Parameters
    ----------
    batch_size : int, optional
        Samples in each update of ``fit``. By default 4 for each atom, and at least 1024.
    max_iter : int
        Most passes over the data in ``fit``, each in a new random order.
    tol : float
        Stop when a pass changes the error and the number of non-zeros by at most this share.

    The other parameters are those of `adl.KSVD`.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    objective_ : ndarray of shape (n_iter_,)
        The squared coding error of each batch before it was learned from, summed over each pass
        of ``fit`` or call of ``partial_fit``.
    n_iter_, n_samples_seen_ : int
    """

    _saved = "n_samples_seen_ _stream"

    n_components: int | None = None
    _: KW_ONLY
    n_nonzero_coefs: int | None = None
    max_residual: float | None = None
    selection: str = "omp"
    batch_size: int | None = None
    replace_atoms: bool = True
    init: str | ArrayLike = "samples"
    max_iter: int = 10
    tol: float = 1e-3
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
        rng = as_generator(self.random_state)
        X, mask, stream = self._begin(X, mask, rng, self.warm_start)
        size = self._batch_size(stream)
        n_batches = -(-len(X) // size)

        def passes() -> Iterator[Pass | None]:
            for index in count():
                totals = np.zeros(2)
                for place, batch in enumerate(read_batches(X, mask, shuffled(X, size, rng))):
                    if place:
                        yield None
                    settling = index * n_batches + place >= 0.8 * self.max_iter * n_batches
                    totals += self._learn(stream, *batch, not settling)
                so_far = stream | {"atoms": stream["atoms"].copy()}
                yield Pass(totals[0], partial(self._record, so_far), n_nonzero=totals[1])

        return iterate(self, passes(), n_batches=n_batches)

    @fitting
    def partial_fit(self, X: ArrayLike, y: object = None, mask: ArrayLike | None = None) -> Self:
        """Learn from these samples once, in their order, and a batch at a time if they are many."""
        X, mask, stream = self._begin(X, mask, as_generator(self.random_state), True)
        batches = read_batches(X, mask, in_order(X, self._batch_size(stream)))
        error = sum(self._learn(stream, *batch, True)[0] for batch in batches)
        self._record(stream)
        self.objective_ = np.append(getattr(self, "objective_", []), error)
        self.n_iter_ = len(self.objective_)
        return self

    def _begin(
        self, X: ArrayLike, mask: ArrayLike | None, rng: np.random.Generator, resume: bool
    ) -> tuple[np.ndarray, np.ndarray | None, dict]:
        """Checked input, and a copy of the stream's state: a failed call changes nothing."""
        resume = resume and hasattr(self, "components_")
        X, mask = open_samples(self, X, mask, reset=not resume)
        atoms = self._starting_atoms(X, mask, rng, resume)
        zeros = np.zeros(len(atoms))
        fresh = {"energies": zeros, "idle": zeros, "count": 0.0, "seen": 0, "unreviewed": 0.0}
        fresh |= {"lengths": zeros[:0], "noise": 0.0}
        prior = self._fitted_prior() if resume else None
        return X, mask, fresh | (self._stream if resume else {}) | {"atoms": atoms, "prior": prior}

    def _batch_size(self, stream: dict) -> int:
        size = max(1024, 4 * len(stream["atoms"])) if self.batch_size is None else self.batch_size
        return check_integer(size, "batch_size")

    def _learn(
        self, stream: dict, X: np.ndarray, mask: np.ndarray | None, split: bool
    ) -> tuple[float, int]:
        """Update the stream from a batch; return their coding error and non-zeros."""
        atoms = stream["atoms"]
        fit = self._approximation(X, mask, stream["lengths"])
        stream["lengths"] = remembered(stream["lengths"], fit.lengths)
        prior = stream["prior"] if fit.observed < 1 else None
        fit.code(self._coder(fit.X, Dictionary(atoms, atoms.dtype), mask, prior), atoms)
        error, uses = fit.given_error(), len(fit.coefs) / len(atoms)

        stream["seen"] += len(X)
        fade = (1 - len(X) / stream["seen"]) ** _FORGETTING
        inertia = fade * stream["energies"] * fit.observed
        stream["idle"] = np.where(fit.n_users, 0, stream["idle"] + uses)
        stream["unreviewed"] += uses
        split = split and stream["unreviewed"] > _REVIEW and uses > _PATIENCE
        replace = self.replace_atoms and (split or stream["idle"].max() > _PATIENCE)
        measure = replace or mask is not None
        fit.update_atoms(exact=False, inertia=np.sqrt(inertia), measure=measure)
        stream["energies"] = fade * stream["energies"] + fit.atom_energies()
        stream["count"] = fade * stream["count"] + len(X)
        stream["noise"] += (fit.unseen_variance() - stream["noise"]) * len(X) / stream["count"]
        if 0 < fit.observed < 1:
            variances = stream["energies"] / stream["count"]
            stream["prior"] = Prior.measured(variances, stream["noise"], fit.observed)
        if replace:
            moved = replace_unused(fit, stream["idle"] > _PATIENCE)
            if split:
                stream["unreviewed"] = 0.0
                energies = stream["energies"] * (len(X) / stream["count"])
                moved = np.append(moved, split_overloaded(fit, energies))
            stream["idle"][moved] = 0
        return error, len(fit.coefs)

    def _record(self, stream: dict) -> None:
        self._stream = dict(stream)
        self.components_, self.n_samples_seen_ = self._stream.pop("atoms"), stream["seen"]
        self._prior = (prior := self._stream.pop("prior")) and tuple(prior)
