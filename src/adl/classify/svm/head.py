"""The SVM head: scikit-learn's SVC problem, with kernels made by GEMM."""

import warnings
from itertools import pairwise
from typing import Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from adl._core import kernels
from adl._core.threads.parallel import for_each, row_chunks
from adl._estimator.base import Estimator, parameters
from adl._estimator.validation import check_finite, check_memory, read_rows, working_dtype
from adl._numeric.kernel_matrix import Points
from adl.classify.labels import class_starts
from adl.classify.preprocessing import Spread
from adl.classify.svm.solver import PairSolver

TOLERANCE = 1e-3  # on the optimality conditions, as in libsvm
_MAX_ROUNDS = 5000
_EXP_COST = 32
_FEW_SUPPORT = 100
_SINGLE_PRECISION_REACH = 100  # float32 serves while C|u|^2, or |u|^2 for RBF, is below this


@parameters
class SVMHead(Estimator):
    """A one-against-one SVM for checked features and labels 0, 1, ..., all of them present.

    Attributes
    ----------
    support_vectors_ : ndarray of shape (n_support, n_features)
        Sorted by class, centred and multiplied by ``scale_``.
    dual_coef_ : ndarray of shape (n_support, n_classes)
    intercept_ : ndarray of shape (n_classes, n_classes)
    """

    _saved = "centre_ scale_ support_vectors_ support_starts_ dual_coef_ intercept_"

    kernel: str = "rbf"
    C: float = 1.0
    gamma: float = 1.0

    def fit(
        self,
        X: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        extent: Spread,
        n_jobs: int | None,
    ) -> Self:
        rbf = self.kernel == "rbf"
        self.centre_, variance, *_ = extent
        # For the linear kernel, scaling the rows by sqrt(C) stands for C.
        self.scale_ = (2 * self.gamma if rbf else self.C) ** 0.5
        order = np.argsort(labels, kind="stable")
        starts, X = class_starts(labels), X[order]
        dtype = np.dtype(
            np.float32 if variance * self.scale_**2 < _SINGLE_PRECISION_REACH else np.float64
        )
        points = self._points(X, dtype)
        if dtype == np.float32 and points.reach > _SINGLE_PRECISION_REACH:
            points = self._points(X, dtype := np.dtype(np.float64))
        if not points.reach < 1e37:
            raise ValueError(f"{'gamma' if rbf else 'C'} is too large for the scale of the codes.")

        linear_rows = None if rbf else points.rows
        solver = PairSolver(points.gram, X.shape[1] + _EXP_COST, starts, n_jobs, linear_rows)
        duals = solver.solve(weights[order] * (self.C if rbf else 1), TOLERANCE, _MAX_ROUNDS)
        if not duals.converged:
            warnings.warn("The SVM did not converge; lower C.", ConvergenceWarning, stacklevel=4)

        support = np.flatnonzero(duals.alphas.any(axis=1))
        if len(support) <= _FEW_SUPPORT:  # else float32's error is far below the solver's
            dtype = np.promote_types(dtype, working_dtype(X))
        vectors = self._points(X[support], dtype).rows
        alphas, starts = duals.alphas[support], np.searchsorted(support, starts)
        if not rbf:
            vectors, alphas, starts = _linear_support(vectors, alphas, starts, duals.planes)
        self.support_vectors_, self.support_starts_ = vectors.astype(dtype, copy=False), starts
        self.dual_coef_ = alphas.astype(dtype)
        self.intercept_ = duals.biases.astype(dtype)
        return self

    def _points(self, X: np.ndarray, dtype: np.dtype) -> Points:
        return Points.standardised(X, self.centre_, self.scale_, dtype, self.kernel == "rbf")

    def class_scores(self, X: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """Votes, plus a confidence within 1/3; for two classes, 0 and the second's lead."""
        vectors, rbf = self.support_vectors_, self.kernel == "rbf"
        support = Points(vectors, np.vecdot(vectors, vectors) / 2, rbf)
        n_support, n_classes = self.dual_coef_.shape
        scores = np.empty((len(X), n_classes))

        def score(rows: slice) -> None:
            points = self._points(read_rows(X, rows, working_dtype(X), None), vectors.dtype)
            if not points.reach < np.inf:
                check_finite(X[rows])
                raise ValueError("X is too large: it is far beyond the scale of the training data.")
            K = points.kernel(slice(None), support, slice(None))
            model = self.support_starts_, self.dual_coef_, self.intercept_
            kernels.svm_votes.class_scores(K, *model, scores[rows])

        cost = (n_support + 16) * (X.shape[1] + _EXP_COST + n_classes) + 20 * n_classes**2
        for_each(
            score, row_chunks(len(X), cost, (n_support + X.shape[1]) * vectors.itemsize), n_jobs
        )
        return scores


def _linear_support(
    vectors: np.ndarray, alphas: np.ndarray, starts: np.ndarray, planes: dict
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Add each plane as a support vector of its first class; merge them if that leaves fewer."""
    n_classes = alphas.shape[1]
    if planes:
        check_memory((len(planes), n_classes), np.float64, "The SVM's multipliers")
        owners, others = np.array(list(planes)).T
        vectors = np.insert(vectors, starts[owners], list(planes.values()), axis=0)
        alphas = np.insert(alphas, starts[owners], np.eye(n_classes)[others], axis=0)
        starts = starts + np.searchsorted(owners, np.arange(len(starts)))
    if n_classes**2 >= len(vectors):
        return vectors, alphas, starts
    vectors = np.vstack([alphas[a:b].T @ vectors[a:b] for a, b in pairwise(starts)])
    return vectors, np.tile(np.eye(n_classes), (n_classes, 1)), np.arange(n_classes + 1) * n_classes
