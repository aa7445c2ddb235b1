"""SRC, D-KSVD, FDDL, DLSI and SDL as users meet them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits, load_wine, make_blobs

import adl
from adl.coding.dictionary import Dictionary

LEARNERS = [adl.DKSVDClassifier, adl.FDDLClassifier, adl.DLSIClassifier, adl.SDLClassifier]
CLASSIFIERS = [adl.SRCClassifier, *LEARNERS]


def seeded(kind, **options):
    return kind(**options) if kind is adl.SRCClassifier else kind(random_state=0, **options)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_unbalanced_digits_with_string_labels(kind):
    X, y = load_digits(return_X_y=True)
    names = np.array(list("jihgfedcba"))[y]
    rows = np.flatnonzero((y[:700] < 8) | (np.arange(700) < 100))
    model = seeded(kind).fit(np.vstack([X[rows], np.eye(1, 64)]), [*names[rows], "single"])
    assert model.preprocess_ == "unit"
    assert model.score(X[1400:], names[1400:]) > 0.8
    assert model.predict(np.eye(1, 64)) == ["single"]


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_opposite_classes_are_told_apart(kind):
    X, y = make_blobs(400, centers=[[5, 5, 0], [-5, -5, 0], [15, 15, 0]], random_state=0)
    model = seeded(kind).fit(X[:200], y[:200])
    assert model.preprocess_ == "affine"
    assert model.score(X[200:], y[200:]) > 0.97


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("preprocess", ["direction", "affine", "scale", "whiten", "within"])
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_preprocessing_ignores_the_unit_and_survives_constant_data(kind, preprocess, rng):
    X, y = rng.random((30, 8)), np.arange(30) % 3

    def scores(X):
        return seeded(kind, preprocess=preprocess).fit(X[:24], y[:24]).decision_function(X)

    assert_allclose(scores(X * 1e-12), scores(X), atol=1e-3)
    for constant in (0, 3):
        assert np.isfinite(scores(np.full(X.shape, constant, np.float32))).all()


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_features_in_mixed_units_are_scaled(kind):
    X, y = load_wine(return_X_y=True)
    model = seeded(kind).fit(X[::2], y[::2])
    assert model.preprocess_ == "scale"
    assert model.score(X[1::2], y[1::2]) > 0.9


def test_atoms_are_shared_out_by_class_size(rng):
    X, y = rng.random((33, 8)), np.repeat([0, 1, 2], [20, 11, 2])
    assert np.bincount(adl.FDDLClassifier(12).fit(X, y).atom_classes_).tolist() == [12, 11, 2]
    assert len(adl.SDLClassifier(17).fit(X, y).components_) == 17
    assert len(adl.DKSVDClassifier(1000).fit(X, y).components_) == 33


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (adl.SRCClassifier(alpha=0.1, n_nonzero_coefs=3), "not both"),
        (adl.SRCClassifier(alpha=1), "alpha"),
        (adl.DLSIClassifier(0), "n_components"),
        (adl.FDDLClassifier(fisher_weight=-1), "fisher_weight"),
    ],
)
def test_impossible_settings(model, message, rng):
    with pytest.raises(ValueError, match=message):
        model.fit(rng.random((9, 4)), np.arange(9) % 3)


def test_defaults_on_faces_are_within_three_points(yaleb):
    X, y, X_test, y_test = yaleb
    models = [seeded(kind).fit(X.astype(np.float32), y) for kind in CLASSIFIERS]
    scores = [model.score(X_test.astype(np.float32), y_test) for model in models]
    assert {model.preprocess_ for model in models} == {"whiten"}
    assert min(scores) > max(0.893, max(scores) - 0.03)


@pytest.mark.parametrize(
    ("kind", "paper", "n_seeds"), [(adl.DLSIClassifier, 96.0, 5), (adl.SDLClassifier, 93.3, 1)]
)
def test_usps_is_within_half_a_point_of_the_paper(kind, paper, n_seeds, usps):
    """DLSI's seeds fall on both sides of the mark, so their mean is judged."""
    X, y, X_test, y_test = usps
    models = [kind(random_state=seed).fit(X, y) for seed in range(n_seeds)]
    assert 100 * np.mean([model.score(X_test, y_test) for model in models]) >= paper - 0.5
    assert (np.diff(models[0].objective_) < 0).all()


@pytest.mark.parametrize("n_samples", [300, 2200])  # only the first keeps its Gram matrix
def test_omp_in_another_precision_forms_one_gram_matrix(n_samples, rng, monkeypatch):
    X = rng.standard_normal((n_samples, 16))
    model = adl.SRCClassifier(n_nonzero_coefs=12, preprocess="unit")
    model.fit(X.astype(np.float32), np.arange(n_samples) % 3)
    formed, form = [], Dictionary._form_gram
    monkeypatch.setattr(Dictionary, "_form_gram", lambda D, n: formed.append(D) or form(D, n))
    model.predict(rng.standard_normal((5000, 16)))
    assert [D.is_unit for D in formed] == [True]


def test_sdl_on_many_classes_learns_few_weights(rng):
    centres, y = rng.standard_normal((200, 32)), np.arange(800) % 200
    X, new = (centres[y] + 0.8 * rng.standard_normal((800, 32)) for _ in range(2))
    model = seeded(adl.SDLClassifier).fit(X, y)
    assert np.count_nonzero(model.coef_) < 4 * len(X)
    assert model.score(new, y) > adl.SRCClassifier().fit(X, y).score(new, y) - 0.02
