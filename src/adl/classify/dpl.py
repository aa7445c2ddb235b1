"""Dictionary pair learning: an analysis and a synthesis dictionary for each class."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from adl._core.threads.parallel import for_each, interruptible, map_tasks, row_chunks
from adl._estimator.base import fitting, parameters
from adl._estimator.iteration import Callback, Pass, iterate, side_by_side
from adl._estimator.validation import (
    Seed,
    as_generator,
    as_sample_weights,
    check_integer,
    check_memory,
    check_number,
    check_option,
    read_rows,
    working_dtype,
)
from adl._numeric.linalg import matmul, row_norms, unit_rows
from adl._numeric.normal_equations import lower_gram, ridge_factor, solve
from adl.classify.labels import balancing_weights, class_slices
from adl.classify.preprocessing import PREPROCESSINGS, Sphere, choose_preprocessing, fit_sphere
from adl.classify.synthesis.base import SynthesisClassifier
from adl.classify.synthesis.class_learning import Misfit
from adl.classify.training_set import remaining_classes, row_keys

_USUAL_ATOMS = 30
_CHOOSING_ROWS, _PREPROCESSING_ROWS = 200, 3000


@parameters
class DPLClassifier(SynthesisClassifier):
    """Projective dictionary pair learning (Gu, Zhang, Zuo and Feng, NIPS 2014).

    With samples as rows of length one, class k's samples X and all others' Z, it minimises

        |X - AD|^2 + tau |XP' - A|^2 + cross_weight |ZP'|^2 + ridge |P|^2

    over the analysis atoms P, the codes A and the synthesis atoms D, which are at most one long.
    A sample goes to the class with the least residual ``|x - xP'D|``; no sparse code is sought.

    Parameters
    ----------
    n_components : int, optional
        Atoms for each class. By default 30, or half the features if that is fewer.
    tau : float
        How closely the analysis atoms must give the codes.
    cross_weight : float
        The paper's lambda: how strongly they must ignore other classes.
    ridge : float
        The paper's gamma.
    balance : bool
        If the largest class has over three times the smallest's total weight, scale the weights so
        that all classes have one total. The paper does not.
    preprocess : {"auto", "unit", "direction", "affine", "scale", "whiten", "within"}
        As for `SRCClassifier`. "auto" keeps the paper's "unit" unless an offset calls for
        "direction" or "affine", or mixed units for "scale".
    init : {"pca", "random"}
        Start from each class's principal axes or, like the paper, from random atoms.
    max_iter : int
    tol : float
        Stop when a pass changes the objective by at most this share.
    random_state : int, Generator or RandomState, optional
    n_jobs : int, optional
        Threads; by default all usable cores.
    verbose : bool
        Show a progress bar.
    callback : callable, optional
        Called with the usable model after each pass of ``fit``. A true result stops the fit.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    components_ : ndarray of shape (n_classes * n_atoms, n_preprocessed_features)
        Analysis atoms, class by class. A class of lower rank than n_atoms has rows of zeros.
    synthesis_components_ : ndarray of the same shape
    objective_ : ndarray of shape (n_iter_,)
    n_iter_ : int
    preprocess_ : str
    """

    _saved = "synthesis_components_ _readout"
    # What a model file that holds no preprocessing means.
    preprocess_ = "unit"
    mean_, projection_, row_length_, height_ = Sphere()

    n_components: int | None = None
    _: KW_ONLY
    tau: float = 0.05
    cross_weight: float = 0.003
    ridge: float = 1e-4
    balance: bool = True
    preprocess: str = "auto"
    init: str = "pca"
    max_iter: int = 20
    tol: float = 1e-3
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False
    callback: Callback = None

    @fitting
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn a pair of dictionaries for each class. A weight of two is the same as a repeat."""
        X = self._check_input(X, reset=True)
        labels = self._encode_labels(y, len(X))
        n_atoms = self._check_parameters(X.shape[1])
        weights = as_sample_weights(sample_weight, len(X))
        used = np.flatnonzero(weights)
        labels, self.classes_ = remaining_classes(labels[used], self.classes_)
        weights[used] *= balancing_weights(np.bincount(labels, weights[used]), self.balance)[labels]
        order = used[np.argsort(labels, kind="stable")]
        members = [order[rows] for rows in class_slices(labels)]
        self._fit_sphere(X, members)
        n_features = self._placed(X, order[:1], np.float64).shape[1]
        read = partial(self._placed, X, dtype=np.float64)
        principal = partial(_principal_rows, read, n_features, weights)
        spans = map_tasks(principal, members, self.n_jobs)
        whitened = self._whiten(spans)
        seeds = as_generator(self.random_state).integers(2**31 - 1, size=len(spans))

        shape = (2, len(spans), n_atoms, n_features)
        check_memory(shape, np.float64, "The dictionaries")
        pairs: dict[int, tuple[np.ndarray, np.ndarray]] = {}

        def record() -> None:
            analysis, synthesis = np.zeros(shape, working_dtype(X))
            for k, (P, D) in pairs.items():
                analysis[k, : len(P)], synthesis[k, : len(D)] = P, D
            # |x - zD|^2 = |x|^2 - z . x(2D - DD'P)' with z = xP', so scoring never forms zD.
            readout = 2 * synthesis - synthesis @ synthesis.mT @ analysis
            self.components_, self.synthesis_components_, self._readout = (
                M.reshape(-1, n_features) for M in (analysis, synthesis, readout)
            )

        learners = [
            self._pair_passes(*own, n_atoms, partial(pairs.__setitem__, k))
            for k, own in enumerate(zip(spans, whitened, seeds, strict=True))
        ]
        return iterate(self, side_by_side(learners, record, self.n_jobs))

    def _check_parameters(self, n_features: int) -> int:
        check_number(self.tau, "tau", positive=True)
        check_number(self.cross_weight, "cross_weight")
        check_number(self.ridge, "ridge", positive=True)
        check_option(self.preprocess, "preprocess", ("auto", *PREPROCESSINGS))
        check_option(self.init, "init", ("pca", "random"))
        if self.n_components is None:
            return min(_USUAL_ATOMS, max(1, n_features // 2))
        return check_integer(self.n_components, "n_components")

    def _fit_sphere(self, X: np.ndarray, members: list[np.ndarray]) -> None:
        """On samples of the distinct rows, so that X need not fit in memory."""
        keys = row_keys(X, np.float64)
        members = [rows[np.unique(keys[rows], return_index=True)[1]] for rows in members]

        def sample(size: int) -> tuple[np.ndarray, np.ndarray]:
            quota = max(2, size // len(members))
            picks = [rows[:: -(-len(rows) // quota)] for rows in members]
            labels = np.arange(len(picks)).repeat(list(map(len, picks)))
            return read_rows(X, np.concatenate(picks), working_dtype(X)), labels

        self.preprocess_, sphere = self.preprocess, Sphere()
        if self.preprocess == "auto":
            self.preprocess_ = choose_preprocessing(*sample(_CHOOSING_ROWS), ["scale"])
        if self.preprocess_ != "unit":
            sphere = fit_sphere(*sample(_PREPROCESSING_ROWS), self.preprocess_, self.n_jobs)
        self.mean_, self.projection_, self.row_length_, self.height_ = sphere

    def _whiten(self, spans: list[np.ndarray]) -> list[np.ndarray]:
        """Each class's rows times the inverse of B = cross_weight * (all scatter) + ridge * I."""
        rows = np.vstack(spans)
        if not len(rows):
            return spans
        wide = len(rows) < rows.shape[1]
        gram = self.cross_weight * lower_gram(rows.T if wide else rows, self.n_jobs)
        factor = ridge_factor(gram, self.ridge, self.n_jobs)
        vectors = rows.T if wide else rows

        def replace(chunk: slice) -> None:
            vectors[chunk] = solve(factor, vectors[chunk].T).T

        for_each(replace, row_chunks(len(vectors), factor.size), self.n_jobs)
        return np.split(rows, np.cumsum([len(span) for span in spans])[:-1])

    def _pair_passes(
        self, span: np.ndarray, whitened: np.ndarray, seed: int, n_atoms: int, keep: Callable
    ) -> Iterator[Pass]:
        """Alternate between A, D and P on the class's principal axes, where X is diagonal.

        Here A has one row an atom. By Woodbury's identity the best P is ``A @ mix @ whitened``.
        """
        tau, lengths, rank = self.tau, row_norms(span), len(span)
        overlap = matmul(whitened, span.T, 1)
        mix = tau * interruptible(np.linalg.inv, np.eye(rank) + (tau - self.cross_weight) * overlap)
        D = np.eye(min(n_atoms, rank), rank)
        if self.init == "random":
            D = unit_rows(np.random.default_rng(seed).standard_normal(D.shape) * lengths)

        def record(A: np.ndarray, D: np.ndarray) -> None:
            keep((A @ mix @ whitened, D / lengths @ span))

        scores = D * lengths
        while True:
            A = np.linalg.solve(D @ D.T + tau * np.eye(len(D)), tau * scores + D * lengths)
            scores = A @ mix @ overlap
            misfit = Misfit(A @ A.T, A * lengths, lengths @ lengths)
            D = misfit.lowered(D, unit=False)
            yield Pass(2 * misfit.value(D) + tau * np.vdot(A, A - scores), partial(record, A, D))

    def _class_scores(self, X: np.ndarray) -> np.ndarray:
        """One minus the squared residual."""
        dtype = working_dtype(X)
        atoms, readout = (M.astype(dtype, copy=False) for M in (self.components_, self._readout))

        def score(block: np.ndarray) -> np.ndarray:
            shape = (len(block), len(self.classes_), -1)
            return np.einsum(
                "ikm,ikm->ik", *((block @ M.T).reshape(shape) for M in (atoms, readout))
            )

        return self._fill(np.empty((len(X), len(self.classes_)), dtype), X, score)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # two features leave no room for subspaces
        return tags


def _principal_rows(
    read: Callable[[np.ndarray], np.ndarray],
    n_features: int,
    weights: np.ndarray,
    members: np.ndarray,
) -> np.ndarray:
    """Orthogonal rows, longest first, with the weighted scatter of the class's unit samples."""

    def weighted(rows: np.ndarray) -> np.ndarray:
        samples = read(rows)
        samples *= np.sqrt(weights[rows, None])
        return samples

    if len(members) <= n_features:
        samples = weighted(members)
        energies, axes = interruptible(np.linalg.eigh, lower_gram(samples.T, 1))
        rows = matmul(axes.T, samples, 1)
    else:
        scatter = np.zeros((n_features, n_features))
        for chunk in row_chunks(len(members), n_features**2, 8 * n_features, least_rows=2048):
            scatter += lower_gram(weighted(members[chunk]), 1)
        energies, axes = interruptible(np.linalg.eigh, scatter)
        rows = (axes * np.sqrt(np.abs(energies))).T
    rows = rows[energies > 1e-12 * energies[-1]][::-1]
    return np.copysign(1, rows.sum(axis=1, keepdims=True)) * rows
