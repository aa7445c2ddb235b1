import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import nnls
from sklearn.linear_model import Lasso

import adl
from adl.coding.lasso import Lasso as LassoCoder
from tests.reference.planted import unit_atoms
from tests.reference.pursuits import lasso_violation

pytestmark = [pytest.mark.native, pytest.mark.filterwarnings("error")]


def objective(X, D, codes, alpha):
    codes = codes.astype(float)
    return ((X - codes @ D) ** 2).sum(axis=1) / 2 + alpha * abs(codes).sum(axis=1)


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("n_samples", [1, 30])
def test_agrees_with_scikit_learn(rng, n_samples, positive):
    X, D = rng.standard_normal((n_samples, 30)), rng.standard_normal((400, 30))
    peer = Lasso(2 / 30, fit_intercept=False, positive=positive, tol=1e-13, max_iter=10**5)
    expected = peer.fit(D.T, X.T).coef_.reshape(n_samples, -1)
    assert_allclose(adl.lasso(X, D, alpha=2, positive=positive).toarray(), expected, atol=1e-8)


@given(
    shape=st.tuples(st.integers(1, 20), st.integers(1, 40), st.integers(1, 200)),
    kind=st.sampled_from(["normal", "ties", "coherent", "low rank", "uneven"]),
    share=st.sampled_from([0, 1e-6, 1e-3, 0.1, 0.7, 1]),
    dtype=st.sampled_from([np.float32, np.float64]),
    positive=st.booleans(),
)
def test_optimality_conditions_hold(shape, kind, share, dtype, positive):
    n_samples, n_features, n_atoms = shape
    rng = np.random.default_rng(shape)
    X, D = rng.standard_normal((n_samples, n_features)), rng.standard_normal((n_atoms, n_features))
    if kind == "ties":
        X, D = X.round(), D[rng.integers(n_atoms, size=n_atoms)].round()
    if kind == "coherent":
        X, D = X + 3, D + 3
    if kind == "low rank":
        D = D[:, :3] @ rng.standard_normal((min(3, n_features), n_features))
    if kind == "uneven":
        D *= 10 ** rng.uniform(-2, 2, (n_atoms, 1))
    top = abs(X @ D.T).max()
    codes = adl.lasso(X.astype(dtype), D, alpha=share * top, positive=positive).toarray()
    noise = np.finfo(dtype).eps * (top + (abs(codes) @ abs(D @ D.T)).max())
    assert lasso_violation(X, D, codes, share * top, positive).max() <= 200 * noise
    assert codes.min() >= 0 or not positive


def test_single_precision_reaches_the_objective_on_digits(usps):
    D, X = usps[0][:500] + 1.0, usps[2][:40] + 1.0
    D, X = (A / np.linalg.norm(A, axis=1, keepdims=True) for A in (D, X))
    single, double = (adl.lasso(X.astype(t), D, alpha=1e-3) for t in (np.float32, np.float64))
    assert_allclose(objective(X, D, single, 1e-3), objective(X, D, double, 1e-3), rtol=1e-6)


def test_no_penalty_is_non_negative_least_squares(rng):
    X, D = rng.standard_normal((10, 30)), unit_atoms(rng, 20, 30)
    expected = [nnls(D.T, x)[0] for x in X]
    assert_allclose(adl.lasso(X, D, alpha=0, positive=True).toarray(), expected, atol=1e-12)


def test_from_a_gram_matrix(rng):
    X, D = rng.standard_normal((25, 12)), unit_atoms(rng, 70, 12)
    codes = LassoCoder(0.01).from_gram(D @ D.T, lambda rows: X[rows] @ D.T, X, None).toarray()
    assert_allclose(codes, adl.lasso(X, D, alpha=0.01).toarray(), atol=1e-10)


def test_bad_options_are_named():
    with pytest.raises(ValueError, match="alpha"):
        adl.lasso([[1.0]], [[1.0]], alpha=-1)
    with pytest.raises(ValueError, match="D has atoms of length 1e-30"):
        adl.lasso(np.ones((1, 1), np.float32), [[1e-30]], alpha=0)
