import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import datasets
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import normalize, scale
from sklearn.svm import SVC

from adl import ADL, ADLClassifier, SparseCodeClassifier
from adl.classify.preprocessing import preparations

PROBLEMS = {
    "digits": lambda: datasets.load_digits(return_X_y=True),
    "mixed units": lambda: datasets.load_breast_cancer(return_X_y=True),
    "circles": lambda: datasets.make_circles(4000, noise=0.1, random_state=1),
    "blobs": lambda: datasets.make_blobs(4000, 30, centers=8, cluster_std=12, random_state=1),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_defaults_keep_up_with_svc(name):
    X, y = PROBLEMS[name]()
    X, X_test, y, y_test = train_test_split(X, y, train_size=0.4, random_state=0)
    ours, svc = (model.fit(X, y) for model in (ADLClassifier(random_state=0), SVC()))
    assert ours.score(X_test, y_test) >= svc.score(X_test, y_test) - 0.005


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_search_works_beyond_single_precision(unit):
    X, y = datasets.load_wine(return_X_y=True)
    assert (
        ADLClassifier(random_state=0).fit(X[::2] * unit, y[::2]).score(X[1::2] * unit, y[1::2])
        > 0.9
    )


def test_features_in_mixed_units_are_scaled(rng):
    X, y = datasets.make_classification(900, 20, n_informative=8, n_classes=3, random_state=0)
    mixed = np.column_stack([X * 10 ** rng.uniform(-3, 3, 20), np.full(900, 1e5)])
    model = ADLClassifier(random_state=0).fit(mixed[:300], y[:300])
    scaled = scale(X)
    expected = SVC().fit(scaled[:300], y[:300]).score(scaled[300:], y[300:])
    assert model.whiten_ == "scale"
    assert model.score(mixed[300:], y[300:]) > expected - 0.02


def test_a_lucky_setting_is_not_taken():
    """Nothing beats SVC's defaults on these, but on so few rows something often seems to."""
    for seed in range(4):
        X, y = datasets.make_classification(2100, 20, n_informative=5, random_state=seed)
        ours, svc = (
            model.fit(X[:100], y[:100]) for model in (ADLClassifier(random_state=0), SVC())
        )
        assert ours.score(X[100:], y[100:]) >= svc.score(X[100:], y[100:]) - 0.005


@pytest.mark.parametrize("n_features", [12, 90])
def test_within_class_whitening_matches_its_formula(rng, n_features):
    X, y = (
        rng.standard_normal((60, n_features)) * rng.uniform(1, 3, n_features) + 1,
        np.arange(60) % 4,
    )
    (preparation,) = preparations(X, y, ["within"], 1024, 1)
    rows = normalize(X)
    offsets = rows - np.array([rows[y == label].mean(axis=0) for label in y])
    within = offsets.T @ offsets
    ridge = 0.3 * np.median(np.linalg.eigvalsh(within)[-min(56, n_features) :])
    rows -= rows.mean(axis=0)
    expected = rows @ np.linalg.solve(within + ridge * np.eye(n_features), rows.T)
    expected /= np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
    features = normalize(preparation.apply(X, 1))
    assert_allclose(features @ features.T, expected, atol=1e-9)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_components", [2, None])
@pytest.mark.parametrize("whiten", ["scale", "within"])
def test_whitening_survives_constant_data_and_lone_samples(rng, whiten, n_components):
    for X in (np.zeros((5, 6)), np.full((5, 6), 3, np.float32), rng.random((5, 6))):
        model = ADLClassifier(n_components, whiten=whiten, max_iter=1).fit(X, np.arange(5))
        assert np.isfinite(model.decision_function(X)).all()
    assert model.score(X, np.arange(5)) == 1


def test_few_atoms_code_the_principal_components():
    X, y = datasets.load_digits(return_X_y=True)
    model = ADLClassifier(20, random_state=0).fit(X[::2], y[::2])
    assert model.coder_.components_.shape == (20, 20)
    assert model.score(X[1::2], y[1::2]) > 0.95


def test_usps_with_the_papers_settings(usps):
    X, y, X_test, y_test = usps
    model = ADLClassifier(900, n_nonzero_coefs=600, logdet_weight=0.1, random_state=0)
    assert model.fit(X, y).score(X_test, y_test) >= 0.95


def test_usps_with_a_converged_sparse_dictionary(usps):
    X, y, X_test, y_test = usps
    coder = ADL(300, n_nonzero_coefs=10, max_iter=1000)
    model = SparseCodeClassifier(coder, random_state=0).fit(X.astype(np.float32), y)
    assert model.coder_.n_iter_ < 1000
    assert model.score(X_test, y_test) >= 0.925


def test_faces_are_whitened(yaleb):
    X, y, X_test, y_test = yaleb
    assert ADLClassifier(random_state=0).fit(X, y).score(X_test, y_test) >= 0.85


def test_usps_atoms_stay_distinct(usps):
    model = ADL(900, n_nonzero_coefs=10, random_state=0).fit(usps[0].astype(np.float32))
    assert np.abs(np.triu(model.components_ @ model.components_.T, 1)).max() < 0.95


@pytest.mark.parametrize("target", ["svm.head.SVMHead.fit", "adl.ADL._passes"])
def test_ctrl_c_does_not_start_a_long_svm(monkeypatch, rng, target):
    calls, passes = [], ADL._passes

    def interrupted(*arguments):
        calls.append(arguments)
        raise KeyboardInterrupt

    def one_pass(coder, X):
        yield next(passes(coder, X))
        interrupted()

    monkeypatch.setattr("adl.classify.adl._MAX_LEARNING_ROWS", 30)
    monkeypatch.setattr(f"adl.classify.{target}", one_pass if "ADL" in target else interrupted)
    model = ADLClassifier(8, max_iter=3)
    with pytest.raises(KeyboardInterrupt):
        model.fit(rng.standard_normal((40, 4)), np.arange(40) % 2)
    assert len(calls) == 1
    assert not hasattr(model, "classes_")
