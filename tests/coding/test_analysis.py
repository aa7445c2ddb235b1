import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from adl import analysis_encode
from adl.coding import analysis
from tests.contract.hard_data import hard_rows, kinds, seeds, units
from tests.reference.analysis import soft_threshold, top_k

pytestmark = pytest.mark.native


@st.composite
def score_rows(draw):
    """Rows that stress selection: ties, zeros, subnormals, heavy tails, sorted runs."""
    dtype = draw(st.sampled_from([np.float32, np.float64]))
    shape = (17, draw(st.integers(1, 70) | st.integers(71, 600)))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    normal = rng.standard_normal(shape)
    kinds = [
        normal,
        normal.round(),
        np.sign(normal),
        np.sort(normal),
        normal * (rng.random(shape) < 0.1),
        normal * 10.0 ** rng.integers(-15, 15, shape),
        1 + np.finfo(dtype).eps * rng.integers(0, 50, shape),
        np.finfo(dtype).smallest_subnormal * rng.integers(-9, 9, shape),
        np.finfo(dtype).max * rng.uniform(-1, 1, shape),
    ]
    return draw(st.sampled_from(kinds)).astype(dtype)


@settings(max_examples=400)
@given(score_rows(), st.data())
def test_top_k_is_exact(scores, data):
    n_atoms = scores.shape[1]
    k = data.draw(st.integers(1, n_atoms))
    codes = analysis_encode(scores, np.eye(n_atoms), n_nonzero_coefs=k)
    assert_array_equal(codes.toarray(), top_k(scores, k), strict=True)
    assert codes.has_canonical_format
    assert codes.data.all()


@given(score_rows(), st.floats(0, 1))
def test_soft_threshold_is_exact(scores, quantile):
    alpha = float(np.quantile(np.abs(scores), quantile, method="lower"))
    codes = analysis_encode(scores, np.eye(scores.shape[1]), alpha=alpha)
    assert_array_equal(codes.toarray(), soft_threshold(scores, alpha), strict=True)
    assert codes.data.all()


@pytest.mark.parametrize("n_samples", [1, 3, 4, 513, 9000])
def test_many_chunks_with_short_rows(rng, n_samples):
    X, W = rng.standard_normal((n_samples, 40)), rng.standard_normal((77, 40))
    X[1::700] = 0
    codes = analysis_encode(X, W, n_nonzero_coefs=9)
    assert_allclose(codes.toarray(), top_k(X @ W.T, 9), atol=1e-12)
    codes = analysis_encode(X, W, alpha=8)
    assert_allclose(codes.toarray(), soft_threshold(X @ W.T, 8), atol=1e-12)


def test_default_keeps_a_tenth(rng):
    assert analysis_encode(rng.random((2, 5)), rng.random((30, 5))).nnz == 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_nonzero_coefs": 0}, "n_nonzero_coefs"),
        ({"n_nonzero_coefs": 4}, "from 1 to 3"),
        ({"n_nonzero_coefs": 1.5}, "integer"),
        ({"alpha": -1}, "alpha"),
        ({"alpha": np.nan}, "alpha"),
        ({"alpha": 1, "n_nonzero_coefs": 1}, "not both"),
    ],
)
def test_impossible_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        analysis_encode(np.eye(3), np.eye(3), **options)


def test_overflow_is_named():
    X = np.full((5, 3), 1e30, np.float32)
    with pytest.raises(ValueError, match="overflow"):
        analysis_encode(X, X)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("n_samples", [1, 3, 30, 300])
def test_large_dictionary(rng, n_samples, order):
    X, W = (np.asarray(rng.standard_normal((n, 1003)), order=order) for n in (n_samples, 1301))
    codes = analysis_encode(X, W, n_nonzero_coefs=9, n_jobs=2)
    assert_allclose(codes.toarray(), top_k(X @ W.T, 9), atol=1e-10)


@given(st.integers(1, 40), st.integers(1, 700), st.integers(1, 40), st.sampled_from("fd"))
def test_thin_products(n_samples, n_features, n_atoms, dtype):
    rng = np.random.default_rng(0)
    X, W = (rng.integers(-9, 9, (n, n_features)).astype(dtype) for n in (n_samples, n_atoms))
    assert_array_equal(analysis_encode(X, W, alpha=0).toarray(), X @ W.T)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_atoms", [9, 70])
def test_wide_fortran_data_gives_the_same_bits(rng, dtype, n_atoms):
    X, W = rng.standard_normal((1100, 300), dtype), rng.standard_normal((n_atoms, 300), dtype)
    expected = analysis_encode(X[3:], W, n_nonzero_coefs=5).toarray()
    codes = analysis_encode(np.asfortranarray(X)[3:], W, n_nonzero_coefs=5)
    assert_array_equal(codes.toarray(), expected)


@pytest.mark.parametrize(
    ("dtype", "rough"), [(np.float64, np.float32), (np.float64, np.int16), (np.float32, np.int16)]
)
@given(seeds, kinds, kinds, units, st.integers(1, 12), st.integers(1, 90), st.integers(150, 400))
def test_shortlisting_is_exact(dtype, rough, seed, rows, atoms, unit, k, n_features, n_atoms):
    rng, limits = np.random.default_rng(seed), np.finfo(dtype)
    X = hard_rows(rng, rows, (70, n_features), dtype, unit)
    W = hard_rows(rng, atoms, (n_atoms, n_features), dtype)
    W[1::2] = W[: n_atoms // 2] * (1 + 1e3 * limits.eps * rng.standard_normal((n_atoms // 2, 1)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(analysis, "_shortlist_dtype", lambda *shape: rough)
        codes = analysis_encode(X, W, n_nonzero_coefs=k).toarray()
    scores, bulk = X @ W.T, (abs(X) @ abs(W).T).max(axis=1, keepdims=True)
    rounding = 30 * (limits.eps * bulk + 10 * limits.smallest_subnormal)
    assert ((codes != 0).sum(axis=1) <= k).all()
    assert (abs(codes - scores * (codes != 0)) <= rounding).all()
    assert (abs(np.sort(abs(codes)) - np.sort(abs(top_k(scores, k)))) <= rounding).all()


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (np.inf, "inf"), (1e308, "large")])
def test_shortlisting_misses_no_bad_value(rng, value, cause):
    X, W = rng.standard_normal((300, 64)), rng.standard_normal((400, 64))
    assert analysis._shortlist_dtype(W, len(X), 3)
    X[200, 5] = value
    with pytest.raises(ValueError, match=cause):
        analysis_encode(X, W, n_nonzero_coefs=3)
