"""Each learner lowers the objective that its paper states, and decides by its paper's rule."""

from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.linear_model import Lasso, orthogonal_mp
from sklearn.preprocessing import normalize

import adl
from adl.classify.labels import class_slices
from adl.classify.synthesis.base import Classes
from adl.classify.synthesis.class_learning import starting_atoms
from adl.classify.synthesis.dlsi import IncoherenceProblem
from adl.classify.synthesis.fddl import FisherProblem
from adl.classify.synthesis.sdl import Penalties, SupervisedProblem
from tests.reference import class_objectives as reference

ALPHA = 0.1
SETTINGS = {"preprocess": "unit", "random_state": 0}


@pytest.fixture
def data(rng):
    y = np.repeat([0, 1, 2], [30, 12, 3])
    X = rng.standard_normal((3, 12))[y] + rng.standard_normal((len(y), 12))
    return Classes(X / np.linalg.norm(X, axis=1, keepdims=True), y, class_slices(y))


@pytest.fixture
def start(data, rng):
    return starting_atoms(data, np.array([4, 4, 3]), rng)


def lasso(X, D, alpha, positive=False):
    solver = Lasso(alpha / X.shape[1], fit_intercept=False, tol=1e-12, max_iter=10**5)
    return solver.set_params(positive=positive).fit(D.T, X.T).coef_


def assert_follows_and_falls(problem, statement):
    reported, stated = np.array([(value, statement()) for value in islice(problem.passes(), 12)]).T
    assert_allclose(reported, stated, rtol=1e-9)
    assert (np.diff(stated) < 0).all()


def least_with_l1(objective, shape, positive=False):
    """The minimum over Z of a smooth objective plus ALPHA |Z|_1, by a general solver."""

    def split(parts):
        plus, minus = parts.reshape(2, *shape)
        Z = plus if positive else plus - minus
        return objective(Z) + ALPHA * (parts.sum() - np.abs(Z).sum())

    size = 2 * np.prod(shape)
    options = {"ftol": 1e-13, "maxfun": 10**6}
    return minimize(split, np.zeros(size), bounds=[(0, None)] * size, options=options).fun


@pytest.mark.parametrize("weight", [0, 0.01, 1])
def test_fddl_objective(data, start, weight):
    p = FisherProblem(data, *start, ALPHA, weight, None)
    assert_follows_and_falls(
        p, lambda: reference.fddl(*data[:2], p.codes.toarray(), p.atoms, p.owners, ALPHA, weight)
    )


def test_fddl_coding_reaches_the_minimum(data, rng, monkeypatch):
    rows = [0, 1, 2, 30, 31]
    few = Classes(data.X[rows], data.labels[rows], class_slices(data.labels[rows]))
    atoms, owners = starting_atoms(few, np.array([2, 1]), rng)
    monkeypatch.setattr(
        "adl.classify.synthesis.class_learning.Misfit.lowered", lambda _, atoms, n: atoms
    )
    *_, reached = islice(FisherProblem(few, atoms, owners, ALPHA, 0.5, 1).passes(), 40)
    least = least_with_l1(lambda Z: reference.fddl(*few[:2], Z, atoms, owners, ALPHA, 0.5), (5, 3))
    assert reached == pytest.approx(least, rel=1e-6)


@pytest.mark.parametrize("weight", [0, 0.01, 10])
def test_dlsi_objective(data, start, weight):
    p = IncoherenceProblem(data, *start, ALPHA, weight, None)

    def statement():
        codes = [own.toarray() for own in p.codes]
        return reference.dlsi(*data[:2], codes, p.atoms, start[1], ALPHA, weight)

    assert_follows_and_falls(p, statement)


def test_dlsi_weight_parts_the_dictionaries(data):
    def overlap(weight):
        model = adl.DLSIClassifier(3, incoherence_weight=weight, max_iter=30, **SETTINGS)
        D = model.fit(*data[:2]).components_
        return reference.energy(D[:3] @ D[3:].T)

    assert overlap(5) < overlap(0) / 10


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("weight", [0.001, 1])
def test_sdl_objective(data, start, weight, positive):
    p = SupervisedProblem(data, start[0], Penalties(ALPHA, positive, weight, 0.3), None)
    assert_follows_and_falls(
        p,
        lambda: reference.sdl(
            *data[:2], p.codes.toarray(), p.atoms, p.W, p.bias, ALPHA, weight, 0.3
        ),
    )


def test_dksvd_objective(data):
    """With one atom a sample, the best codes of the joint problem have a closed form."""
    options = {"n_nonzero_coefs": 1, "label_weight": 0.5, "tol": 0, "max_iter": 60}
    model = adl.DKSVDClassifier(6, **options, **SETTINGS).fit(*data[:2])
    D, W = model.components_, model.coef_.T
    products = data.X @ D.T + 0.5 * W.T[data.labels]
    lengths = 1 + 0.5 * np.sum(W**2, axis=1)
    Z = np.eye(6)[(products**2 / lengths).argmax(axis=1)] * products / lengths
    assert model.objective_[-1] == pytest.approx(reference.dksvd(*data[:2], Z, D, W, 0.5))
    assert (np.diff(model.objective_) < 1e-12).all()
    assert model.objective_[-1] < 0.99 * model.objective_[0]


@pytest.mark.parametrize("options", [{"alpha": ALPHA}, {"n_nonzero_coefs": 4}])
def test_src_rule(data, options):
    D, X, y = data.X[::2], data.X[1::2], data.labels[::2]
    Z = lasso(X, D, ALPHA) if "alpha" in options else orthogonal_mp(D.T, X.T, **options).T
    model = adl.SRCClassifier(preprocess="unit", **options).fit(3 * D[::-1], y[::-1])
    assert_allclose(model.decision_function(7 * X), -reference.class_errors(X, Z, D, y), atol=1e-7)


def test_src_rule_on_many_samples(rng):
    X, y = normalize(rng.standard_normal((1604, 12))), np.arange(1600) // 400
    model = adl.SRCClassifier(alpha=ALPHA, preprocess="unit").fit(X[4:], y)
    expected = reference.class_errors(X[:4], lasso(X[:4], X[4:], ALPHA), X[4:], y)
    assert_allclose(model.decision_function(X[:4]), -expected, atol=1e-6)


@pytest.mark.parametrize("offset", [0, 1e4])
def test_src_rule_by_omp_on_many_samples(rng, offset):
    """The offset leaves differences that single precision cannot see."""
    D, X = (normalize(offset + rng.standard_normal((n, 16))) for n in (1600, 120))
    X[0], X[1], y = D[5], 0, np.arange(1600) // 400
    model = adl.SRCClassifier(n_nonzero_coefs=4, preprocess="unit").fit(D, y)
    expected = reference.class_errors(X, adl.omp(X, D, n_nonzero_coefs=4).toarray(), D, y)
    assert_allclose(model.decision_function(X), -expected, atol=1e-5 if offset else 1e-12)


@pytest.mark.parametrize("alpha", [ALPHA, None])
def test_dksvd_rule(data, alpha):
    model = adl.DKSVDClassifier(9, n_nonzero_coefs=3, transform_alpha=alpha, **SETTINGS)
    X, D = data.X, model.fit(*data[:2]).components_
    Z = lasso(X, D, alpha, True) if alpha else orthogonal_mp(D.T, X.T, n_nonzero_coefs=3).T
    assert_allclose(model.decision_function(X), Z @ model.coef_.T, atol=1e-7)


def test_fddl_rule_and_transform(data):
    model = adl.FDDLClassifier(4, transform_alpha=ALPHA, mean_weight=0.5, **SETTINGS)
    X, D = data.X, model.fit(*data[:2]).components_
    Z = lasso(X, D, ALPHA)
    distances = np.sum((Z[:, None] - model.code_means_) ** 2, axis=2)
    expected = -reference.class_errors(X, Z, D, model.atom_classes_) - 0.5 * distances
    assert_allclose(model.transform(X), Z, atol=1e-7)
    assert_allclose(model.decision_function(X), expected, atol=1e-7)


@pytest.mark.native
def test_dlsi_rule(data):
    model = adl.DLSIClassifier(4, alpha=ALPHA, **SETTINGS).fit(*data[:2])
    for label, scores in enumerate(model.decision_function(data.X).T):
        D = model.components_[model.atom_classes_ == label]
        assert_allclose(-scores, reference.lasso_costs(data.X, lasso(data.X, D, ALPHA), D, ALPHA))


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("weight", [0.001, 0.05])
@pytest.mark.native
def test_sdl_rule(data, weight, positive):
    model = adl.SDLClassifier(6, alpha=ALPHA, label_weight=weight, positive=positive, **SETTINGS)
    model.fit(*data[:2])
    fitted = model.components_, model.coef_.T, model.intercept_, ALPHA, weight
    for x in data.X[::15, None]:
        least = [
            least_with_l1(lambda z, x=x, y=y: reference.sdl(x, y, z, *fitted, 0), (1, 6), positive)
            for y in range(3)
        ]
        assert_allclose(-model.decision_function(x)[0], least, atol=0.02 * weight)
