"""Analysis dictionary learning (Algorithm 1 of Shekhar, Patel and Chellappa)."""

from collections.abc import Iterator
from dataclasses import KW_ONLY
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from adl._core.threads.budget import single_threaded_blas
from adl._core.threads.parallel import interruptible
from adl._estimator.base import Transformer, fitting, parameters
from adl._estimator.iteration import Callback, Pass, iterate
from adl._estimator.kept import kept
from adl._estimator.lazy import is_dask_array, lazy_on_dask
from adl._estimator.validation import (
    Seed,
    as_generator,
    check_auto_or_number,
    check_number,
    check_option,
    working_dtype,
)
from adl._numeric.gross_rows import remembered
from adl._numeric.linalg import matmul, orthonormalised, unit_rows
from adl._numeric.row_sums import RowSums
from adl._numeric.starting_atoms import given_start, named_start
from adl.analysis.penalties import Weights, misfit_per_atom
from adl.analysis.statistics import (
    Spectrum,
    coding_statistics,
    covariance_spectrum,
    second_moments,
    span_spectrum,
)
from adl.analysis.update import Descent
from adl.coding.analysis import Threshold, check_threshold, threshold_codes
from adl.coding.decode import decode

_PROJECTED_BYTES = 2**27
_ROUNDING = 100  # of the objective, in roundings of the atoms' scores' energy
_FORGETTING = 8  # in partial_fit, a batch's weight is (share of the stream then seen) ** this


@parameters
class ADL(Transformer):
    """Learn a dictionary W whose products with the samples are nearly sparse.

    Minimises ``|XW' - Z|^2 - logdet_weight * log det(W'W)`` plus the penalties below, over W with
    unit rows and sparse Z (Shekhar, Patel and Chellappa, "Analysis sparse coding models for
    image-based classification", 2014). Coding is one matrix product and a threshold.

    Parameters
    ----------
    n_components : int, optional
        Number of atoms, fewer or more than the features. By default as many as the features.
    n_nonzero_coefs : int, optional
        Non-zeros in each code. By default a tenth of the atoms.
    alpha : float, optional
        Instead, soft-threshold at this level, which adds ``2 alpha |Z|_1`` to the objective.
    logdet_weight : "auto" or float
        The paper's lambda. "auto" follows the data's energy and the sparsity; with fewer
        atoms than features and a named ``init``, it also keeps the atoms in the span of that
        many leading principal axes. A number gives the paper's problem.
    coherence_weight : "auto" or float
        Weight of ``sum(max(|<w_i, w_j>| - 0.7, 0)^2)`` over pairs, which keeps atoms distinct.
        The 0.7 rises where that many atoms cannot fit. 0 gives the paper's objective.
    frobenius_weight : float
        Weight of ``|W|^2``. That is constant on unit rows, so it only shifts ``objective_`` and
        evens out the steps across directions.
    init : {"random", "pca", "dct"} or array of shape (n_components, n_features)
        The starting dictionary. "random" is a tight frame; "pca" is filled up with random atoms.
    max_iter : int
        Most passes of coding and updating.
    tol : float
        Stop when a pass changes the objective by at most this share of its data term.
    warm_start : bool
        Start from ``components_`` if already fitted.
    sparse_output : bool
        Make ``transform`` return a ``csr_array``.
    random_state : int, Generator or RandomState, optional
    n_jobs : int, optional
        Threads; by default all usable cores.
    verbose : bool
        Show a progress bar.
    callback : callable, optional
        Called with the usable model after each pass of ``fit``. A true result stops the fit.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    objective_ : ndarray of shape (n_iter_,)
        The objective after each pass of ``fit``, which never rises; after ``partial_fit``, each
        batch's share of it.
    n_iter_ : int
    logdet_weight_, coherence_weight_ : float
        The weights that were used.
    max_length_ : float
        Samples longer than this were gross: they count at a third of this length, in learning and
        in ``objective_``. Infinite if there were none.
    """

    _saved = "max_length_ logdet_weight_ coherence_weight_ _stream"
    _takes_sparse = True

    n_components: int | None = None
    _: KW_ONLY
    n_nonzero_coefs: int | None = None
    alpha: float | None = None
    logdet_weight: float | str = "auto"
    coherence_weight: float | str = "auto"
    frobenius_weight: float = 0.0
    init: str | ArrayLike = "random"
    max_iter: int = 50
    tol: float = 1e-4
    warm_start: bool = False
    sparse_output: bool = False
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False
    callback: Callback = None

    @fitting
    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn from X, which may be a memmap or a Dask array: it is only read in chunks."""
        return iterate(self, self._passes(X))

    def _passes(self, X: ArrayLike) -> Iterator[Pass]:
        resume = self.warm_start and hasattr(self, "components_")
        data, W, threshold = self._prepare(X, resume)
        given = sums = RowSums(data, self.n_jobs)
        in_memory = not is_dask_array(data)
        wide = in_memory and len(data) + len(W) < data.shape[1]
        n_samples, _, covariance = second_moments(sums, with_covariance=not wide)
        spectrum = (
            span_spectrum(sums.read(slice(None)), W, self._principal(W), self.n_jobs)
            if wide
            else covariance_spectrum(covariance)
        )
        descent, weights = self._descent(W, threshold, spectrum, n_samples, sums.dtype, resume)
        # Where the atoms are confined to a few axes, hold the samples' coordinates on those.
        basis, few = None, 2 * descent.axes.shape[1] <= len(descent.axes)
        if few and in_memory and n_samples * descent.axes[0].nbytes <= _PROJECTED_BYTES:
            basis = descent.leave_axes()
            projected = np.vstack(*sums(lambda block: ([block @ basis],), basis.size))
            sums = RowSums(projected, self.n_jobs)

        def record(W: np.ndarray) -> None:
            W = W if basis is None else unit_rows(matmul(W, basis.T, self.n_jobs))
            self._record(W, given, weights, stream=None)

        W = descent.atoms()
        cross, misfit = coding_statistics(sums, W, threshold)
        objective = misfit + descent.penalty_value()
        rounding = _ROUNDING * float(np.finfo(W.dtype).eps) * descent.unit * len(W)
        while True:
            descent.descend(cross)
            updated = descent.atoms()
            cross, misfit = coding_statistics(sums, updated, threshold)
            value = misfit + descent.penalty_value()
            if not 0 <= value - objective <= rounding:  # a larger rise is a fault, and shows
                W, objective = updated, value
            yield Pass(objective, partial(record, W), size=misfit)

    @fitting
    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Update the dictionary once, from this batch and a fading sum of earlier batches."""
        resume = hasattr(self, "components_")
        data, W, threshold = self._prepare(X, resume)
        sums = RowSums(data, self.n_jobs)
        past = self._stream if resume else None
        stream = dict(past or {"seen": 0, "count": 0.0, "covariance": 0.0, "cross": 0.0})
        earlier = stream.get("lengths", np.zeros(0))
        n_samples, lengths, covariance = second_moments(sums, earlier_lengths=earlier)
        stream["lengths"] = remembered(earlier, lengths)
        stream["seen"] += n_samples
        fade = (1 - n_samples / stream["seen"]) ** _FORGETTING
        stream["count"] = fade * stream["count"] + n_samples
        stream["covariance"] = fade * stream["covariance"] + covariance

        spectrum = covariance_spectrum(stream["covariance"])
        count = stream["count"]
        descent, weights = self._descent(W, threshold, spectrum, count, sums.dtype, resume)
        cross, misfit = coding_statistics(sums, descent.atoms(), threshold)
        value = misfit + descent.penalty_value() * n_samples / count
        stream["cross"] = fade * stream["cross"] + cross
        descent.descend(stream["cross"])
        self.objective_: np.ndarray = np.append(self.objective_ if past else [], value)
        self.n_iter_ = len(self.objective_)
        self._record(descent.atoms(), sums, weights, stream)
        return self

    @lazy_on_dask
    @single_threaded_blas()
    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """Return the shortest samples whose scores are closest to the codes X."""
        self._check_fitted()
        return decode(X, kept(self, "inverse", _transposed_inverse, self.components_), self.n_jobs)

    def _transform(self, X: np.ndarray) -> Any:
        threshold = check_threshold(self.n_nonzero_coefs, self.alpha, len(self.components_))
        return threshold_codes(
            X, self.components_, threshold, sparse=self.sparse_output, n_jobs=self.n_jobs
        )

    def _prepare(self, X: Any, resume: bool) -> tuple[Any, np.ndarray, Threshold]:
        """Check the data and the shape of the problem; return the start, unless it needs PCA."""
        if not is_dask_array(X):
            X = self._check_input(X, reset=not resume)
        else:
            self._check_input(np.zeros((1, *X.shape[1:]), X.dtype), reset=not resume)
        W, n_atoms = given_start(self, X.shape[1], resume)
        if W is None:
            check_option(self.init, "init", ("random", "pca", "dct"))
            W = named_start(self.init, n_atoms, X.shape[1], as_generator(self.random_state))
        return X, W, check_threshold(self.n_nonzero_coefs, self.alpha, len(W))

    def _principal(self, W: np.ndarray) -> bool:
        """Whether the atoms are held to the span of as many leading principal axes.

        Too few atoms to span the space would else settle where the data has no energy.
        """
        automatic = check_auto_or_number(self.logdet_weight, "logdet_weight") is None
        return len(W) < W.shape[1] and automatic and isinstance(self.init, str)

    def _descent(
        self,
        W: np.ndarray,
        threshold: Threshold,
        spectrum: Spectrum,
        n_samples: float,
        dtype: np.dtype,
        resume: bool,
    ) -> tuple[Descent, Weights]:
        logdet = check_auto_or_number(self.logdet_weight, "logdet_weight")
        coherence = check_auto_or_number(self.coherence_weight, "coherence_weight")
        n_atoms, n_axes = W.shape
        if self._principal(W):
            n_axes = n_atoms
            spectrum = Spectrum(spectrum.energies[:n_axes], spectrum.axes[:, :n_axes].copy())
        scale = misfit_per_atom(threshold, (n_atoms, n_axes), n_samples, spectrum.energies.sum())
        weights = Weights(
            3 * scale * max(n_atoms / n_axes, 1) if logdet is None else logdet,
            2 * scale if coherence is None else coherence,
            check_number(self.frobenius_weight, "frobenius_weight"),
        )
        init = self.init if isinstance(self.init, str) and not resume else None
        if init == "random":  # a tight frame: dense codes are slow to mend a poor condition
            if n_axes < W.shape[1]:
                within = orthonormalised(matmul(W, spectrum.axes, self.n_jobs))
                W = matmul(within, spectrum.axes.T, self.n_jobs)
            else:
                W = orthonormalised(W)
        if init == "pca":
            # Axes that the data leaves open, and signs, would otherwise be set by rounding.
            strong = spectrum.energies[:n_atoms] > 1e3 * np.finfo(dtype).eps * spectrum.energies[0]
            axes = spectrum.axes[:, : strong.sum()].T
            W[: len(axes)] = np.copysign(1, np.vecdot(axes, W[: len(axes)]))[:, None] * axes
        return Descent(W.astype(dtype), spectrum, weights, self.n_jobs), weights

    def _record(self, W: np.ndarray, sums: RowSums, weights: Weights, stream: dict | None) -> None:
        self.components_ = W.astype(working_dtype(sums.X), copy=False)
        self.max_length_ = sums.limit
        self.logdet_weight_, self.coherence_weight_ = weights.logdet, weights.coherence
        self._stream = stream


def _transposed_inverse(W: np.ndarray) -> np.ndarray:
    return interruptible(partial(np.linalg.pinv, rtol=None), W).T.copy()
