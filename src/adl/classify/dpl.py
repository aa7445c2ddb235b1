"""Dictionary pair learning: an analysis and a synthesis dictionary for each class."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from sklearn.utils import Tags

from adl._base import Classifier, fitting
from adl._core.threads import for_each, interruptible, map_tasks, row_chunks, stop_if_asked
from adl._histories import sum_histories
from adl._linalg import matmul, row_norms, unit_rows
from adl._normal_equations import lower_gram, ridge_factor, solve
from adl._progress import progress_bar
from adl._validation import (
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
from adl.classify.labels import class_slices
from adl.classify.training_set import remaining_classes

_USUAL_ATOMS = 30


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
    components_ : ndarray of shape (n_classes * n_atoms, n_features)
        Analysis atoms, class by class. A class of lower rank than n_atoms has rows of zeros.
    synthesis_components_ : ndarray of the same shape
    objective_ : ndarray of shape (n_iter_,)
    n_iter_ : int
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        tau: float = 0.05,
        cross_weight: float = 0.003,
        ridge: float = 1e-4,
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
        order = used[np.argsort(labels, kind="stable")]
        members = [order[rows] for rows in class_slices(labels)]
        spans = map_tasks(lambda rows: _principal_rows(X, rows, weights), members, self.n_jobs)
        whitened = self._whiten(spans)
        seeds = as_generator(self.random_state).integers(2**31 - 1, size=len(spans))

        shape = (2, len(spans), n_atoms, X.shape[1])
        check_memory(shape, np.float64, "The dictionaries")
        analysis, synthesis = np.zeros(shape, working_dtype(X))
        with progress_bar(len(spans), "DPL", self.verbose, "class") as bar:

            def learn(k: int) -> list[float]:
                P, D, objective = self._learn_pair(spans[k], whitened[k], n_atoms, seeds[k])
                analysis[k, : len(P)], synthesis[k, : len(D)] = P, D
                bar.update()
                return objective

            objectives = map_tasks(learn, range(len(spans)), self.n_jobs)
        self.components_ = analysis.reshape(-1, X.shape[1])
        self.synthesis_components_ = synthesis.reshape(-1, X.shape[1])
        # |x - zD|^2 = |x|^2 - z . x(2D - DD'P)' with z = xP', so scoring never forms zD.
        self._readout = (2 * synthesis - synthesis @ synthesis.mT @ analysis).reshape(
            -1, X.shape[1]
        )
        self.objective_ = sum_histories(objectives)
        self.n_iter_ = len(self.objective_)
        return self

    def _check_parameters(self, n_features: int) -> int:
        check_number(self.tau, "tau", positive=True)
        check_number(self.cross_weight, "cross_weight")
        check_number(self.ridge, "ridge", positive=True)
        check_option(self.init, "init", ("pca", "random"))
        check_integer(self.max_iter, "max_iter")
        check_number(self.tol, "tol")
        if self.n_components is None:
            return min(_USUAL_ATOMS, max(1, n_features // 2))
        return check_integer(self.n_components, "n_components")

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
            block = _directions(X, rows, dtype)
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


def _directions(X: np.ndarray, rows: slice | np.ndarray, dtype: DTypeLike) -> np.ndarray:
    return unit_rows(read_rows(X, rows, dtype))


def _principal_rows(X: np.ndarray, members: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Orthogonal rows, longest first, with the weighted scatter of the class's unit samples."""

    def weighted(rows: np.ndarray) -> np.ndarray:
        samples = _directions(X, rows, np.float64)
        samples *= np.sqrt(weights[rows, None])
        return samples

    n_features = X.shape[1]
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
