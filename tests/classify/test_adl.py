import numpy as np
import pytest
from sklearn import datasets
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

from adl import ADL, ADLClassifier, SparseCodeClassifier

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
