"""Dictionary pair learning: an analysis and a synthesis dictionary for each class."""

from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from sklearn.utils import Tags

from adl._core.threads.parallel import for_each, interruptible, map_tasks, row_chunks, stop_if_asked
from adl._estimator.base import Classifier, fitting
from adl._estimator.histories import sum_histories
from adl._estimator.progress import progress_bar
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
from adl.classify.synthesis.sphere import PREPROCESSINGS, Sphere, choose_preprocessing
from adl.classify.training_set import remaining_classes, row_keys

_USUAL_ATOMS = 30
_CHOOSING_ROWS, _PREPROCESSING_ROWS = 200, 3000


class DPLClassifier(Classifier):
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
        Stop once an iteration lowers a class's objective by less than this fraction.
    random_state : int, Generator or RandomState, optional
    n_jobs : int, optional
        Threads; by default all usable cores.
    verbose : bool
        Show a progress bar.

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

    _saved = "preprocess_ mean_ projection_ row_length_ height_"
    _saved += " components_ synthesis_components_ _readout"
    # What a model file that holds no preprocessing means.
    preprocess_ = "unit"
    mean_, projection_, row_length_, height_ = Sphere()

    def __init__(
        self,
        n_components: int | None = None,
        *,
        tau: float = 0.05,
        cross_weight: float = 0.003,
        ridge: float = 1e-4,
        balance: bool = True,
        preprocess: str = "auto",
        init: str = "pca",
        max_iter: int = 20,
        tol: float = 1e-3,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.tau = tau
        self.cross_weight = cross_weight
        self.ridge = ridge
        self.balance = balance
        self.preprocess = preprocess
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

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
        n_features = self._directions(X, order[:1], np.float64).shape[1]
        read = partial(self._directions, X, dtype=np.float64)
        principal = partial(_principal_rows, read, n_features, weights)
        spans = map_tasks(principal, members, self.n_jobs)
        whitened = self._whiten(spans)
        seeds = as_generator(self.random_state).integers(2**31 - 1, size=len(spans))

        shape = (2, len(spans), n_atoms, n_features)
        check_memory(shape, np.float64, "The dictionaries")
        analysis, synthesis = np.zeros(shape, working_dtype(X))
        with progress_bar(len(spans), "DPL", self.verbose, "class") as bar:

            def learn(k: int) -> list[float]:
                P, D, objective = self._learn_pair(spans[k], whitened[k], n_atoms, seeds[k])
                analysis[k, : len(P)], synthesis[k, : len(D)] = P, D
                bar.update()
                return objective

            objectives = map_tasks(learn, range(len(spans)), self.n_jobs)
        self.components_ = analysis.reshape(-1, n_features)
        self.synthesis_components_ = synthesis.reshape(-1, n_features)
        # |x - zD|^2 = |x|^2 - z . x(2D - DD'P)' with z = xP', so scoring never forms zD.
        self._readout = (2 * synthesis - synthesis @ synthesis.mT @ analysis).reshape(
            -1, n_features
        )
        self.objective_ = sum_histories(objectives)
        self.n_iter_ = len(self.objective_)
        return self

    def _check_parameters(self, n_features: int) -> int:
        check_number(self.tau, "tau", positive=True)
        check_number(self.cross_weight, "cross_weight")
        check_number(self.ridge, "ridge", positive=True)
        check_option(self.preprocess, "preprocess", ("auto", *PREPROCESSINGS))
        check_option(self.init, "init", ("pca", "random"))
        check_integer(self.max_iter, "max_iter")
        check_number(self.tol, "tol")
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
            rows, labels = sample(_CHOOSING_ROWS)
            self.preprocess_ = choose_preprocessing(rows, labels, class_slices(labels), ["scale"])
        if self.preprocess_ != "unit":
            sphere = Sphere.fitted(*sample(_PREPROCESSING_ROWS), self.preprocess_, self.n_jobs)
        self.mean_, self.projection_, self.row_length_, self.height_ = sphere

    def _directions(self, X: np.ndarray, rows: slice | np.ndarray, dtype: DTypeLike) -> np.ndarray:
        sphere = Sphere(self.mean_, self.projection_, self.row_length_, self.height_)
        return sphere.place(read_rows(X, rows, dtype))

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

    def _learn_pair(
        self, span: np.ndarray, whitened: np.ndarray, n_atoms: int, seed: int
    ) -> tuple[np.ndarray, np.ndarray, list[float]]:
        """Alternate between A, D and P on the class's principal axes, where X is diagonal.

        Here A has one row an atom. By Woodbury's identity the best P is ``A @ mix @ whitened``.
        """
        tau, lengths, rank = self.tau, row_norms(span), len(span)
        overlap = matmul(whitened, span.T, 1)
        mix = tau * interruptible(np.linalg.inv, np.eye(rank) + (tau - self.cross_weight) * overlap)
        D = np.eye(min(n_atoms, rank), rank)
        if self.init == "random":
            D = unit_rows(np.random.default_rng(seed).standard_normal(D.shape) * lengths)
        scores, objective = D * lengths, []
        for _ in range(self.max_iter):
            stop_if_asked()
            A = np.linalg.solve(D @ D.T + tau * np.eye(len(D)), tau * scores + D * lengths)
            scores = A @ mix @ overlap
            gram, pull = A @ A.T, A * lengths
            for j in np.flatnonzero(gram.diagonal()):
                atom = D[j] + (pull[j] - gram[j] @ D) / gram[j, j]
                D[j] = atom / max(1, np.sqrt(atom @ atom))
            misfit = lengths @ lengths + np.vdot(D, gram @ D - 2 * pull)
            objective.append(float(misfit + tau * np.vdot(A, A - scores)))
            if len(objective) > 1 and objective[-2] - objective[-1] <= self.tol * objective[-1]:
                break
        return A @ mix @ whitened, D / lengths @ span, objective

    def _class_scores(self, X: np.ndarray) -> np.ndarray:
        """One minus the squared residual."""
        dtype = working_dtype(X)
        atoms, readout = (M.astype(dtype, copy=False) for M in (self.components_, self._readout))
        scores = np.empty((len(X), len(self.classes_)), dtype)

        def score(rows: slice) -> None:
            block = self._directions(X, rows, dtype)
            shape = (len(block), len(self.classes_), -1)
            codes, weights = ((block @ M.T).reshape(shape) for M in (atoms, readout))
            scores[rows] = np.einsum("ikm,ikm->ik", codes, weights)

        row_bytes = (X.shape[1] + 2 * len(atoms)) * dtype.itemsize
        for_each(score, row_chunks(len(X), 2 * atoms.size, row_bytes), self.n_jobs)
        return scores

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
