"""The ports of docs/migrating.md beside the calls that they replace, and the worked examples."""

import runpy
import sys
from pathlib import Path

import imageio.v3 as iio
import matplotlib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import nnls
from sklearn import decomposition
from sklearn.linear_model import ElasticNet

import adl
from tests.reference.online import mixtures, objective
from tests.reference.planted import planted

EXAMPLES = Path(__file__).parents[1] / "examples"
POSITIVE = {"positive_code": True, "positive_dict": True}


@pytest.fixture
def spams():
    """Calls SPAMS on rows, and gives rows."""
    module = pytest.importorskip("spams")

    def call(name, *arrays, **options):
        columns = (np.asfortranarray(array.T) for array in arrays)
        result = getattr(module, name)(*columns, numThreads=1, **options).T
        return result if isinstance(result, np.ndarray) else result.toarray()

    return call


@pytest.fixture
def coherent(rng):
    return mixtures(rng, 30, 40, 12, noise=0.1)


def cost(X, atoms, alpha, positive=False):
    return objective(X, adl.lasso(X, atoms, alpha=alpha, positive=positive).toarray(), atoms, alpha)


def learned(X, n_atoms, alpha, **options):
    return (
        adl.DictionaryLearning(n_atoms, alpha=alpha, random_state=0, **options).fit(X).components_
    )


@pytest.mark.parametrize(("n_features", "n_atoms"), [(3, 2), (50, 3)], ids=["stains", "spectra"])
def test_positive_train_dl(rng, spams, n_features, n_atoms):
    X = mixtures(rng, 5000, n_features, n_atoms)[0]
    options = {"posAlpha": True, "posD": True, "iter": 200, "verbose": False}
    theirs = spams("trainDL", X, K=n_atoms, lambda1=0.1, **options)
    ours = learned(X, n_atoms, 0.1, **POSITIVE)
    assert cost(X, ours, 0.1, True) < 1.0005 * cost(X, theirs, 0.1, True)
    assert adl.metrics.nearest_atoms(np.vstack([ours, theirs]))[1].min() > 0.9999


def test_train_dl(rng, spams):
    X = planted(rng, 3000, 16, 24, 3, snr_db=10)[0]
    theirs = spams("trainDL", X, K=24, lambda1=0.15, iter=200, verbose=False)
    assert cost(X, learned(X, 24, 0.15), 0.15) < 1.005 * cost(X, theirs, 0.15)


def test_spams_coders(rng, spams, coherent):
    X, D = coherent
    weights = rng.uniform(0.5, 2, (len(X), len(D)))
    for ours, theirs in [
        (adl.lasso(X, D, alpha=0.01, positive=True), spams("lasso", X, D, lambda1=0.01, pos=True)),
        (
            adl.lasso(X, D, alpha=0.01, l2_weight=0.1, positive=True),
            spams("lasso", X, D, lambda1=0.01, lambda2=0.1, pos=True),
        ),
        (
            adl.lasso(X, D, alpha=0.01 * weights, positive=True),
            spams("lassoWeighted", X, D, weights, lambda1=0.01, pos=True),
        ),
        (adl.nnls(X, D, sum_to_one=True), spams("decompSimplex", X, D)),
    ]:
        assert_allclose(ours.toarray(), theirs, atol=1e-4)


@pytest.mark.parametrize("positive", [False, True])
def test_mini_batch_dictionary_learning(rng, positive):
    X, options = mixtures(rng, 600, 12, 4)[0], dict.fromkeys(POSITIVE, positive)
    peer = decomposition.MiniBatchDictionaryLearning(
        4, alpha=0.1, fit_algorithm="cd", max_iter=10, random_state=0, **options
    )
    theirs, ours = peer.fit(X).components_, learned(X, 4, 0.1, **options)
    assert cost(X, ours, 0.1, positive) < 1.0005 * cost(X, theirs, 0.1, positive)


def test_dict_learning_online(rng):
    X = planted(rng, 600, 40, 20, 2, snr_db=10)[0]
    theirs = decomposition.dict_learning_online(
        X, 20, alpha=0.3, return_code=False, method="cd", max_iter=10, random_state=0
    )
    assert cost(X, learned(X, 20, 0.3), 0.3) < 1.005 * cost(X, theirs, 0.3)


def test_elastic_net_and_nnls(coherent):
    (X, D), d, a, r = coherent, 40, 1e-3, 0.3
    peer = ElasticNet(a, l1_ratio=r, fit_intercept=False, tol=1e-12, max_iter=100_000).fit(D.T, X.T)
    ours = adl.lasso(X, D, alpha=d * a * r, l2_weight=d * a * (1 - r))
    assert_allclose(ours.toarray(), peer.coef_, atol=1e-6)
    assert_allclose(adl.nnls(X, D).toarray(), [nnls(D.T, x)[0] for x in X], atol=1e-8)


@pytest.fixture
def example(monkeypatch, tmp_path):
    """Runs a script as its user would, and returns its names."""
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        names = runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        assert iio.imread(f"{name}.png").std() > 0
        return names

    return run


def test_the_stains_example_finds_planted_stains(rng, example):
    stains = np.array([[0.6, 0.72, 0.35], [0.2, 0.85, 0.49]])
    densities = rng.dirichlet([0.2, 0.2], (60, 50)) * rng.uniform(0, 2, (60, 50, 1)) @ stains
    iio.imwrite("slide.png", np.round(255 * np.exp(-densities)).astype(np.uint8))
    names = example("stains", "slide.png", "--target", "slide.png")
    assert_allclose(names["separate"](names["read"]("slide.png"))[0], stains, atol=0.04)


def test_the_unmixing_example_finds_samsons_materials(example, data_dir):
    scene = np.load(data_dir / "samson.npz")
    spectra, shares = example("unmixing", data_dir / "samson.npz")["unmix"](scene["cube"], 3)
    cosines = scene["endmembers"] @ spectra.T / np.linalg.norm(scene["endmembers"], axis=1)[:, None]
    assert np.degrees(np.arccos(cosines.max(axis=1))).mean() < 2
    assert_allclose(shares.sum(axis=-1), 1, atol=1e-5)
