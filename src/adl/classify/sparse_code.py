"""An SVM on the codes of any transformer."""

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import clone

from adl._estimator.base import Classifier, fitting, parameters
from adl._estimator.validation import (
    Seed,
    as_generator,
    as_matrix,
    as_sample_weights,
    check_memory,
    read_rows,
    working_dtype,
)
from adl.classify.preprocessing import MAX_AXES, Preparation, is_uneven, preparations, spread
from adl.classify.svm.search import Choice, Search
from adl.classify.training_set import TrainingSet, training_set

_BATCH_BYTES = 2**27


class CodeSVM(Classifier):
    """What the classifiers that put an SVM on codes share. Subclasses write ``_encode``."""

    _saved = "mean_ projection_ coder_ svm_ C_ gamma_"
    class_weight: dict | str | None
    n_jobs: int | None

    def encode(self, X: ArrayLike) -> np.ndarray:
        """Return the dense codes that the SVM sees, after any centring and whitening."""
        return self._apply(self._encode_rows, X)

    def _encode_rows(self, X: np.ndarray) -> np.ndarray:
        return self._encode(read_rows(X, slice(None), working_dtype(X)))

    def _encode(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _training_set(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> TrainingSet:
        X = as_matrix(self._check_input(X, reset=True))
        labels = self._encode_labels(y, len(X))
        weights, class_weight = as_sample_weights(sample_weight, len(X)), self.class_weight
        if isinstance(class_weight, str) and class_weight == "balanced":
            sizes = np.bincount(labels)  # SVC balances the numbers of rows, not their weights
            weights, class_weight = weights * sizes.mean() / sizes[labels], None
        data = training_set(X, labels, self.classes_, weights, class_weight)
        self.classes_ = data.classes
        return data

    def _fit_head(
        self, codes: np.ndarray, data: TrainingSet, search: Search, choice: Choice | None
    ) -> None:
        """Without a ``choice``, the open settings are validated on the codes."""
        extent = spread(codes, data.weights)
        if search.gamma_is_scale:  # as in SVC, every row counts once
            whole = spread(codes, data.counts, robust=False)
            search.gamma = whole.scale_gamma / whole.variance
        if choice is None:
            choice = search.choose(lambda rows, _: [codes[rows]], 1, data, extent.scale_gamma)
        head = search.head(choice, extent.variance)
        self.svm_ = head.fit(codes, data.labels, data.weights, extent, self.n_jobs)
        self.C_, self.gamma_ = head.C, head.gamma

    def _class_scores(self, X: np.ndarray) -> np.ndarray:
        size = max(1, _BATCH_BYTES // (8 * max(X.shape[1], len(self.svm_.centre_))))
        batches = (self._encode_rows(X[start : start + size]) for start in range(0, len(X), size))
        return np.concatenate([self.svm_.class_scores(codes, self.n_jobs) for codes in batches])


def _dense(codes: Any) -> np.ndarray:
    if scipy.sparse.issparse(codes):
        check_memory(codes.shape, codes.dtype, "The dense codes")
        codes = codes.toarray()
    return as_matrix(codes, "The coder's output")


@parameters
class SparseCodeClassifier(CodeSVM):
    """A support vector machine on the codes of a transformer: KSVD-SVM, FDDL-SVM and the like.

    With the same ``C`` and ``gamma`` it solves the problem that ``sklearn.svm.SVC`` does.

    Parameters
    ----------
    coder : transformer or "passthrough"
        Cloned and fitted on the distinct training rows and their labels. Wrap one that is already
        fitted in ``sklearn.frozen.FrozenEstimator``. If its ``random_state`` or ``n_jobs`` is None,
        it takes this classifier's. With "passthrough", and C and gamma both "auto", features in
        mixed units are given one variance if that validates better.
    kernel : {"rbf", "linear"}
    C : "auto" or float
    gamma : "auto", "scale" or float
        "auto" settings are chosen by cross-validation on the training codes.
    class_weight : dict or "balanced", optional
        Multiplies C for each class. As in ``SVC``, "balanced" goes by each class's number of
        rows, whatever their ``sample_weight``.
    random_state : int, Generator or RandomState, optional
    n_jobs : int, optional
        Threads; by default all usable cores.

    Attributes
    ----------
    coder_ : the fitted transformer
    C_, gamma_ : float
        The settings that were used.
    mean_, projection_ : ndarray or None
        If not None, the SVM sees ``(X - mean_) @ projection_``.
    classes_ : ndarray
    """

    coder: Any
    _: KW_ONLY
    kernel: str = "rbf"
    C: float | str = "auto"
    gamma: float | str = "auto"
    class_weight: dict | str | None = None
    random_state: Seed = None
    n_jobs: int | None = None

    mean_: np.ndarray | None = None  # a model file may lack these
    projection_: np.ndarray | None = None

    @fitting
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the coder, then the SVM on its codes."""
        rng = as_generator(self.random_state)
        search = Search(self.kernel, self.C, self.gamma, rng, self.n_jobs)
        data = self._training_set(X, y, sample_weight)
        self.mean_ = self.projection_ = choice = None
        if isinstance(self.coder, str) and self.coder == "passthrough":
            self.coder_ = None
            if self.C == self.gamma == "auto" and is_uneven(data.X):
                choice = self._choose_scaling(data, search)
        elif hasattr(self.coder, "fit") and hasattr(self.coder, "transform"):
            self.coder_ = clone(self.coder)
            inherited = {"random_state": int(rng.integers(2**31)), "n_jobs": self.n_jobs}
            for name, value in inherited.items():
                if self.coder_.get_params().get(name, 0) is None:
                    self.coder_.set_params(**{name: value})
            self.coder_.fit(data.X, data.classes[data.labels])
        else:
            raise ValueError(f'coder must be a transformer or "passthrough", not {self.coder!r}.')

        self._fit_head(self._encode(data.X), data, search, choice)
        return self

    def _choose_scaling(self, data: TrainingSet, search: Search) -> Choice:
        (scaling,) = preparations(data.X, data.labels, ["scale"], MAX_AXES, self.n_jobs)

        def views(rows: np.ndarray, _: int) -> list[np.ndarray]:
            return [data.X[rows], scaling.apply(data.X[rows], 1)]

        choice = search.choose(views, 2, data, spread(data.X, data.weights).scale_gamma)
        if choice.view:
            self.mean_, self.projection_, _ = scaling
        return choice

    def _encode(self, X: np.ndarray) -> np.ndarray:
        if self.mean_ is not None:
            return Preparation(self.mean_, self.projection_, None).apply(X, self.n_jobs)
        if self.coder_ is None:
            return X
        with config_context(transform_output="default"):
            return _dense(self.coder_.transform(X))
