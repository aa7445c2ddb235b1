"""Classification by an SVM on analysis codes (Algorithm 2 of Shekhar, Patel and Chellappa)."""

import copy
from collections.abc import Iterator
from dataclasses import KW_ONLY
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from adl._estimator.base import fitting, parameters
from adl._estimator.iteration import Callback, Pass, iterate
from adl._estimator.validation import Seed, as_generator, check_integer, check_memory, check_option
from adl._numeric.linalg import orthonormalised, row_norms
from adl.analysis.learner import ADL
from adl.classify.preprocessing import (
    MAX_AXES,
    WHITENINGS,
    Preparation,
    is_uneven,
    preparations,
    spread,
)
from adl.classify.sparse_code import CodeSVM
from adl.classify.svm.search import Choice, Search
from adl.classify.training_set import TrainingSet
from adl.coding.analysis import check_threshold, threshold_codes

_MIN_ATOMS = 256
_MAX_LEARNING_ROWS = 10_000


@parameters
class ADLClassifier(CodeSVM):
    """Learn an analysis dictionary, then a support vector machine on its codes.

    Algorithm 2 of Shekhar, Patel and Chellappa (2014). The data is first centred. With more
    features than atoms (or than 1024, by default), it is cut to that many principal components.

    Parameters
    ----------
    n_components : int, optional
        Number of atoms. By default twice the features, and at least 256.
    n_nonzero_coefs : int, optional
        Non-zeros in each code. By default seven eighths of the atoms, which keeps the
        accuracy of the features themselves; fewer give cheaper codes.
    alpha : float, optional
        Instead, soft-threshold at this level.
    logdet_weight : "auto" or float
        The paper's lambda. "auto" keeps distances between codes close to those between samples.
    whiten : "auto", bool, "scale", "unit" or "within"
        Even out the principal components' variances, or with "scale" the features' own. "unit"
        also gives all rows one length, before and after, which suits pictures under varying light.
        "within" is like "unit", but evens out the variation within classes.
    kernel : {"rbf", "linear"}
    C : "auto" or float
    gamma : "auto", "scale" or float
        "auto" settings are chosen together, by cross-validation on the training data.
    class_weight : dict or "balanced", optional
        As for `SparseCodeClassifier`.
    max_iter : int
        Most passes of dictionary learning, which uses up to 10,000 of the samples.
    tol : float
        As for `ADL`.
    random_state : int, Generator or RandomState, optional
    n_jobs : int, optional
        Threads; by default all usable cores.
    verbose : bool
        Show a progress bar for dictionary learning.
    callback : callable, optional
        Called with the usable model after each pass, which costs one SVM each time. A true result
        stops the fit.

    Attributes
    ----------
    coder_ : ADL
        The dictionary, which codes ``(X - mean_) @ projection_``.
    mean_, projection_ : ndarray
        ``projection_`` is None if the features are neither reduced nor whitened.
    whiten_, C_, gamma_
        The settings that were used.
    classes_ : ndarray
    objective_ : ndarray of shape (n_iter_,)
    n_iter_ : int
    """

    _saved = "whiten_ row_length_"

    n_components: int | None = None
    _: KW_ONLY
    n_nonzero_coefs: int | None = None
    alpha: float | None = None
    logdet_weight: float | str = "auto"
    whiten: bool | str = "auto"
    kernel: str = "rbf"
    C: float | str = "auto"
    gamma: float | str = "auto"
    class_weight: dict | str | None = None
    max_iter: int = 15
    tol: float = 1e-4
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False
    callback: Callback = None

    @fitting
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Choose the open settings, learn the dictionary, then fit the SVM on the codes."""
        rng = as_generator(self.random_state)
        search = Search(self.kernel, self.C, self.gamma, rng, self.n_jobs)
        check_option(self.whiten, "whiten", ("auto", *WHITENINGS))
        data = self._training_set(X, y, sample_weight)
        n_atoms, limit = self._sizes(*data.X.shape)
        coder = self._coder(n_atoms, rng)
        options = [self.whiten]
        if self.whiten == "auto":
            options = [option for option in WHITENINGS if option != "scale" or is_uneven(data.X)]
        # A random frame predicts the best C and gamma only for codes that keep most of the energy.
        sparse = 2 * check_threshold(coder.n_nonzero_coefs, coder.alpha, n_atoms).k < n_atoms
        choice = None
        if len(options) > 1 or not sparse:
            choice = self._choose(data, search, options, coder)

        self.whiten_ = options[choice.view if choice else 0]
        (preparation,) = preparations(data.X, data.labels, [self.whiten_], limit, self.n_jobs)
        self.mean_, self.projection_, self.row_length_ = preparation
        features = preparation.apply(data.X, self.n_jobs)
        sample = features[np.sort(rng.permutation(len(features))[:_MAX_LEARNING_ROWS])]
        sample = sample[spread(sample).rows]
        if self.logdet_weight == "auto":  # this heavy, W stays a nearly tight frame
            energy = np.square(row_norms(sample)).sum() or 1.0
            coder.logdet_weight = float(4 * energy * n_atoms / sample.shape[1] ** 2)
        in_time = True  # whether Ctrl-C can wait for an SVM

        def record(done: Pass, objectives: list[float]) -> None:
            nonlocal in_time
            if not in_time:
                raise KeyboardInterrupt
            in_time = False
            done.record()
            self.coder_ = copy.copy(coder)
            self.coder_.objective_, self.coder_.n_iter_ = np.array(objectives), len(objectives)
            codes = self.coder_.transform(features)
            self._fit_head(codes, data, copy.deepcopy(search), None if sparse else choice)
            in_time = True

        def passes() -> Iterator[Pass]:
            nonlocal in_time
            objectives: list[float] = []
            try:
                for done in coder._passes(sample):
                    objectives = [*objectives, done.objective]
                    yield done._replace(record=partial(record, done, objectives))
            except KeyboardInterrupt:
                in_time = len(features) <= _MAX_LEARNING_ROWS
                raise

        return iterate(self, passes())

    def _encode(self, X: np.ndarray) -> np.ndarray:
        features = Preparation(self.mean_, self.projection_, self.row_length_).apply(X, self.n_jobs)
        W = self.coder_.components_
        threshold = check_threshold(self.coder_.n_nonzero_coefs, self.coder_.alpha, len(W))
        return threshold_codes(features, W, threshold, sparse=False, n_jobs=self.n_jobs)

    def _sizes(self, n_samples: int, n_features: int) -> tuple[int, int]:
        """The number of atoms, and the most features that they are given."""
        if self.n_components is None:
            limit = min(n_features, max(n_samples, _MIN_ATOMS), MAX_AXES)
            n_atoms = max(2 * limit, _MIN_ATOMS)
        else:
            n_atoms = check_integer(self.n_components, "n_components")
            limit = min(n_features, n_atoms)
        check_memory((n_samples, n_atoms), np.float64, "The codes of the training set")
        return n_atoms, limit

    def _coder(self, n_atoms: int, rng: np.random.Generator) -> ADL:
        k = self.n_nonzero_coefs
        return ADL(
            n_atoms,
            n_nonzero_coefs=-(-7 * n_atoms // 8) if k is None and self.alpha is None else k,
            alpha=self.alpha,
            logdet_weight=self.logdet_weight,
            max_iter=self.max_iter,
            random_state=int(rng.integers(2**31)),
            n_jobs=self.n_jobs,
            tol=self.tol,
        )

    def _choose(self, data: TrainingSet, search: Search, options: list, coder: ADL) -> Choice:
        """Validate with a random tight frame, which ranks settings as a learned one would."""
        n_atoms, limit = self._sizes(*data.X.shape)
        threshold = check_threshold(coder.n_nonzero_coefs, coder.alpha, n_atoms)
        frame = orthonormalised(search.rng.standard_normal((n_atoms, limit)))

        def views(rows: np.ndarray, n_train: int) -> Iterator[np.ndarray]:
            X, labels = data.X[rows], data.labels[rows]
            for preparation in preparations(X[:n_train], labels[:n_train], options, limit, 1):
                features = preparation.apply(X, 1)
                W = frame[:, : features.shape[1]] * (n_atoms / features.shape[1]) ** 0.5
                yield threshold_codes(features, W, threshold, sparse=False, n_jobs=1)

        return search.choose(views, len(options), data, spread(data.X, data.weights).scale_gamma)
