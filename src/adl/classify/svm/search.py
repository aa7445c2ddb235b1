"""Choosing features, C and gamma by cross-validation on a sample of the training set."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from adl._core import kernels
from adl._core.threads.parallel import map_tasks
from adl._estimator.validation import check_auto_or_number, check_option
from adl._numeric.kernel_matrix import Points, Rows
from adl.classify.labels import class_starts
from adl.classify.preprocessing import spread
from adl.classify.svm.head import SVMHead
from adl.classify.svm.solver import PairSolver
from adl.classify.training_set import TrainingSet

# views(rows, n_train) yields each candidate's features of the rows, fitted on the first n_train.
Views = Callable[[np.ndarray, int], Iterable[np.ndarray]]
Split = tuple[np.ndarray, np.ndarray]  # training and test rows, each sorted by class

_MAX_ROWS = 2400
_MAX_CLASSES = 100
_FOLDS = 4
_REPEATS, _REPEATED_ROWS = 3, 800  # a close result on so few rows is averaged over more foldings
_LIKELY, _SURE = 1.5, 2.5  # in standard errors
_HARMLESS = 0.003  # a loss of accuracy
_GAMMAS = (0.25, 1.0, 4.0)  # over the features' total variance
_RBF_CS = (1.0, 8.0, 64.0)
_LINEAR_CS = (4.0, 0.25, 1.0, 16.0, 64.0)  # over the features' total variance
_TOLERANCE, _ROUNDS = 2e-2, 5  # validation needs only a rough solution


class Choice(NamedTuple):
    view: int
    gamma: float  # times the variance
    C: float  # for the linear kernel, times the variance


class Search:
    """The user's SVM settings, of which "auto" ones are open."""

    def __init__(
        self,
        kernel: str,
        C: float | str,
        gamma: float | str,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> None:
        self.rng, self.n_jobs = rng, n_jobs
        check_option(kernel, "kernel", ("rbf", "linear"))
        self.kernel, self.rbf = kernel, kernel == "rbf"
        self.C = check_auto_or_number(C, "C", positive=True)
        self.gamma_is_scale = isinstance(gamma, str) and gamma == "scale"
        self.gamma = check_auto_or_number(
            "auto" if self.gamma_is_scale else gamma, "gamma", positive=True
        )

    def choose(self, views: Views, n_views: int, data: TrainingSet, scale_gamma: float) -> Choice:
        """The first candidate is SVC's default. It stands unless another is likely to be better
        and sure to be no more than harmlessly worse."""
        labels, weights, gammas = data.labels, data.weights, [scale_gamma]
        if self.rbf and self.gamma is None and not self.gamma_is_scale:
            gammas += [gamma for gamma in _GAMMAS if not 0.6 < gamma / scale_gamma < 1.6]
        Cs = (self.C,) if self.C else _RBF_CS if self.rbf else _LINEAR_CS
        choices = [Choice(*values) for values in product(range(n_views), gammas, Cs)]
        splits = _splits(labels, self.rng) if len(choices) > 1 else []
        if not splits:
            return choices[0]

        def hits(split: Split) -> np.ndarray:
            train, test = split
            classes, sorted_labels = np.unique(labels[train], return_inverse=True)
            predictions = [
                prediction
                for features in views(np.concatenate(split), len(train))
                for prediction in self._predict(features, sorted_labels, weights[train], gammas, Cs)
            ]
            return classes[np.array(predictions)] == labels[test]

        def validate(splits: list[Split]) -> tuple[np.ndarray, np.ndarray]:
            """The rows that were held out, in order, and each candidate's hits on them."""
            rows = np.concatenate([test for _, test in splits])
            scores = np.hstack(map_tasks(hits, splits, self.n_jobs))
            return np.sort(rows), scores[:, np.argsort(rows)]

        held, scores = validate(splits)
        shares = weights[held] / weights[held].mean()
        gains, errors = _gains(scores * shares)
        if len(held) <= _REPEATED_ROWS and _LIKELY < (gains / errors).max() < 2 * _SURE:
            sample = np.concatenate(splits[0])
            again = [validate(_folded(sample, labels, self.rng))[1] for _ in range(_REPEATS - 1)]
            gains, errors = _gains(np.mean([scores, *again], axis=0) * shares)
        safe = (gains > _LIKELY * errors) & (gains > _SURE * errors - _HARMLESS * len(held))
        return choices[int((gains - errors).round(9).argmax())] if safe.any() else choices[0]

    def head(self, choice: Choice, variance: float) -> SVMHead:
        """The unfitted SVM for features of this total variance."""
        return SVMHead(self.kernel, *self._absolute(choice.C, choice.gamma, variance))

    def _absolute(self, C: float, gamma: float, variance: float) -> tuple[float, float]:
        return self.C or (C if self.rbf else C / variance), self.gamma or gamma / variance

    def _predict(
        self,
        features: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        gammas: list[float],
        Cs: tuple[float, ...],
    ) -> Iterator[np.ndarray]:
        """For each setting, train on the labelled rows and predict the rest."""
        n, starts = len(labels), class_starts(labels)
        centre, variance, *_ = spread(features[:n], weights)
        points = Points.standardised(features, centre, variance**-0.5, np.float32, self.rbf)
        products = points.rows @ points.rows[:n].T
        scores = np.empty((len(features) - n, len(starts) - 1))
        for gamma in gammas:
            sharpness = 2 * variance * self._absolute(1, gamma, variance)[1]
            K = products.copy()
            if self.rbf:
                kernels.rbf.from_products(K, points.halves, points.halves[:n], sharpness)
            solver = PairSolver(partial(_block, K), 0, starts, 1)
            for C in Cs:
                bound = self._absolute(C, gamma, variance)[0] * (1 if self.rbf else variance)
                alphas, biases, *_ = solver.solve(bound * weights, _TOLERANCE, _ROUNDS)
                model = starts, alphas.astype(np.float32), biases.astype(np.float32)
                kernels.svm_votes.class_scores(K[n:], *model, scores)
                yield scores.argmax(axis=1)


def _block(K: np.ndarray, rows: Rows, columns: Rows) -> np.ndarray:
    return np.ascontiguousarray(K[rows][:, columns])


def _gains(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate's hits less the first's, and the standard error of that.

    One imagined disagreement keeps a few lucky rows from looking certain.
    """
    leads = scores - scores[0]
    return leads.sum(axis=1), np.sqrt(leads.shape[1] * leads.var(axis=1) + 1)


def _splits(labels: np.ndarray, rng: np.random.Generator) -> list[Split]:
    """Folds of a stratified sample."""
    sizes, starts = np.bincount(labels), class_starts(labels)
    order = np.lexsort((rng.random(len(labels)), labels))
    rank = np.arange(len(labels)) - starts[labels[order]]
    sizes[rng.permutation(len(sizes))[_MAX_CLASSES:]] = 0
    quota = np.minimum(sizes, np.maximum(sizes * _MAX_ROWS // sizes.sum(), _FOLDS))
    return _folded(order[rank < quota[labels[order]]], labels, rng)


def _folded(rows: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> list[Split]:
    """Stratified folds of these rows. A class of one row is never held out."""
    rows = rows[np.lexsort((rng.random(len(rows)), labels[rows]))]
    folds = np.where(np.bincount(labels)[labels[rows]] > 1, np.arange(len(rows)) % _FOLDS, -1)
    return [(rows[folds != fold], rows[folds == fold]) for fold in range(_FOLDS) if fold in folds]
