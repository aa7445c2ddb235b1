"""Estimators as one would write them with NumPy and scikit-learn, where no library has them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from tests.reference import patch


class PlainADL(TransformerMixin, BaseEstimator):
    """Gradient descent on ADL's objective: two steps a pass, as ours, but with no line search."""

    def __init__(self, n_atoms, n_kept, passes):
        self.n_atoms, self.n_kept, self.passes = n_atoms, n_kept, passes

    def fit(self, X, y=None):
        W = normalize(np.random.default_rng(0).standard_normal((self.n_atoms, X.shape[1]), X.dtype))
        energy = np.vdot(X, X)
        factors = [X.T @ X] if len(X) > X.shape[1] else [X.T, X]
        for _ in range(self.passes):
            cross = patch.top_k_without_ties(X @ W.T, self.n_kept).T @ X
            for _ in range(2):
                slope = (np.linalg.multi_dot([W, *factors]) - cross) / energy
                overlaps = W @ W.T
                np.fill_diagonal(overlaps, 0)
                repulsion = (overlaps - overlaps.clip(-0.7, 0.7)) @ W
                W = normalize(W - slope + (_inverse(W) - repulsion) / (10 * X.shape[1]))
        self.atoms_ = W
        return self

    def transform(self, X):
        return patch.top_k_without_ties(X @ self.atoms_.T, self.n_kept)


def _inverse(W):
    """The transposed pseudo-inverse."""
    return W @ np.linalg.inv(W.T @ W) if len(W) >= W.shape[1] else np.linalg.solve(W @ W.T, W)


class PlainPatchADL(TransformerMixin, BaseEstimator):
    """Learns as a ``PatchADL`` would, then codes with that model's filters, a batch at a time."""

    def __init__(self, model, select=patch.top_k_without_ties):
        self.model, self.select = model, select

    def fit(self, X, y=None):
        model, rng = self.model, np.random.default_rng(0)
        for side in model.patch_size:
            padded = np.pad(X[:1000], ((0, 0), (0, side - 1), (0, side - 1), (0, 0)), "edge")
            places = rng.integers((len(padded), *X.shape[1:3]), size=(model.n_patches, 3))
            patches = sliding_window_view(padded, (side, side), (1, 2))[tuple(places.T)]
            patches = patches.reshape(model.n_patches, -1)
            patches = normalize(patches - patches.mean(axis=1, keepdims=True))
            white = PCA(patches.shape[1] - 1, whiten=True).fit_transform(patches)
            PlainADL(model.n_components, model._sparsity, model.max_iter).fit(white)
        return self

    def transform(self, X):
        step = max(1, 8192 // (X.shape[1] * X.shape[2]))  # so that it works in cache
        batches = (X[start : start + step] for start in range(0, len(X), step))
        return np.vstack([patch.transform(self.model, b, self.select) for b in batches])
