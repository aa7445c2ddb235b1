import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, make_circles
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import LinearSVC

import adl
from tests.reference.analysis import top_k


@pytest.mark.parametrize("gamma", ["auto", 0.002])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "cosine"])
def test_codes_threshold_unit_atoms_of_the_feature_space(kernel, gamma, rng):
    X = 9 * rng.standard_normal((80, 6)) + 4
    model = adl.KernelADL(
        25, n_nonzero_coefs=4, kernel=kernel, gamma=gamma, n_landmarks=20, random_state=0
    ).fit(X)

    def against_landmarks(rows):
        return pairwise_kernels(
            rows, model.landmarks_, kernel, filter_params=True, gamma=model.gamma_
        )

    K, W = against_landmarks(X), model.components_
    assert_allclose(model.transform(X), top_k((K - K.mean(axis=0)) @ W.T, 4), atol=1e-6)
    if kernel != "cosine":  # whose six dimensions cannot hold atoms in twenty
        assert_allclose(np.diag(W @ against_landmarks(model.landmarks_) @ W.T), 1, rtol=1e-6)
    assert (np.diff(model.objective_) <= 0).all()


def test_rings_become_linearly_separable():
    X, y = make_circles(400, noise=0.05, factor=0.4, random_state=0)
    model = adl.KernelADL(30, n_nonzero_coefs=8, n_landmarks=30, random_state=0).fit(X[:200])
    codes = model.transform(X)
    assert LinearSVC().fit(codes[:200], y[:200]).score(codes[200:], y[200:]) > 0.97
    assert LinearSVC().fit(X[:200], y[:200]).score(X[200:], y[200:]) < 0.7


def test_pre_images_and_sparse_output():
    X = load_digits().data + 1000
    model = adl.KernelADL(n_landmarks=100, n_nonzero_coefs=50, max_iter=5, random_state=0)
    codes = model.fit(X[::2]).transform(X[1::2])
    assert np.mean((model.inverse_transform(codes) - X[1::2]) ** 2) < 0.2 * X.var(axis=0).mean()
    assert_array_equal(model.set_params(sparse_output=True).transform(X[1::2]).toarray(), codes)


@pytest.mark.parametrize("n_features", [2, 40])
def test_single_precision_is_accurate_even_if_the_kernel_is_nearly_singular(n_features, rng):
    X = rng.standard_normal((200, n_features), np.float32) + 100
    model = adl.KernelADL(20, n_nonzero_coefs=20, n_landmarks=100, max_iter=2, random_state=0)
    assert_allclose(model.fit_transform(X), model.transform(X.astype(float)), atol=1e-4)


def test_overflow_is_named(rng):
    with pytest.raises(ValueError, match="kernel overflows"):
        adl.KernelADL(kernel="poly", gamma=1e100, degree=9).fit(rng.random((9, 3)))
