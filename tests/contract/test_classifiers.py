"""Every classifier, with its defaults, on digits as awkward as users' tables."""

from functools import cache

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.metrics import balanced_accuracy_score

import adl
from adl.classify.preprocessing import Sphere
from tests.reference import class_objectives as reference

SEED = {"random_state": 0}
CLASSIFIERS = {
    "SRC": adl.SRCClassifier,
    "D-KSVD": lambda: adl.DKSVDClassifier(**SEED),
    "FDDL": lambda: adl.FDDLClassifier(**SEED),
    "DLSI": lambda: adl.DLSIClassifier(**SEED),
    "SDL": lambda: adl.SDLClassifier(**SEED),
    "DPL": lambda: adl.DPLClassifier(**SEED),
    "ADL": lambda: adl.ADLClassifier(**SEED),
    "SVM": lambda: adl.SparseCodeClassifier("passthrough", **SEED),
    "image": lambda: adl.ImageClassifier(16, distortion="none", image_shape=(8, 8), **SEED),
}
N_TRAIN, N_TEST = 300, 400
OFFSETS = ["+100", "+300", "+3000", "+300 and varying gain"]
COLUMNS = ["constant column", "year", "timestamp", "timestamp and gross rows"]
GROSS = ["gross rows", "long rows", "no-data values", "+3000 and gross rows"]
TWO_VALUED = ["0 and 1", "-1 and 1"]
both_dtypes = pytest.mark.parametrize("dtype", [np.float32, np.float64])
every_classifier = pytest.mark.parametrize("name", CLASSIFIERS)


def digits(kind, dtype):
    rng = np.random.default_rng(0)
    X, y = load_digits(return_X_y=True)
    order = rng.permutation(len(X))
    X, y, train = X[order], y[order], np.arange(N_TRAIN)
    if kind.startswith("+"):
        X += int(kind.split()[0])
    if "gross rows" in kind:
        X[:4] = 150 * 8 * rng.standard_normal((4, 64))
    match kind:
        case "constant column":
            X = np.c_[X, np.full(len(X), 1.7e9)]
        case "year":
            X = np.c_[X, rng.integers(2000, 2020, len(X))]
        case "timestamp" | "timestamp and gross rows":
            X = np.c_[X, 1.7e9 + rng.uniform(0, 3e7, len(X))]
        case "+300 and varying gain":
            X *= rng.uniform(0.2, 2, (len(X), 1))
        case "long rows":
            X[:4] *= 1e4
        case "no-data values":
            X[range(4), [10, 20, 30, 36]] = -99999
        case "0 and 1":
            X = X > 7
        case "-1 and 1":
            X = 2 * (X > 7) - 1
        case "unbalanced":
            train = np.hstack([np.flatnonzero(y == c)[: 100 if c < 2 else 5] for c in range(10)])
    X = X.astype(dtype)
    return X[train], y[train], X[-N_TEST:], y[-N_TEST:]


@cache
def accuracy(name, kind, dtype):
    X, y, new, truth = digits(kind, dtype)
    return balanced_accuracy_score(truth, CLASSIFIERS[name]().fit(X, y).predict(new))


def applies(name, kind):
    """An image has no extra column, and a bare SVM takes a row's length for a feature."""
    return not (kind in COLUMNS if name == "image" else name == "SVM" and "gain" in kind)


@both_dtypes
@pytest.mark.parametrize(
    ("name", "kind"),
    [(n, kind) for n in CLASSIFIERS for kind in OFFSETS + COLUMNS + GROSS if applies(n, kind)],
)
def test_what_says_nothing_of_the_class_costs_little(name, kind, dtype):
    assert accuracy(name, kind, dtype) > max(0.9, accuracy(name, "plain", dtype) - 0.05)


@both_dtypes
@every_classifier
@pytest.mark.parametrize("kind", TWO_VALUED)
def test_two_valued_data(name, kind, dtype):
    assert accuracy(name, kind, dtype) > 0.85


@both_dtypes
@every_classifier
def test_small_classes_are_not_lost(name, dtype):
    assert accuracy(name, "unbalanced", dtype) > max(
        0.72, accuracy("SRC", "unbalanced", dtype) - 0.08
    )


def least_objective(name, model, X, y):
    """That of the model's atoms with codes found afresh, in float64."""
    D, classes = model.components_.astype(float), range(len(model.classes_))
    if name == "DPL":
        total, tau = 0, model.tau
        roots = np.sqrt(np.bincount(y).mean() / np.bincount(y))
        X = X * (roots[y, None] if roots.max() > 3**0.5 * roots.min() else 1)
        pairs = (np.split(A.astype(float), len(classes)) for A in (D, model.synthesis_components_))
        for c, P, S in zip(classes, *pairs, strict=True):
            own = X[y == c]
            A = np.linalg.solve(S @ S.T + tau * np.eye(len(S)), (S + tau * P) @ own.T).T
            terms = own - A @ S, own @ P.T - A, X[y != c] @ P.T, P
            total += np.dot(
                [1, tau, model.cross_weight, model.ridge], [*map(reference.energy, terms)]
            )
        return total
    if name == "DLSI":
        owners, ratio = model.atom_classes_, np.bincount(y).max() / np.bincount(y).min()
        codes = [adl.lasso(X[y == c], D[owners == c], alpha=model.alpha).toarray() for c in classes]
        weight = 0.001 / (ratio if ratio > 3 else 1)
        return reference.dlsi(X, y, codes, D, owners, model.alpha, weight)
    if name == "FDDL":  # a lasso over the sample, its class's part, the other parts, and the ridge
        owners, weight = model.atom_classes_, model.fisher_weight
        parts = [D * (owners == c)[:, None] for c in classes]
        longer = np.hstack([D, *parts, (2 * weight) ** 0.5 * np.eye(len(D))])
        means = model.code_means_
        pulls = (2 * means - means[y].mean(axis=0)) * (weight / 2) ** 0.5
        targets = np.hstack([X, *(X * (y == c)[:, None] for c in classes), pulls[y]])
        Z = adl.lasso(targets, longer, alpha=model.alpha).toarray()
        return reference.fddl(X, y, Z, D, owners, model.alpha, weight)
    if name == "SDL":
        Z = adl.lasso(X, D, alpha=model.alpha, positive=True).toarray()
        sizes = np.bincount(y)
        bias = model.intercept_ + (np.log(sizes) if sizes.max() > 3 * sizes.min() else 0)
        weights = model.alpha, model.label_weight, model.ridge
        return reference.sdl(X, y, Z, D, model.coef_.T, bias, *weights)
    gain, H = model.label_weight**0.5, np.eye(len(classes))[y]
    longer = np.hstack([D, gain * model.coef_.T])
    Z = adl.omp(np.hstack([X, gain * H]), longer, n_nonzero_coefs=model.n_nonzero_coefs).toarray()
    return reference.dksvd(X, y, Z, D, model.coef_.T, model.label_weight)


@both_dtypes
@pytest.mark.parametrize("kind", ["+3000 and gross rows", "timestamp", "0 and 1", "unbalanced"])
@pytest.mark.parametrize("name", ["D-KSVD", "FDDL", "DLSI", "SDL", "DPL"])
def test_the_recorded_objective_is_the_one_that_the_atoms_give(name, kind, dtype):
    """Fresh codes are one step ahead of the last pass. OMP's may be better or worse."""
    X, y, *_ = digits(kind, dtype)
    model = CLASSIFIERS[name]().set_params(
        n_components=8 if name in ("FDDL", "DLSI", "DPL") else 40
    )
    model.set_params(max_iter=30, tol=1e-4).fit(X, y)
    placed = Sphere(model.mean_, model.projection_, model.row_length_, model.height_).place(X)
    ratio = least_objective(name, model, placed.astype(float), y) / model.objective_[-1]
    low, high = (0.9, 1.1) if name == "D-KSVD" else (0.99, 1.0001)
    assert low < ratio < high
