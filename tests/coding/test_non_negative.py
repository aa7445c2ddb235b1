"""The non-negative coders and the lasso's variants, beside outside oracles."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize, nnls
from sklearn.linear_model import ElasticNet

import adl
from tests.contract.users_data import atoms_like, signals_like
from tests.reference import pursuits

pytestmark = [pytest.mark.native, pytest.mark.filterwarnings("error")]


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize(("n_samples", "n_atoms"), [(1, 60), (30, 60), (1100, 3)])
def test_the_elastic_net_is_scikit_learns(rng, n_samples, n_atoms, positive):
    X, D = rng.standard_normal((n_samples, 20)), rng.standard_normal((n_atoms, 20))
    peer = ElasticNet(3 / 20, l1_ratio=1 / 3, fit_intercept=False, positive=positive, tol=1e-14)
    expected = peer.set_params(max_iter=10**5).fit(D.T, X[:30].T).coef_.reshape(-1, n_atoms)
    codes = adl.lasso(X, D, alpha=1, l2_weight=2, positive=positive)
    assert_allclose(codes.toarray()[:30], expected, atol=1e-8)


def test_weights_are_rescaled_atoms(rng):
    X, D = rng.standard_normal((9, 20)), rng.standard_normal((50, 20))
    weights = rng.uniform(0.2, 5, (9, 50))
    codes = adl.lasso(X, D, alpha=weights).toarray()
    for x, w, z in zip(X, weights, codes, strict=True):
        assert_allclose(z, adl.lasso([x], D / w[:, None], alpha=1).toarray()[0] / w, atol=1e-10)


def test_sums_of_one_are_a_quadratic_programmes(rng):
    X, D = rng.random((5, 12)), rng.random((7, 12))
    for x, z in zip(X, adl.nnls(X, D, sum_to_one=True).toarray(), strict=True):
        best = minimize(
            lambda z, x=x: np.sum((x - z @ D) ** 2),
            np.full(7, 1 / 7),
            bounds=[(0, 1)] * 7,
            constraints={"type": "eq", "fun": lambda z: z.sum() - 1},
            tol=1e-14,
        )
        assert_allclose(z, best.x, atol=1e-6)


def non_negative_omp(x, D, limit, bound, selection, seen):
    x, D, code = x[seen], D[:, seen], np.zeros(len(D))
    while np.count_nonzero(code) < limit and np.linalg.norm(residual := x - code @ D) > bound:
        offers = pursuits.gains(residual, D, D[(code != 0) & (selection == "ols")])
        offers *= D @ residual > 1e-10
        if not offers.any():
            break
        support = [*np.flatnonzero(code), offers.argmax()]
        code[support] = nnls(D[support].T, x)[0]
    return code


@pytest.mark.parametrize("selection", ["omp", "ols"])
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(("limit", "bound"), [(5, 0), (12, 3.0)])
def test_omp_agrees_with_its_twin(rng, selection, masked, limit, bound):
    X, D = rng.standard_normal((25, 30)), rng.standard_normal((50, 30)) * rng.random((50, 1))
    mask = rng.random(X.shape) < (0.7 if masked else 1)
    options = {"selection": selection, "positive": True, "mask": mask if masked else None}
    codes = adl.omp(X, D, n_nonzero_coefs=limit, max_residual=bound, **options)
    expected = [
        non_negative_omp(x, D, limit, bound, selection, seen)
        for x, seen in zip(X, mask, strict=True)
    ]
    assert_allclose(codes.toarray(), expected, atol=1e-9)


@pytest.mark.parametrize("bound", [0, 0.01])
def test_basis_pursuit_outside_the_cone_gives_the_nearest_code(rng, bound):
    X, D = rng.standard_normal((6, 20)), rng.random((30, 20))
    codes = adl.basis_pursuit(X, D, max_residual=bound, positive=True).toarray()
    assert_allclose(codes, [nnls(D.T, x)[0] for x in X], atol=1e-8)


def test_non_negative_basis_pursuit_lands_on_its_bound(rng):
    D = atoms_like(rng, "peaks", 80, 40)
    X = signals_like(rng, "noisy", 10, D)
    codes = adl.basis_pursuit(X, D, max_residual=0.5, positive=True).toarray()
    assert_allclose(np.linalg.norm(X - codes @ D, axis=1), 0.5, rtol=1e-6)
    alphas = ((X - codes @ D) @ D.T).max(axis=1, keepdims=True)
    assert pursuits.lasso_violation(X, D, codes, alphas, True).max() < 1e-8


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (adl.lasso, {"alpha": np.linspace(0.1, 1, 9), "l2_weight": 0.2, "positive": True}),
        (adl.nnls, {}),
        (adl.nnls, {"sum_to_one": True}),
        (adl.omp, {"n_nonzero_coefs": 3, "positive": True}),
        (adl.basis_pursuit, {"positive": True}),
    ],
)
def test_each_is_a_method_of_sparse_coder(rng, tmp_path, function, options):
    X, D = rng.random((20, 6)), rng.random((9, 6))
    adl.save(adl.SparseCoder(D, method=function.__name__, **options), tmp_path / "coder.adl")
    codes = adl.load(tmp_path / "coder.adl").transform(X)
    assert_allclose(codes, function(X, D, **options).toarray(), atol=1e-9)


@pytest.mark.parametrize("n_samples", [5, 2000])
@pytest.mark.parametrize(
    "options",
    [
        {"alpha": [1, -1, 1]},
        {"alpha": [1, np.nan, 1]},
        {"alpha": [1, 1]},
        {"alpha": np.ones((4, 3))},
        {"alpha": ["a", "b", "c"]},
        {"l2_weight": -1, "alpha": 1},
        {"mask": np.ones(3, bool), "alpha": 1},
    ],
)
def test_bad_weights_are_named(n_samples, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        adl.lasso(np.ones((n_samples, 4)), np.eye(3, 4), **options)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("sum_to_one", [False, True])
def test_few_atoms_notice_values_that_are_not_finite(bad, sum_to_one):
    X = np.ones((2001, 4))
    X[-1, -1] = bad
    with pytest.raises(ValueError, match="X contains"):
        adl.nnls(X, np.eye(3, 4), sum_to_one=sum_to_one)


def test_equal_atoms_sum_to_one_on_the_first():
    assert_array_equal(adl.nnls([[1, 2]], np.ones((3, 2)), sum_to_one=True).toarray(), [[1, 0, 0]])
