import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.stats import norm

import adl
from adl.coding.bayesian import activity_threshold
from tests.reference import pursuits
from tests.reference.planted import planted

pytestmark = pytest.mark.native


@pytest.mark.parametrize("model", [(0.9, 1, 0.01), (0.5, 4, 3), (0.999, 1e-8, 1e-7)])
def test_threshold_is_where_the_posteriors_meet(model):
    p, signal, error = model

    def log_odds(t):
        active = np.log(1 - p) + norm.logpdf(t, scale=np.sqrt(signal + error))
        return active - np.log(p) - norm.logpdf(t, scale=np.sqrt(error))

    assert activity_threshold(*model) == pytest.approx(brentq(log_odds, 0, 100 * error**0.5))


def test_threshold_is_zero_when_activity_is_always_likelier():
    assert activity_threshold(0.1, 1, 1) == 0


@pytest.mark.parametrize("noise_std", [None, 0.05])
@pytest.mark.parametrize("n_samples", [1, 40])
def test_agrees_with_twin(rng, n_samples, noise_std):
    X, D, _ = planted(rng, n_samples, 20, 150, 5, snr_db=20)
    expected = [pursuits.bayesian_pursuit(x, D, noise_std) for x in X]
    assert_allclose(adl.bayesian_pursuit(X, D, noise_std=noise_std).toarray(), expected, atol=1e-9)


@pytest.mark.parametrize("known", [False, True])
def test_beats_omp_that_is_told_the_sparsity(rng, known):
    X, D, truth = planted(rng, 500, 48, 96, 10, snr_db=20)
    codes = adl.bayesian_pursuit(X, D, noise_std=(X - truth @ D).std() if known else None)
    greedy = adl.omp(X, D, n_nonzero_coefs=10)
    assert np.linalg.norm(codes - truth) < np.linalg.norm(greedy - truth)


@pytest.mark.parametrize("noise_std", [None, 0])
def test_noiseless_codes_are_exact(rng, noise_std):
    X, D, truth = planted(rng, 50, 64, 200, 5)
    codes = adl.bayesian_pursuit(X, D, noise_std=noise_std)
    assert_allclose(codes.toarray(), truth, atol=1e-10)
    assert codes.nnz == 250


@given(
    shape=st.tuples(st.integers(1, 30), st.integers(1, 90)),
    noise_std=st.sampled_from([None, 0, 1e-3, 1, 1e200]),
)
def test_residual_is_orthogonal_to_the_support(shape, noise_std):
    rng = np.random.default_rng(shape)
    X, D = rng.standard_normal((9, shape[0])).round(), rng.standard_normal(shape[::-1]).round()
    codes = adl.bayesian_pursuit(X, D, noise_std=noise_std).toarray()
    assert_allclose(((X - codes @ D) @ D.T)[codes != 0], 0, atol=1e-7)
