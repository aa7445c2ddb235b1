import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data

import adl
from adl.coding.collect import collect_codes
from adl.coding.dictionary import Dictionary
from adl.coding.omp import OMP
from adl.metrics import atom_recovery
from adl.synthesis.prior import Prior
from tests.reference.planted import planted

pytestmark = pytest.mark.native
LEARNERS = [adl.KSVD, adl.BayesianKSVD, adl.MiniBatchKSVD]


def blocks(name):
    picture = getattr(data, name)()[:296, :384].astype(float)
    return adl.image.extract_patches(picture, 8, stride=8).reshape(-1, 64)


def hidden_error(X, filled, mask):
    return np.sqrt(np.mean((filled - X)[~mask] ** 2))


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(("name", "missing"), [("camera", 0.75), ("coins", 0.5), ("brick", 0.8)])
def test_fills_beat_the_blocks_means_however_many_passes(rng, learner, name, missing):
    X = blocks(name)
    mask = rng.random(X.shape) > missing
    errors = []
    for passes in (1, 8, 30):
        model = learner(121, n_nonzero_coefs=3, init="dct", max_iter=passes, random_state=0)
        codes = model.fit_transform(np.where(mask, X, np.nan), mask=mask)
        errors.append(hidden_error(X, model.inverse_transform(codes), mask))
    assert max(errors) < hidden_error(X, X.mean(axis=1, where=mask, keepdims=True), mask)
    assert errors[2] < 1.04 * min(errors)


@pytest.mark.parametrize(
    ("learner", "name", "missing", "options"),
    [
        (adl.KSVD, "camera", 0.5, {}),  # an atom can flee into one block's gaps
        (adl.KSVD, "gravel", 0.8, {"n_nonzero_coefs": 8}),
        (adl.KSVD, "text", 0.75, {"init": "samples"}),
        (adl.BayesianKSVD, "grass", 0.75, {}),
    ],
)
def test_few_blocks_are_not_overfitted(learner, name, missing, options):
    picture = getattr(data, name)()[:200, :320].astype(float)
    X = adl.image.extract_patches(picture, 8, stride=8).reshape(-1, 64)
    mask, errors = np.random.default_rng(1).random(X.shape) > missing, []
    model = learner(121, n_nonzero_coefs=3, init="dct", random_state=0).set_params(**options)
    for passes in (1, 10, 40):
        codes = model.set_params(max_iter=passes).fit_transform(X, mask=mask)
        errors.append(hidden_error(X, model.inverse_transform(codes), mask))
    assert max(errors) < hidden_error(X, X.mean(axis=1, where=mask, keepdims=True), mask)
    assert errors[2] < 1.04 * min(errors)


def test_planted_atoms_are_found_with_half_missing(rng):
    X, D, _ = planted(rng, 5000, 32, 64, 4, snr_db=30)
    model = adl.KSVD(64, n_nonzero_coefs=4, random_state=0).fit(X, mask=rng.random(X.shape) < 0.5)
    assert atom_recovery(D, model.components_) > 0.9


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_shrunk_codes_are_ridge_regressions(rng, dtype):
    X, D, _ = planted(rng, 40, 21, 30, 3, snr_db=10)
    mask, prior = rng.random(X.shape) < 0.6, Prior(rng.random(30), 0.2, 0.6)
    coder = prior.coder(X.astype(dtype), Dictionary(D, dtype), OMP(4), mask, 1)
    for x, seen, code in zip(X, mask, collect_codes(coder, sparse=False), strict=True):
        A = D[code != 0][:, seen]
        squares = np.linalg.lstsq(A.T, x[seen])[1][0]
        strength = (squares / 0.2**2 + 10) / (seen.sum() - 4 + 10) * (1 - seen.mean())
        ridges = np.diag(strength * prior.ridges[code != 0])
        assert_allclose(code[code != 0], np.linalg.solve(A @ A.T + ridges, A @ x[seen]), atol=1e-4)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_samples_code_depends_on_neither_the_others_nor_saving(rng, tmp_path, learner):
    X = blocks("coins")[:300]
    mask = rng.random(X.shape) < np.linspace(0.2, 0.9, len(X))[:, None]
    model = learner(20, n_nonzero_coefs=3, max_iter=3, random_state=0).fit(X, mask=mask)
    codes = model.transform(X, mask=mask)
    assert_allclose(model.transform(X[:30], mask=mask[:30]), codes[:30])
    adl.save(model, tmp_path / "model.adl")
    assert_array_equal(adl.load(tmp_path / "model.adl").transform(X, mask=mask), codes)
