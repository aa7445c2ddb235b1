import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog
from sklearn.datasets import load_digits, make_classification
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.svm import SVC

from adl import SparseCodeClassifier
from adl._core import kernels
from adl.classify.svm import solver as svm_solver
from adl.classify.svm.solver import separating_plane

pytestmark = pytest.mark.native


def head(**options):
    return SparseCodeClassifier("passthrough", random_state=0, **options)


def problem(n_samples, n_classes, seed=0):
    return make_classification(
        n_samples, 8, n_informative=6, n_classes=n_classes, flip_y=0.1, random_state=seed
    )


def assert_matches_svc(X, y, sample_weight=None, **options):
    ours = head(**options).fit(X, y, sample_weight)
    theirs = SVC(tol=1e-4, **options).fit(X, y, sample_weight)
    probes = X[::-1] * 0.7 + X * 0.3
    close = np.isclose(ours.decision_function(probes), theirs.decision_function(probes), atol=0.02)
    assert close.mean() > 0.9  # tied votes are scored differently
    assert np.mean(ours.predict(probes) == theirs.predict(probes)) > 0.98


@settings(max_examples=25)
@given(
    st.integers(0, 1000),
    st.integers(2, 5),
    st.sampled_from(["rbf", "linear"]),
    st.sampled_from([0.3, 5.0]),
    st.sampled_from([np.float32, np.float64]),
    st.sampled_from([0, 1000]),
)
def test_matches_svc(seed, n_classes, kernel, C, dtype, offset):
    X, y = problem(150, n_classes, seed)
    X = (X + offset * (kernel == "rbf")).astype(dtype)
    weights = np.random.default_rng(seed).uniform(0.5, 2, len(y))
    assert_matches_svc(X, y, weights, kernel=kernel, C=C, gamma=0.1, class_weight={0: 3})


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_working_sets_match_svc(monkeypatch, kernel, n_classes):
    monkeypatch.setattr(svm_solver, "_SMALL_CLASS", 200)
    monkeypatch.setattr(svm_solver, "_WORKING_SET", 64)
    assert_matches_svc(*problem(600, n_classes), kernel=kernel, C=2.0, gamma="scale")


@pytest.mark.parametrize("gamma", [0.2, "scale"])
def test_balanced_classes_with_sample_weights_match_svc(gamma, rng):
    X, y = problem(300, 3)
    X[y == 0] *= 3
    X, y = np.vstack([X, X[y == 1]]), np.append(y, y[y == 1])
    weights = rng.uniform(0.5, 2, len(y)) * np.array([8, 1, 0.2])[y]
    assert_matches_svc(X, y, weights, C=1.0, gamma=gamma, class_weight="balanced")


def test_pairs_over_budget_are_finished(monkeypatch):
    monkeypatch.setattr(svm_solver, "_BUDGET", 2e4)
    monkeypatch.setattr(svm_solver, "_STRIP", 10_000)
    assert_matches_svc(*problem(400, 5), C=10.0, gamma=0.2, class_weight="balanced")


@pytest.mark.parametrize("shape", [(150, 8), (40, 60), (31, 30)])
def test_interior_point_matches_svc(shape, rng):
    X, y = rng.standard_normal(shape), np.arange(shape[0]) % 2
    X[-1] = X[-3]
    bounds = rng.uniform(0.1, 2, len(y))
    w, bias, optimal = separating_plane(X, 2.0 * y - 1, bounds)
    svc = SVC(kernel="linear", tol=1e-7).fit(X, y, bounds)
    assert optimal
    assert_allclose(X @ w + bias, svc.decision_function(X), atol=2e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scales", [1e3, 1e12, np.logspace(3, 9, 10)])
def test_linear_svm_on_unscaled_noise_is_optimal(scales, rng):
    """At such scales the penalty on w vanishes, which leaves a linear programme."""
    X, y = rng.standard_normal((200, 10)), np.arange(200) % 2
    signed = np.column_stack([X, np.ones(200)]) * (2 * y - 1)[:, None]
    limits = [(None, None)] * 11 + [(0, None)] * 200
    least = linprog(
        np.arange(211) > 10, -np.hstack([signed, np.eye(200)]), -np.ones(200), bounds=limits
    )
    leads = head(kernel="linear", C=1.0).fit(X * scales, y).decision_function(X * scales)
    assert_allclose(np.maximum(1 - (2 * y - 1) * leads, 0).sum(), least.fun, rtol=1e-6)


@pytest.mark.parametrize("cost", [0, 3e6])
def test_planes_and_support_vectors_mix(monkeypatch, cost):
    monkeypatch.setattr(svm_solver, "interior_cost", lambda *shape: cost)
    for n_samples, n_classes in [(200, 4), (130, 12)]:
        assert_matches_svc(*problem(n_samples, n_classes), kernel="linear", C=1.0)


def test_far_apart_clusters_keep_their_detail():
    X, y = problem(300, 2)
    X[::2] += 1e4
    assert_matches_svc(X, y, C=1.0, gamma=0.3)


def test_same_predictions_on_digits():
    X, y = load_digits(return_X_y=True)
    ours, theirs = (model(C=1.0, gamma="scale").fit(X[:900], y[:900]) for model in (head, SVC))
    assert_array_equal(ours.predict(X[900:]), theirs.predict(X[900:]))


def test_search_finds_a_narrow_kernel(rng):
    X = rng.uniform(0, 3, (1200, 2))
    y = X.astype(int).sum(axis=1) % 2
    searched, plain = (model.fit(X[:800], y[:800]) for model in (head(), SVC()))
    assert searched.score(X[800:], y[800:]) > max(0.93, plain.score(X[800:], y[800:]))


def test_classes_of_one_sample(rng):
    X = rng.standard_normal((7, 3))
    assert_array_equal(head().fit(X, np.arange(7)).predict(X), np.arange(7))


def test_a_fitted_coder_is_kept():
    X, y = problem(100, 2)
    pca = PCA(3).fit(X[:20])
    model = SparseCodeClassifier(FrozenEstimator(pca), C=1.0, gamma=0.5).fit(X, y)
    expected = head(C=1.0, gamma=0.5).fit(pca.transform(X), y).decision_function(pca.transform(X))
    assert_allclose(model.decision_function(X), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rbf_kernel_is_accurate(dtype):
    exponents = np.linspace(-70, 1, 10_001, dtype=dtype)
    K = exponents[None].copy()
    kernels.rbf.from_products(K, np.zeros(1, dtype), np.zeros_like(exponents), 1.0)
    assert_allclose(K[0], np.exp(exponents.clip(-60, 0)), rtol=4 * np.finfo(dtype).eps)


def test_overflow_in_prediction_is_named():
    X, y = problem(300, 2)
    with pytest.raises(ValueError, match="X is too large"):
        head(C=1.0, gamma=0.1).fit(X, y).predict(X * 1e200)
