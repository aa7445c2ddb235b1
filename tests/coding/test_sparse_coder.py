import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.utils.estimator_checks import parametrize_with_checks

import adl
from adl._core import kernels
from adl.coding.dictionary import Dictionary
from adl.coding.sparse_coder import CODERS
from tests.reference.planted import planted


class AnyWidth(adl.SparseCoder):
    """Cuts its dictionary to the data, since scikit-learn's checks vary the number of features."""

    def _plan(self, X, mask):
        return adl.SparseCoder(self.dictionary[:, : X.shape[1]])._plan(X, mask)


@parametrize_with_checks([AnyWidth(np.random.default_rng(0).standard_normal((2, 10)))])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("function", "method", "options"),
    [
        ("omp", None, {"n_nonzero_coefs": 3, "selection": "ols"}),
        ("lasso", None, {"alpha": 0.1, "positive": True}),
        ("basis_pursuit", "basis_pursuit", {}),
        ("basis_pursuit", "basis_pursuit", {"max_residual": 0.2}),
        ("bayesian_pursuit", None, {"noise_std": 0.05}),
        ("bayesian_pursuit", "bayesian_pursuit", {}),
    ],
)
def test_gives_the_functions_codes(rng, function, method, options):
    X, D, _ = planted(rng, 20, 16, 30, 3, snr_db=20)
    coder = adl.SparseCoder(2 * D, method=method, **options)
    codes = coder.transform(X)
    assert_allclose(codes, getattr(adl, function)(X, 2 * D, **options).toarray(), atol=1e-10)
    assert_allclose(coder.inverse_transform(codes), codes @ (2 * D))


def test_gram_matrix_is_kept_until_the_dictionary_changes(rng, monkeypatch):
    X, D, _ = planted(rng, 5, 16, 30, 3)
    calls, gram_band = [], kernels.atoms.gram_band
    monkeypatch.setattr(kernels.atoms, "gram_band", lambda *a: calls.append(gram_band(*a)))
    coder = adl.SparseCoder(D, n_nonzero_coefs=3)
    size = len(pickle.dumps(coder))
    for x in X:
        coder.transform(x[None])
    assert (len(calls), len(pickle.dumps(coder))) == (1, size)
    D[0] = X[0]
    assert coder.transform(X)[0, 0] == pytest.approx(1)


def test_an_option_of_another_method_is_refused():
    with pytest.raises(ValueError, match="'lasso' does not take n_nonzero_coefs"):
        adl.SparseCoder(np.eye(2), alpha=1, n_nonzero_coefs=1).transform(np.eye(2))
    with pytest.raises(ValueError, match="does not take mask"):
        adl.SparseCoder(np.eye(2), noise_std=1).transform(np.eye(2), mask=np.eye(2))


@pytest.mark.parametrize("method", CODERS)
def test_blocks_get_the_codes_of_the_public_function(rng, method):
    X, D = rng.standard_normal((60, 20)), rng.standard_normal((50, 20))
    options = {"alpha": 0.5} if method == "lasso" else {}
    encode = CODERS[method](**options).for_blocks(Dictionary(D, float), len(X), None)
    codes = np.vstack([encode(block).toarray() for block in np.split(X, [1, 25])])
    assert codes.any(axis=1).sum() > 1
    np.testing.assert_allclose(codes, getattr(adl, method)(X, D, **options).toarray(), atol=1e-9)
