"""The SVM head: scikit-learn's SVC problem, with kernels made by GEMM."""

import warnings
from itertools import pairwise
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from adl._core.threads import for_each, row_chunks
from adl._validation import read_rows, working_dtype
from adl.classify.labels import class_starts
from adl.classify.spread import Spread
from adl.classify.svm_kernel import Points, standardised
from adl.classify.svm_solver import PairSolver, count_votes, pair_leads

TOLERANCE = 1e-3  # on the optimality conditions, as in libsvm
_MAX_ROUNDS = 5000
_EXP_COST = 32
_FEW_SUPPORT = 100
_SINGLE_PRECISION_REACH = 100  # float32 serves while C|u|^2, or |u|^2 for RBF, is below this


class SVMHead(BaseEstimator):
    """A one-against-one SVM for checked features and labels 0, 1, ..., all of them present.

    Attributes
    ----------
    support_vectors_ : ndarray of shape (n_support, n_features)
        Sorted by class, centred and multiplied by ``scale_``.
    dual_coef_ : ndarray of shape (n_support, n_classes)
    intercept_ : ndarray of shape (n_classes, n_classes)
    """

    def __init__(self, kernel: str = "rbf", C: float = 1.0, gamma: float = 1.0) -> None:
        self.kernel = kernel
        self.C = C
        self.gamma = gamma

    def fit(
        self,
        X: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        extent: Spread,
        n_jobs: int | None,
    ) -> Self:
        rbf = self.kernel == "rbf"
        self.centre_, variance, _ = extent
        # For the linear kernel, scaling the rows by sqrt(C) stands for C.
        self.scale_ = (2 * self.gamma if rbf else self.C) ** 0.5
        order = np.argsort(labels, kind="stable")
        starts, X = class_starts(labels), X[order]
        dtype = np.dtype(
            np.float32 if variance * self.scale_**2 < _SINGLE_PRECISION_REACH else np.float64
        )
        points = Points(standardised(X, self.centre_, self.scale_, dtype), rbf)
        if dtype == np.float32 and points.halves.max() > _SINGLE_PRECISION_REACH:
            dtype = np.dtype(np.float64)
            points = Points(standardised(X, self.centre_, self.scale_, dtype), rbf)
        if not points.halves.max() < 1e37:
            raise ValueError(f"{'gamma' if rbf else 'C'} is too large for the scale of the codes.")

        solver = PairSolver(points.gram, X.shape[1] + _EXP_COST, starts, n_jobs)
        duals = solver.solve(weights[order] * (self.C if rbf else 1), TOLERANCE, _MAX_ROUNDS)
        if not duals.converged:
            warnings.warn("The SVM did not converge; lower C.", ConvergenceWarning, stacklevel=3)

        support = np.flatnonzero(duals.alphas.any(axis=1))
        if len(support) <= _FEW_SUPPORT:  # else float32's error is far below the solver's
            dtype = np.promote_types(dtype, working_dtype(X))
        vectors = standardised(X[support], self.centre_, self.scale_, dtype)
        alphas, starts = duals.alphas[support], np.searchsorted(support, starts)
        n_classes = alphas.shape[1]
        if not rbf and n_classes**2 < len(support):  # a class needs one vector against each other
            vectors = np.vstack([alphas[a:b].T @ vectors[a:b] for a, b in pairwise(starts)])
            alphas = np.tile(np.eye(n_classes), (n_classes, 1))
            starts = np.arange(n_classes + 1) * n_classes
        self.support_vectors_, self.support_starts_ = vectors.astype(dtype, copy=False), starts
        self.dual_coef_ = alphas.astype(dtype)
        self.intercept_ = duals.biases.astype(dtype)
        return self

    def class_scores(self, X: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """Votes, plus a confidence within 1/3; for two classes, 0 and the second's lead."""
        rbf, dtype = self.kernel == "rbf", self.support_vectors_.dtype
        support = Points(self.support_vectors_, rbf)
        n_support, n_classes = self.dual_coef_.shape
        scores = np.empty((len(X), n_classes))

        def score(rows: slice) -> None:
            block = read_rows(X, rows, working_dtype(X))
            points = Points(standardised(block, self.centre_, self.scale_, dtype), rbf)
            if not np.isfinite(points.halves).all():
                raise ValueError("X is too large: it is far beyond the scale of the training data.")
            K = points.kernel(slice(None), support, slice(None))
            leads = pair_leads(K, self.support_starts_, self.dual_coef_, self.intercept_)
            scores[rows] = leads[:, :, 0] if n_classes == 2 else _vote_scores(leads)

        cost = n_support * (X.shape[1] + _EXP_COST + n_classes) + 100 * n_classes**2
        row_bytes = (n_support + X.shape[1] + 3 * n_classes**2) * dtype.itemsize
        for_each(score, row_chunks(len(X), cost, row_bytes), n_jobs)
        return scores


def _vote_scores(leads: np.ndarray) -> np.ndarray:
    votes, confidence = count_votes(leads), leads.sum(axis=2)
    # As in libsvm, the lowest class wins a tied vote; the others' scores are set below its own.
    tied = votes == votes.max(axis=1, keepdims=True)
    tied[np.arange(len(votes)), votes.argmax(axis=1)] = False
    return votes + confidence / (3 * (np.abs(confidence) + 1)) - tied * (2 / 3)
