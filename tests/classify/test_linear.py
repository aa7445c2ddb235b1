import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

from adl._numeric.normal_equations import lower_gram, ridge_factor, solve
from adl.classify.image.linear import calibrate, fit_linear, hinge_descent, one_hot, solve_dual


def blobs(n_samples, n_features, rng):
    y = np.arange(n_samples) % 3
    return rng.standard_normal((n_samples, n_features)) + 2 * np.eye(3, n_features)[y] + 5, y


def test_tiled_normal_equations(rng):
    A, right = rng.standard_normal((4200, 800)), rng.standard_normal((800, 2))
    solution = solve(ridge_factor(lower_gram(A, 2), 3, 2), right)
    assert_allclose(A.T @ (A @ solution) + 3 * solution, right, atol=1e-10)


def test_ridge_grows_past_rounding_errors():
    gram = np.array([[1, 1 + 1e-7], [1 + 1e-7, 1]])
    factor = ridge_factor(gram, 1e-12, 1)
    assert_allclose(factor @ factor.T, gram, atol=2e-6)


@pytest.mark.parametrize("copies", [1, 3])
def test_leave_one_out_scores_are_those_of_refitting(copies, rng):
    X, Y = rng.standard_normal((12 * copies, 30)), one_hot(np.arange(12) % 3, 3)
    weights = rng.uniform(0.1, 5, 12)
    _, scores = solve_dual(lower_gram(X.T, 1), Y, weights, 2, 1)
    for i in range(12):
        others = np.arange(len(X)) // copies != i
        refit = Ridge(2, fit_intercept=False).fit(
            X[others], *(A.repeat(copies, axis=0)[others] for A in (Y, weights))
        )
        assert_allclose(scores[i], refit.predict(X[[i * copies]])[0], atol=1e-9)


def test_descent_goes_from_ridge_to_the_squared_hinge_optimum(rng):
    X, y = blobs(300, 6, rng)
    X, Y = X - 5, one_hot(y, 3)
    used = (np.arange(300) < 250)[:, None] * 1.0
    factor = ridge_factor(X.T @ X, 4, 1, without=X[250:])
    first, *_, last = (w for w, _ in hinge_descent(X, Y, used, factor, 4, 1))
    assert_allclose(first.T, Ridge(4, fit_intercept=False).fit(X[:250], Y[:250]).coef_)
    errors = (X @ last - Y)[:250]
    gradient = (
        X[:250].T @ np.where(Y[:250], np.minimum(errors, 0), np.maximum(errors, 0)) + 4 * last
    )
    assert abs(gradient).max() < 1e-2


def test_calibration_recovers_a_known_temperature(rng):
    scores = rng.random((5000, 4))
    labels = rng.multinomial(1, softmax(6 * scores, axis=1))
    assert calibrate(scores, labels, np.ones(5000))[0] == pytest.approx(6, rel=0.05)


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize("n_samples", [600, 6000])
def test_head_is_accurate_and_calibrated(n_samples, copies, rng):
    (X, y), (new, truth) = blobs(n_samples, 20, rng), blobs(6000, 20, rng)
    spare = np.pad(X, ((0, 0), (0, 1))).astype(np.float32).repeat(copies, axis=0)
    coef, intercept = fit_linear(spare, one_hot(y, 3), np.ones(n_samples), 0.05, rng, 1)
    chances = softmax(new @ coef.T + intercept, axis=1)
    accuracy = np.mean(chances.argmax(axis=1) == truth)
    assert accuracy > LinearSVC().fit(X, y).score(new, truth) - 0.01
    assert chances.max(axis=1).mean() == pytest.approx(accuracy, abs=0.03)


@pytest.mark.parametrize("n_samples", [600, 3000])
def test_head_ignores_wrong_labels_of_little_weight(n_samples, rng):
    (X, y), (new, truth) = blobs(n_samples, 20, rng), blobs(3000, 20, rng)
    wrong = rng.random(n_samples) < 0.6
    spare, targets = np.pad(X, ((0, 0), (0, 1))), one_hot((y + wrong) % 3, 3)
    coef, intercept = fit_linear(spare, targets, np.where(wrong, 1e-3, 2.5), 0.05, rng, 1)
    chances = softmax(new @ coef.T + intercept, axis=1)
    assert np.mean(chances.argmax(axis=1) == truth) > 0.8
    assert chances.max(axis=1).mean() == pytest.approx(0.85, abs=0.05)
