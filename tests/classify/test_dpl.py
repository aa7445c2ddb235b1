import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits
from sklearn.preprocessing import normalize

import adl
from tests.reference.dpl import learn_pair


@pytest.mark.parametrize(("n_samples", "n_features"), [(90, 8), (30, 20), (18, 40)])
@pytest.mark.parametrize("cross_weight", [0, 0.003, 0.5])
def test_matches_the_papers_updates(n_samples, n_features, cross_weight, rng):
    X, y = normalize(rng.standard_normal((n_samples, n_features))), np.arange(n_samples) % 3
    model = adl.DPLClassifier(4, cross_weight=cross_weight, ridge=1e-3, max_iter=3, tol=0).fit(X, y)
    pairs = [learn_pair(X[y == k].T, X[y != k].T, 4, 0.05, cross_weight, 1e-3, 3) for k in range(3)]
    new = normalize(rng.standard_normal((9, n_features)))
    residuals = np.column_stack([np.sum((new - new @ P.T @ D) ** 2, axis=1) for P, D, _ in pairs])
    assert_allclose(model.decision_function(5 * new), 1 - residuals, atol=1e-8)
    assert_allclose(model.objective_[-1], sum(value for *_, value in pairs))


@pytest.mark.parametrize("init", ["pca", "random"])
def test_digits(init):
    X, y = load_digits(return_X_y=True)
    model = adl.DPLClassifier(init=init, random_state=0).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.96
    assert (np.diff(model.objective_) <= 1e-9).all()
    assert np.linalg.norm(model.synthesis_components_, axis=1).max() <= 1 + 1e-6


def test_preprocessing_and_balance_take_a_weight_for_a_repeat(rng):
    X, y = load_digits(return_X_y=True)
    X, repeats = X[:300] + 3000, rng.integers(3, size=300) * (1 + 5 * (y[:300] == 0))
    weighted = adl.DPLClassifier(5).fit(X, y[:300], repeats)
    repeated = adl.DPLClassifier(5).fit(X.repeat(repeats, axis=0), y[:300].repeat(repeats))
    assert weighted.preprocess_ != "unit"
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-8)
