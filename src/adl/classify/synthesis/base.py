"""The base of the classifiers that code samples of length one over a synthesis dictionary."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from adl._core.threads.budget import check_n_jobs
from adl._core.threads.parallel import for_each, row_chunks
from adl._estimator.base import Classifier, fitting
from adl._estimator.validation import check_memory, check_option, read_rows, working_dtype
from adl.classify.labels import class_slices
from adl.classify.preprocessing import PREPROCESSINGS, Sphere, choose_preprocessing, fit_sphere
from adl.coding.coder import BlockEncoder, Coder
from adl.coding.dictionary import Dictionary, kept_dictionary

BlockMethod = Callable[[np.ndarray], np.ndarray]  # of a block of unit rows
_CODING_COST = 4  # relative to the product of a row with the atoms
_KEPT_GRAM_COST = 1e9


class Classes(NamedTuple):
    """Training rows of length one or zero, sorted by class."""

    X: np.ndarray
    labels: np.ndarray
    rows: list[slice]  # of each class


class SynthesisClassifier(Classifier):
    """Subclasses write ``_learn`` and ``_scorer``."""

    _saved = "preprocess_ mean_ projection_ row_length_ height_ components_"
    preprocess: str
    n_jobs: int | None
    components_: np.ndarray

    @fitting
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from samples X and their labels y."""
        check_option(self.preprocess, "preprocess", ("auto", *PREPROCESSINGS))
        check_n_jobs(self.n_jobs)
        X = self._check_input(X, reset=True)
        labels = self._encode_labels(y, len(X))
        order = np.argsort(labels, kind="stable")
        check_memory(X.shape, working_dtype(X), "The training samples")
        X, labels = read_rows(X, order, working_dtype(X)), labels[order]
        self.preprocess_ = self.preprocess
        if self.preprocess == "auto":
            self.preprocess_ = choose_preprocessing(X, labels, PREPROCESSINGS)
        sphere = fit_sphere(X, labels, self.preprocess_, self.n_jobs)
        self.mean_, self.projection_, self.row_length_, self.height_ = sphere
        X = sphere.place(X, self.n_jobs, overwrite=True)
        self._learn(Classes(X, labels, class_slices(labels)))
        return self

    def _learn(self, data: Classes) -> None:
        raise NotImplementedError

    def _scorer(self, dtype: np.dtype, n_rows: int) -> BlockMethod:
        """What gives a block's class scores. It will be used on ``n_rows`` in all."""
        raise NotImplementedError

    def _encoder(self, coder: Coder, dtype: np.dtype, n_rows: int) -> BlockEncoder:
        """What codes blocks over ``components_``. A Gram matrix that is quick to form is kept."""
        atoms = self.components_
        if len(atoms) ** 2 * (atoms.shape[1] + 256) < _KEPT_GRAM_COST:
            D = kept_dictionary(self, atoms, dtype, "components_")
        else:
            D = Dictionary(atoms, dtype, "components_")
        return coder.for_blocks(D, n_rows, self.n_jobs)

    def _class_scores(self, X: np.ndarray) -> np.ndarray:
        scores = np.empty((len(X), len(self.classes_)))
        return self._fill(scores, X, self._scorer(working_dtype(X), len(X)))

    def _placed(self, X: np.ndarray, rows: slice | np.ndarray, dtype: DTypeLike) -> np.ndarray:
        sphere = Sphere(self.mean_, self.projection_, self.row_length_, self.height_)
        return sphere.place(read_rows(X, rows, dtype))

    def _fill(self, out: np.ndarray, X: np.ndarray, method: BlockMethod) -> np.ndarray:
        def fill(rows: slice) -> None:
            out[rows] = method(self._placed(X, rows, working_dtype(X)))

        cost = _CODING_COST * self.components_.size
        row_bytes = 8 * (X.shape[1] + len(self.components_))
        for_each(fill, row_chunks(len(X), cost, row_bytes), self.n_jobs)
        return out
