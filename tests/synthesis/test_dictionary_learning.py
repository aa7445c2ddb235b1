import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import adl
from adl.metrics import atom_recovery
from tests.reference.online import alternate, mixtures, objective
from tests.reference.planted import planted, unit_atoms

pytestmark = pytest.mark.native
POSITIVE = {"positive_code": True, "positive_dict": True}


def learner(*arguments, **options):
    return adl.DictionaryLearning(*arguments, **{"random_state": 0} | options)


def cost(X, atoms, alpha, positive=False):
    return objective(X, adl.lasso(X, atoms, alpha=alpha, positive=positive).toarray(), atoms, alpha)


@pytest.mark.parametrize("positive", [False, True])
def test_the_first_update_is_the_papers(rng, positive):
    X, start = rng.standard_normal((300, 12)) + 0.2, abs(unit_atoms(rng, 8, 12))
    model = learner(alpha=0.5, init=start, positive_code=positive, positive_dict=positive)
    assert_allclose(model.partial_fit(X).components_, alternate(X, start, 0.5, positive), atol=1e-4)
    assert model.objective_ == pytest.approx([cost(X, start, 0.5, positive)])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("l2_weight", "masked"), [(0, False), (0.5, False), (0.2, True)])
def test_objective_codes_and_score_agree(rng, l2_weight, masked, dtype):
    X = planted(rng, 700, 16, 20, 3, snr_db=20)[0].astype(dtype)
    mask = rng.random(X.shape) < 0.8 if masked else None
    model = learner(20, alpha=0.2, l2_weight=l2_weight, max_iter=3).fit(X, mask=mask)
    codes, atoms = model.transform(X, mask=mask), model.components_
    expected = adl.lasso(X, atoms, alpha=0.2, l2_weight=l2_weight, mask=mask).toarray()
    assert_allclose(codes, expected, atol=1e-4)
    total = objective(X, codes, atoms, 0.2, l2_weight, mask if masked else True)
    assert model.objective_[-1] == pytest.approx(total, rel=1e-4)
    assert model.score(X, mask=mask) == pytest.approx(-total / len(X), rel=1e-4)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", [(100_000, 3, 2), (5000, 100, 4), (200, 30, 3), (600, 3000, 3)])
def test_defaults_unmix_few_features_and_many(shape, seed):
    X, atoms = mixtures(np.random.default_rng(1), *shape)
    model = learner(len(atoms), alpha=0.02, random_state=seed, **POSITIVE).fit(X)
    assert model.n_iter_ < model.max_iter
    assert model.components_.min() >= 0
    assert model.transform(X).min() >= 0
    assert cost(X, model.components_, 0.02, True) < 1.0005 * cost(X, atoms, 0.02, True)
    assert atom_recovery(atoms, model.components_) == 1


@pytest.mark.parametrize("batch_size", [None, 32])
def test_recovers_a_planted_dictionary(rng, batch_size):
    X, atoms, _ = planted(rng, 5000, 32, 64, 4, snr_db=20)
    assert atom_recovery(atoms, learner(64, batch_size=batch_size).fit(X).components_) >= 0.9


@pytest.mark.parametrize("batch", [50, 10_000])
def test_recovers_it_from_a_stream(rng, batch):
    X, atoms, _ = planted(rng, 30_000, 20, 40, 3, snr_db=20)
    model = learner(40, alpha=0.2)
    for start in range(0, len(X), batch):
        model.partial_fit(X[start : start + batch])
    assert atom_recovery(atoms, model.components_) >= 0.9
    assert (model.n_samples_seen_, model.n_iter_) == (len(X), len(X) // batch)


def test_learns_around_missing_entries(rng):
    X, atoms, _ = planted(rng, 4000, 30, 40, 2)
    mask = rng.random(X.shape) < 0.6
    model = learner(40).fit(np.where(mask, X, np.nan), mask=mask)
    assert atom_recovery(atoms, model.components_) >= 0.9


@pytest.mark.parametrize(("count", "factor"), [(25, 150), (1, 1e6), (150, 20)])
def test_gross_rows_do_not_take_the_atoms(rng, count, factor):
    X, atoms, _ = planted(rng, 5000, 32, 64, 4, snr_db=30)
    X[rng.choice(len(X), count, replace=False)] = factor * X.std() * rng.normal(size=(count, 32))
    model = learner(64).fit(X)
    assert atom_recovery(atoms, model.components_) >= 0.9
    assert 0.15 < model.alpha_ < 0.25


def test_positive_atoms_suit_negative_samples_if_codes_have_signs(rng):
    X, atoms = mixtures(rng, 1000, 20, 3)
    model = learner(3, positive_dict=True).fit(-X)
    assert model.components_.min() >= 0
    assert atom_recovery(atoms, model.components_) == 1


@pytest.mark.parametrize("init", ["samples", "random", "dct"])
def test_any_start_is_made_positive(rng, init):
    X, atoms = mixtures(rng, 1000, 20, 3)
    model = learner(3, init=init, **POSITIVE).fit(X)
    assert model.components_.min() >= 0
    assert atom_recovery(atoms, model.components_) == 1


def test_unused_atoms_are_put_to_work(rng):
    X, atoms = mixtures(rng, 1000, 20, 3)
    start = np.vstack([atoms[:2], -atoms[2]])
    kept, moved = (
        learner(init=start, positive_code=True, replace_atoms=flag).fit(X).components_
        for flag in (False, True)
    )
    assert_allclose(kept[2], start[2])
    assert (moved @ atoms.T).max(axis=0).min() > 0.99


def test_a_warm_start_goes_on_with_new_batches(rng):
    X = planted(rng, 20_000, 20, 40, 3, snr_db=10)[0]
    model = learner(40, alpha=0.2, max_iter=1, warm_start=True)
    costs = [cost(X, model.fit(X).components_, 0.2) for _ in range(3)]
    assert costs == sorted(costs, reverse=True)
    assert model.n_samples_seen_ == 3 * 16 * 512


def test_good_atoms_are_not_split(rng):
    X, atoms, _ = planted(rng, 20_000, 20, 40, 3, snr_db=10)
    model = learner(alpha=0.2, init=atoms, max_iter=2).fit(X)
    assert cost(X, model.components_, 0.2) < cost(X, atoms, 0.2)


def test_a_stream_goes_on_from_edited_atoms(rng):
    X, atoms, _ = planted(rng, 500, 20, 10, 2)
    model = learner(10, alpha=0.1, init="random").partial_fit(X)
    model.components_[:] = atoms
    assert_allclose(model.partial_fit(X).components_, atoms, atol=0.05)


def test_the_usual_alpha_is_kept_for_later_batches(rng):
    X = rng.standard_normal((200, 9))
    model = learner(4).partial_fit(0 * X).partial_fit(X).partial_fit(5 * X)
    assert model.alpha_ == pytest.approx(0.1 * np.sqrt(np.mean(X**2) * 9))


def test_a_nan_is_found_in_a_row_that_no_batch_holds(rng):
    X = rng.random((200_000, 3))
    X[123_456, 1] = np.nan
    with pytest.raises(ValueError, match="X contains NaN"):
        learner(2, alpha=0.1, max_iter=1).fit(X)


def test_sparse_samples_give_the_same_atoms(rng):
    X = rng.random((900, 12)) * (rng.random((900, 12)) < 0.3)
    dense, sparse = (learner(6, max_iter=2).fit(A).components_ for A in (X, csr_array(X)))
    assert_array_equal(sparse, dense)
