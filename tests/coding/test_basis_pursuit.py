import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog

import adl
from tests.reference.planted import planted
from tests.reference.pursuits import lasso_violation

pytestmark = [pytest.mark.native, pytest.mark.filterwarnings("error")]
problems = {
    "shape": st.tuples(st.integers(1, 30), st.integers(1, 90)),
    "kind": st.sampled_from(["normal", "ties", "coherent", "smooth"]),
}


def problem(shape, kind):
    """Three signals in the atoms' span."""
    rng = np.random.default_rng(shape)
    D = rng.standard_normal(shape[::-1])
    D = {"normal": D, "ties": D.round(), "coherent": D + 3, "smooth": D.cumsum(axis=1)}[kind]
    return (rng.standard_normal((3, len(D))) * [[0.3], [1], [5]]).round() @ D, D


@given(**problems)
def test_agrees_with_linear_programming(shape, kind):
    X, D = problem(shape, kind)
    codes = adl.basis_pursuit(X, D).toarray()
    best = [linprog(np.ones(2 * len(D)), A_eq=np.hstack([D.T, -D.T]), b_eq=x).fun for x in X]
    assert_allclose(codes @ D, X, atol=1e-9 * abs(X).max())
    assert_allclose(abs(codes).sum(axis=1), best, rtol=1e-7)


@given(share=st.sampled_from([1e-4, 1e-2, 0.3, 0.99]), **problems)
def test_a_bound_is_met_by_a_lasso_solution(shape, kind, share):
    X, D = problem(shape, kind)
    x, bound = X[2:], share * np.linalg.norm(X[2])
    code = adl.basis_pursuit(x, D, max_residual=bound).toarray()
    alpha = abs((x - code @ D) @ D.T).max()
    assert np.linalg.norm(x - code @ D) == pytest.approx(bound, rel=1e-4)
    assert lasso_violation(x, D, code, alpha)[0] <= 1e-6 * alpha


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_recovers_sparse_codes_exactly(rng, dtype):
    X, D, truth = planted(rng, 50, 40, 100, 6)
    codes = adl.basis_pursuit(X.astype(dtype), D).toarray()
    assert_array_equal(codes != 0, truth != 0)
    assert_allclose(codes, truth, atol=100 * np.finfo(dtype).eps)


@pytest.mark.parametrize("bound", [0, 0.1])
def test_a_signal_out_of_reach_gets_least_squares(rng, bound):
    X, D = rng.standard_normal((5, 20)), rng.standard_normal((8, 20))
    codes = adl.basis_pursuit(X, D, max_residual=bound).toarray()
    assert_allclose(codes, X @ np.linalg.pinv(D), atol=1e-10)
