"""Learners on data like users', judged by NumPy in float64 from their output alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.stats import ortho_group
from skimage import data
from sklearn.datasets import load_digits

import adl
from adl._numeric.gross_rows import length_limit
from adl.metrics import atom_recovery
from tests.reference import analysis
from tests.reference.ksvd import sweep
from tests.reference.planted import planted

pytestmark = pytest.mark.native
SYNTHESIS = [adl.KSVD, adl.BayesianKSVD, adl.MiniBatchKSVD]


def patches(name, side):
    picture = getattr(data, name)().astype(float)
    return adl.image.extract_patches(picture, side, stride=5).reshape(-1, side**2)


def with_gross_rows(rng, X, count=25, factor=150):
    gross = factor * X.std() * rng.standard_normal((count, X.shape[1]))
    return rng.permutation(np.vstack([X, gross]))


@pytest.fixture(params=["two-valued", "patches", "offset", "gross rows"])
def samples(request, rng):
    X = planted(rng, 1000, 25, 30, 3, snr_db=20)[0]
    return {
        "two-valued": lambda: (X > 0.1) * 1.0,
        "patches": lambda: patches("camera", 5)[::7],
        "offset": lambda: X / X.std() + 1000,
        "gross rows": lambda: with_gross_rows(rng, X, 5),
    }[request.param]()


@pytest.fixture(params=[np.float32, np.float64])
def X(request, samples):
    return samples.astype(request.param)


def coding_error(model, X):
    codes, atoms = model.transform(X).astype(float), model.components_.astype(float)
    return np.sum((X - codes @ atoms) ** 2)


def updated_error(model, X, start, n_sweeps):
    """What the model's atoms leave, with the coefficients that NumPy's twin of one pass finds."""
    support = adl.omp(X, start, n_nonzero_coefs=3).toarray()
    lengths = np.linalg.norm(X.astype(float), axis=1, keepdims=True)
    limit = length_limit(lengths[:, 0])
    scales = np.where(lengths > limit, 3 * lengths / limit, 1)
    atoms, codes = start.astype(float), support / scales
    levels = getattr(model, "thresholds_", None)
    for _ in range(n_sweeps):
        atoms, codes = sweep(X / scales, atoms, codes, thresholds=levels, support=support)
    return np.sum((X - scales * codes @ model.components_) ** 2)


def test_adl_records_the_objective_of_its_atoms(X):
    values = []
    for passes in (1, 2, 4, 8):
        model = adl.ADL(30, n_nonzero_coefs=4, max_iter=passes, random_state=0).fit(X)
        W, rows = model.components_.astype(float), X.astype(float)
        W /= np.linalg.norm(W, axis=1, keepdims=True)
        lengths = np.linalg.norm(rows, axis=1)
        gross = lengths > model.max_length_
        rows[gross] *= model.max_length_ / 3 / lengths[gross, None]
        misfit = analysis.statistics(rows, W, 4, 0)[1]
        values.append(misfit + analysis.penalty(W, model.logdet_weight_, model.coherence_weight_))
        assert model.objective_[-1] == pytest.approx(values[-1], abs=1e-3 * misfit)
    assert (np.diff(values) < 0).all()


def test_k_svd_records_about_the_error_of_its_atoms(X):
    """Only about: the record is of the updated coefficients, and ``transform`` pursues afresh."""
    model = adl.KSVD(30, n_nonzero_coefs=3, max_iter=30, random_state=0).fit(X)
    assert model.objective_[-1] == pytest.approx(coding_error(model, X), rel=0.15)


def test_bayesian_k_svd_records_the_error_of_the_coefficients_that_it_keeps(X):
    start = adl.KSVD(30, n_nonzero_coefs=3, max_iter=5, random_state=0).fit(X).components_
    model = adl.BayesianKSVD(n_nonzero_coefs=3, init=start, max_iter=1, replace_atoms=False).fit(X)
    assert_allclose(model.objective_, updated_error(model, X, start, 2), rtol=5e-3)


def test_a_pass_records_exactly_the_error_of_its_update(X):
    start = adl.KSVD(30, n_nonzero_coefs=3, max_iter=5, random_state=0).fit(X).components_
    model = adl.KSVD(n_nonzero_coefs=3, init=start, max_iter=1, replace_atoms=False).fit(X)
    assert_allclose(model.objective_, updated_error(model, X, start, 1), rtol=5e-3)


def test_a_batch_records_the_error_of_the_atoms_before_it(X):
    model = adl.MiniBatchKSVD(30, n_nonzero_coefs=3, batch_size=len(X), random_state=0).fit(X)
    before = coding_error(model, X)
    assert model.partial_fit(X).objective_[-1] == pytest.approx(before, rel=5e-3)


def test_k_means_records_the_distances_to_its_centres(X):
    model = adl.KSVD(8, fixed_coefficient=True, max_iter=300, tol=0, random_state=0).fit(X)
    squares = cdist(X, model.components_, "sqeuclidean")
    assert_allclose(squares[model.transform(X) == 1], squares.min(axis=1), rtol=1e-5)
    assert model.objective_[-1] == pytest.approx(squares.min(axis=1).sum(), rel=1e-4)


@pytest.mark.parametrize("learner", SYNTHESIS)
@pytest.mark.parametrize(("count", "factor"), [(25, 150), (1, 1e6), (150, 20)])
def test_gross_rows_do_not_take_the_atoms(rng, learner, count, factor):
    X, D, _ = planted(rng, 5000, 32, 64, 4, snr_db=30)
    model = learner(64, n_nonzero_coefs=4, random_state=0)
    least = 0.8 if learner is adl.MiniBatchKSVD else 0.95  # its ten passes vary with the seed
    assert atom_recovery(D, model.fit(with_gross_rows(rng, X, count, factor)).components_) > least


@pytest.mark.parametrize("route", ["memory", "dask", "stream"])
def test_gross_rows_do_not_take_the_analysis_atoms(rng, route):
    basis = ortho_group.rvs(12, random_state=0)
    X = with_gross_rows(rng, analysis.top_k(rng.standard_normal((5000, 12)), 2) @ basis)
    model = adl.ADL(n_nonzero_coefs=2, random_state=0)
    if route == "stream":
        for batch in np.array_split(X, 250):
            model.partial_fit(batch)
    else:
        model.fit(X if route == "memory" else pytest.importorskip("dask.array").from_array(X, 3000))
    assert atom_recovery(basis, model.components_) == 1


def test_one_gross_row_is_found_among_many(rng):
    X = rng.standard_normal((100_000, 4))
    X[54_321] *= 1e4
    assert 4 < adl.ADL(max_iter=1).fit(X).max_length_ < 7


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_gross_rows_do_not_spoil_kernel_features(rng, kernel):
    X, errors = load_digits().data[:400], []
    for rows in (X, with_gross_rows(rng, X, 8)):
        model = adl.KernelADL(kernel=kernel, n_landmarks=100, max_iter=5, random_state=0).fit(rows)
        errors.append(np.std(model.inverse_transform(model.transform(X)) - X))
    assert errors[1] < 1.1 * errors[0]


def test_gross_images_do_not_change_patch_filters():
    images = load_digits().images[:100]
    scales = np.where(np.arange(100) < 3, 2.0**20, 1)[:, None, None]
    model = adl.PatchADL(8, patch_size=3, n_patches=500, max_iter=3, random_state=0)
    assert_allclose(model.fit(images).components_, model.fit(images * scales).components_)


@pytest.mark.parametrize("name", ["camera", "moon", "text", "page", "coins"])
def test_no_patch_of_a_picture_is_gross(name):
    X = patches(name, 8)
    assert length_limit(X.std(axis=1)) == length_limit(np.linalg.norm(X, axis=1)) == np.inf


@pytest.mark.parametrize("learner", SYNTHESIS)
@pytest.mark.parametrize("n_offsets", [1, 3])
def test_an_offset_costs_no_more_in_single_precision(rng, learner, n_offsets):
    X = planted(rng, 3000, 32, 40, 3, snr_db=20)[0]
    X = X / X.std() + 1000 * rng.choice(rng.choice([-1, 1], (n_offsets, 32)), len(X))
    model = learner(48, n_nonzero_coefs=4, max_iter=20, random_state=0)
    single, double = (coding_error(model.fit(A), A) / X.size for A in (X.astype(np.float32), X))
    assert single**0.5 < min(1.25 * double**0.5, 0.25)


@pytest.mark.parametrize(
    "model",
    [adl.ADL(), adl.KernelADL(), adl.PatchADL(), adl.SRCClassifier(), *(L() for L in SYNTHESIS)],
    ids=lambda model: type(model).__name__,
)
def test_masked_dask_arrays_are_refused(rng, model):
    X = rng.random((20, 8, 8) if isinstance(model, adl.PatchADL) else (20, 8))
    hidden = pytest.importorskip("dask.array").from_array(np.ma.masked_less(X, 0.1), 10)
    with pytest.raises(ValueError, match="masked entries"):
        model.fit(hidden, np.arange(20) % 2)


@pytest.mark.parametrize(
    "model", [adl.PatchADL(8, n_patches=200, image_shape=(8, 8)), adl.KernelADL(n_landmarks=16)]
)
def test_atoms_of_other_spaces_do_not_restore_pictures(rng, model):
    model.set_params(max_iter=1).fit(rng.random((30, 64)))
    with pytest.raises(ValueError, match="do not apply to plain patches"):
        adl.image.denoise(rng.random((20, 20)), 0.1, dictionary=model)
