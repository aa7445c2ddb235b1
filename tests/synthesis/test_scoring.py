import dask.array
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

import adl
from tests.contract import layouts
from tests.reference.planted import planted
from tests.test_lazy import lazily

LEARNERS = [adl.KSVD, adl.BayesianKSVD, adl.MiniBatchKSVD]


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("missing", [0, 0.3])
def test_scores_are_minus_the_squared_errors(rng, learner, dtype, missing):
    X = planted(rng, 3000, 16, 24, 3, snr_db=20)[0].astype(dtype)
    mask = rng.random(X.shape) > missing if missing else None
    X = X if mask is None else np.where(mask, X, np.nan)
    model = learner(24, n_nonzero_coefs=3, max_iter=2, random_state=0).fit(X, mask=mask)
    errors = np.nansum((X - model.transform(X, mask) @ model.components_) ** 2, axis=1)
    assert_allclose(model.score_samples(X, mask), -errors, rtol=1e-3, atol=1e-6)
    assert model.score(X, mask=mask) == pytest.approx(-errors.mean(), 1e-4)


def test_kmeans_scores_the_nearest_centre(rng):
    X = rng.random((200, 5))
    model = adl.KSVD(4, fixed_coefficient=True, random_state=0).fit(X)
    distances = np.square(X[:, None] - model.components_).sum(axis=2)
    assert_allclose(model.score_samples(X), -distances.min(axis=1))


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("limit", [{"n_nonzero_coefs": 3}, {"max_residual": 0.3}])
def test_anomalies_of_ordinary_length_score_lowest(rng, learner, limit):
    X, D, _ = planted(rng, 600, 32, 40, 3, snr_db=25)
    model = learner(40, **limit, init=D, max_iter=2, random_state=0).fit(X)
    X[:10] = rng.standard_normal((10, 32)) * X.std()
    assert set(model.score_samples(X).argsort()[:10]) == set(range(10))


@pytest.mark.parametrize(
    "grid", [{"n_nonzero_coefs": [1, 3, 12]}, {"max_residual": [0.05, 0.55, 3]}]
)
def test_held_out_features_choose_the_planted_sparsity(rng, grid):
    X, D, _ = planted(rng, 600, 32, 40, 3)
    X += 0.1 * rng.standard_normal(X.shape)
    model = adl.KSVD(init=D, max_iter=2)
    search = GridSearchCV(model, grid, scoring=lambda m, X: m.score(X, feature_folds=8), cv=2)
    assert search.fit(X).best_index_ == 1


def test_plain_search_prefers_the_better_dictionary(rng):
    X = planted(rng, 600, 16, 24, 3)[0]
    model = adl.KSVD(24, n_nonzero_coefs=3, random_state=0)
    assert GridSearchCV(model, {"max_iter": [1, 15]}, cv=2).fit(X).best_index_ == 1


def test_each_observed_entry_is_held_out_once(rng):
    X, mask = rng.standard_normal((50, 6)), rng.random((50, 6)) < 0.8
    model = adl.KSVD(8, n_nonzero_coefs=2, max_iter=2, random_state=0).fit(X)
    fills = [model.transform(X, mask & ~out) @ model.components_[:, out] for out in np.eye(6) > 0]
    errors = np.sum((np.hstack(fills) - X) ** 2, axis=1, where=mask)
    assert_allclose(model.score_samples(np.where(mask, X, np.nan), mask, feature_folds=6), -errors)


@pytest.mark.parametrize("folds", [None, 3])
def test_any_layout_gives_the_same_scores(rng, tmp_path, folds):
    X, mask = rng.random((60, 8)), rng.random((60, 8)) < 0.7
    model = adl.KSVD(10, n_nonzero_coefs=2, max_iter=2, random_state=0).fit(X)
    blocks = dask.array.from_array(X, ((25, 0, 35), 5))
    for seen in (None, mask, mask[0]):
        expected = model.score_samples(X, seen, feature_folds=folds)
        assert_allclose(lazily(model.score_samples, blocks, seen, feature_folds=folds), expected)
        assert model.score(blocks, mask=seen, feature_folds=folds) == pytest.approx(expected.mean())
        for form in layouts(X, tmp_path).values():
            assert_array_equal(model.score_samples(form, seen, feature_folds=folds), expected)


@pytest.mark.parametrize("folds", [None, 2])
def test_bad_input_is_named(rng, folds):
    X, model = rng.random((30, 8)), adl.KSVD(4, max_iter=1)
    with pytest.raises(NotFittedError):
        model.score(X)
    with pytest.raises(ValueError, match="feature_folds"):
        model.fit(X).score(X, feature_folds=9)
    with pytest.raises(ValueError, match="too large"):
        model.score(X * 1e200, feature_folds=folds)
    for column in np.eye(8) > 0:
        with pytest.raises(ValueError, match="X contains NaN"):
            model.score(np.where(column, np.nan, X), feature_folds=folds)
