import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits

import adl
from adl.metrics import atom_recovery, coherence, relative_error
from tests.reference.ksvd import first_codes, sweep
from tests.reference.planted import planted, unit_atoms

pytestmark = pytest.mark.native


@pytest.mark.parametrize(("dtype", "atol"), [(np.float32, 1e-4), (np.float64, 1e-8)])
@pytest.mark.parametrize("kind", ["approximate", "exact", "masked"])
def test_one_pass_agrees_with_twin(rng, kind, dtype, atol):
    X, start = planted(rng, 300, 19, 30, 3, snr_db=20)[0], unit_atoms(rng, 30, 19)
    mask = rng.random(X.shape) < 0.7 if kind == "masked" else None
    codes, gaps = first_codes(X, start, 3, mask)
    atoms, codes = sweep(X, start, codes, kind == "exact", mask, **gaps)
    update = "exact" if kind == "exact" else "approximate"
    model = adl.KSVD(n_nonzero_coefs=3, update=update, init=start, max_iter=1)
    model.fit(X.astype(dtype), mask=mask)
    assert_allclose(model.components_, atoms, atol=atol * (10 if kind == "exact" else 1))
    residuals = (X - codes @ atoms)[... if mask is None else mask]
    assert_allclose(model.objective_, [np.sum(residuals**2)], rtol=atol)


@pytest.mark.parametrize("kind", ["approximate", "exact", "masked"])
def test_an_update_shared_among_threads_is_the_same_update(rng, kind):
    X, start = planted(rng, 5000, 60, 7, 5, snr_db=20)[0], unit_atoms(rng, 7, 60)
    X[:, -1], start[3] = 0, np.eye(60)[-1]  # an atom without users
    mask = rng.random(X.shape) < 0.7 if kind == "masked" else None
    codes, gaps = first_codes(X, start, 5, mask)
    update = "exact" if kind == "exact" else "approximate"
    model = adl.KSVD(n_nonzero_coefs=5, update=update, init=start, max_iter=1, replace_atoms=False)
    results = [model.set_params(n_jobs=n).fit(X, mask=mask).components_ for n in (1, 2, 3, 8)]
    assert_allclose(results[0], sweep(X, start, codes, kind == "exact", mask, **gaps)[0], atol=1e-7)
    assert all(np.array_equal(result, results[0]) for result in results)


def test_without_its_additions_it_is_the_papers_algorithm(rng):
    X, atoms = planted(rng, 200, 12, 20, 2, snr_db=20)[0], unit_atoms(rng, 20, 12)
    model = adl.KSVD(n_nonzero_coefs=2, momentum=0, replace_atoms=False, init=atoms, max_iter=6)
    for _ in range(6):
        atoms = sweep(X, atoms, adl.omp(X, atoms, n_nonzero_coefs=2).toarray())[0]
    assert_allclose(model.fit(X).components_, atoms, atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_recovers_a_planted_dictionary(seed):
    X, D, _ = planted(np.random.default_rng(seed), 1500, 20, 50, 3, snr_db=20)
    model = adl.KSVD(50, n_nonzero_coefs=3, random_state=seed).fit(X)
    assert atom_recovery(D, model.components_) >= 0.94
    assert_allclose(np.linalg.norm(model.components_, axis=1), 1)
    assert relative_error(X, model.transform(X), model.components_) < 0.13


def test_learns_around_missing_entries(rng):
    X, D, _ = planted(rng, 2000, 30, 40, 2)
    mask = rng.random(X.shape) < 0.7
    model = adl.KSVD(40, n_nonzero_coefs=2, max_iter=30, random_state=0)
    filled = model.inverse_transform(model.fit_transform(np.where(mask, X, np.nan), mask=mask))
    assert atom_recovery(D, model.components_) >= 0.95
    assert np.median(abs(filled - X)[~mask]) < 0.02 * X.std()


def test_a_residual_bound_makes_codes_sparser(rng):
    X = planted(rng, 1000, 20, 30, 3, snr_db=30)[0]
    model = adl.KSVD(30, max_residual=0.4, init="dct", max_iter=40, random_state=0).fit(X)
    assert model.n_nonzero_[-1] < 3 < 6 < model.n_nonzero_[0]


@pytest.mark.parametrize("blur", [0, 0.01])
def test_duplicate_atoms_are_replaced(rng, blur):
    X, D, _ = planted(rng, 1000, 20, 20, 2, snr_db=30)
    start = np.vstack([D[:15], D[:5] + blur * rng.standard_normal((5, 20))])
    model = adl.KSVD(n_nonzero_coefs=2, init=start, max_iter=20).fit(X)
    assert coherence(model.components_) < 0.9
    assert atom_recovery(D, model.components_) == 1
    assert model.n_replaced_.sum() >= 5


def test_stops_once_converged_and_resumes_there(rng):
    X, D, _ = planted(rng, 500, 20, 10, 2, snr_db=30)
    model = adl.KSVD(n_nonzero_coefs=2, init=D, max_iter=200, warm_start=True).fit(X)
    assert model.n_iter_ == len(model.objective_) < 30
    last = model.objective_[-1]
    assert model.set_params(init="random").fit(X).objective_[0] == pytest.approx(last, rel=1e-3)


@pytest.mark.parametrize("offset", [0, 1e6])
def test_fixed_coefficient_is_k_means(rng, offset):
    X = rng.standard_normal((600, 7)) + offset
    peer = KMeans(9, init=X[:9], n_init=1, tol=0).fit(X)
    model = adl.KSVD(fixed_coefficient=True, init=X[:9], max_iter=300, tol=0).fit(X)
    assert_allclose(model.components_, peer.cluster_centers_, atol=1e-8)
    assert_array_equal(model.transform(X), np.eye(9)[peer.labels_])
    assert model.objective_[-1] == pytest.approx(peer.inertia_)


@given(st.integers(1, 300), st.integers(1, 40), st.integers(1, 300), st.sampled_from("fd"))
def test_k_means_codes_by_the_nearest_centre(n_samples, n_features, n_centres, dtype):
    rng = np.random.default_rng([n_samples, n_features, n_centres])
    X, start = (rng.standard_normal((n, n_features), dtype) for n in (n_samples, n_centres))
    model = adl.KSVD(fixed_coefficient=True, init=start, max_iter=1).fit(start)
    distances = cdist(X, model.components_)
    assert_allclose((model.transform(X) * distances).sum(axis=1), distances.min(axis=1), atol=2e-3)


def test_k_means_refills_empty_clusters_and_refuses_other_limits(rng):
    X = rng.standard_normal((100, 3))
    model = adl.KSVD(fixed_coefficient=True, init=[[0, 0, 0], [50, 0, 0], [60, 0, 0]])
    assert model.fit_transform(X).sum(axis=0).min() > 10
    with pytest.raises(ValueError, match="fixed_coefficient"):
        model.set_params(n_nonzero_coefs=2).fit(X)


@pytest.mark.parametrize("n_far", [1, 5, 300])
def test_k_means_finds_the_nearest_centre_beside_far_ones(n_far):
    X = load_digits().data[:600].astype(np.float32)
    if n_far < 300:
        X[:n_far] *= 1e4
    else:
        X[:n_far] += 1e5
    model = adl.KSVD(8, fixed_coefficient=True, random_state=0).fit(X)
    assert_array_equal(
        model.transform(X).argmax(axis=1), cdist(X, model.components_).argmin(axis=1)
    )


def test_the_exact_update_survives_tied_singular_values():
    for size in range(2, 40):
        model = adl.KSVD(1, n_nonzero_coefs=1, update="exact", random_state=0)
        assert model.fit(np.eye(size) - 1 / size).objective_[-1] == pytest.approx(size - 2)


def test_memory_follows_the_non_zeros(rng):
    X = rng.standard_normal((20_000, 64), np.float32)
    model = adl.KSVD(512, n_nonzero_coefs=8, max_iter=2, n_jobs=1)
    tracemalloc.start()
    model.fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * X.nbytes


@given(
    shape=st.tuples(st.integers(1, 50), st.integers(1, 20), st.integers(1, 40)),
    exponent=st.integers(-25, 25),
    dtype=st.sampled_from([np.float32, np.float64]),
    learner=st.sampled_from([adl.KSVD, adl.BayesianKSVD, adl.MiniBatchKSVD]),
    observed=st.sampled_from([None, 0, 0.3, 1]),
    init=st.sampled_from(["samples", "random", "dct"]),
)
def test_any_data_gives_unit_atoms(shape, exponent, dtype, learner, observed, init):
    rng = np.random.default_rng(shape)
    X = (rng.standard_normal(shape[:2]).round() * 10.0**exponent).astype(dtype)
    mask = None if observed is None else rng.random(X.shape) < observed
    model = learner(shape[2], n_nonzero_coefs=min(3, shape[2]), init=init, max_iter=6)
    if mask is not None and not mask.any():
        with pytest.raises(ValueError, match="nothing is observed"):
            model.fit(X, mask=mask)
        return
    model.set_params(random_state=0).fit(X, mask=mask)
    assert_allclose(np.linalg.norm(model.components_, axis=1), 1, rtol=1e-5)
    assert model.objective_[-1] <= 1.001 * np.sum(X.astype(float) ** 2)
