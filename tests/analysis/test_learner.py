import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.stats import ortho_group
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier

from adl import ADL
from adl._numeric.linalg import unit_rows
from adl._numeric.row_sums import RowSums
from adl.analysis.penalties import Penalty, Weights
from adl.analysis.statistics import coding_statistics
from adl.coding.analysis import Threshold
from tests.reference import analysis as reference

pytestmark = pytest.mark.native

seeds = st.integers(0, 2**32 - 1)


def planted(rng, n_samples=3000):
    basis = ortho_group.rvs(12, random_state=0)
    return reference.top_k(rng.standard_normal((n_samples, 12)), 2) @ basis, basis


@given(seeds, st.integers(1, 1100), st.integers(1, 40), st.integers(1, 70), st.floats(0, 1))
def test_statistics_match_numpy(seed, n, d, n_atoms, share):
    rng = np.random.default_rng(seed)
    X, W = rng.standard_normal((n, d)), rng.standard_normal((n_atoms, d))
    for threshold in Threshold(max(1, int(share * n_atoms)), 0.0), Threshold(0, 9 * share):
        actual = coding_statistics(RowSums(X, 1), W, threshold)
        for ours, theirs in zip(actual, reference.statistics(X, W, *threshold), strict=True):
            assert_allclose(ours, theirs, rtol=1e-9, atol=1e-8)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1, 1), (193, 3), (513, 17), (1100, 40)])
def test_coherence_counts_every_close_pair(rng, shape, dtype):
    W = unit_rows(rng.choice([-1, 1], (shape[0], 1)) + rng.standard_normal(shape) / 1.5)
    value = Penalty(W.astype(dtype), Weights(0, 1, 0), None).value
    assert value == pytest.approx(reference.penalty(W, 0, 1), rel=1e3 * float(np.finfo(dtype).eps))


@pytest.mark.parametrize("n_atoms", [3, 4, 9])
def test_penalty_gradient_matches_finite_differences(rng, n_atoms):
    W = unit_rows(1 + rng.standard_normal((n_atoms, 4)) / 2)
    move = rng.standard_normal(W.shape)
    move -= np.vecdot(move, W)[:, None] * W
    weights = Weights(1.5, 4.0, 0.3)
    penalty = Penalty(W, weights, 1)
    assert penalty.partners.any()
    assert penalty.value == pytest.approx(reference.penalty(W, *weights))
    ahead, behind = (reference.penalty(W + h * move, *weights) for h in (1e-6, -1e-6))
    slope = 2 * np.vdot(penalty.half_derivatives()[0], move)
    assert slope == pytest.approx((ahead - behind) / 2e-6, rel=1e-5)


@given(
    seeds,
    st.tuples(st.integers(1, 60), st.integers(1, 30), st.integers(1, 40)),
    st.sampled_from(["random", "pca", "dct"]),
    st.sampled_from(["auto", 0.1]),
    st.sampled_from([None, 0.5]),
)
def test_objective_is_true_and_falls(seed, shape, init, logdet_weight, alpha):
    n, d, n_atoms = shape
    X = np.random.default_rng(seed).standard_normal((n, d)) + 1
    model = ADL(n_atoms, alpha=alpha, init=init, logdet_weight=logdet_weight, max_iter=6)
    W = model.set_params(frobenius_weight=0.2, random_state=seed).fit(X).components_
    assert_allclose(np.linalg.norm(W, axis=1), 1)
    assert (np.diff(model.objective_) <= 0).all()
    _, misfit = reference.statistics(X, W, 0 if alpha else max(1, n_atoms // 10), alpha or 0)
    if n_atoms < d and logdet_weight == "auto":  # the atoms' own span
        W = W @ np.linalg.svd(W, full_matrices=False)[2].T
    expected = misfit + reference.penalty(W, model.logdet_weight_, model.coherence_weight_, 0.2)
    assert model.objective_[-1] == pytest.approx(expected, rel=1e-6, abs=1e-6)


@given(seeds, st.integers(1, 40), st.integers(1, 20), st.integers(1, 30), st.integers(-15, 15))
def test_single_precision_on_rank_deficient_data(seed, n, d, n_atoms, exponent):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 2)) @ rng.standard_normal((2, d)) * 10.0**exponent
    model = ADL(n_atoms, max_iter=8, random_state=seed).fit(X.astype(np.float32))
    assert_allclose(np.linalg.norm(model.components_, axis=1), 1, rtol=1e-5)
    assert np.isfinite(model.objective_).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_recovers_a_planted_transform(rng, dtype):
    X, basis = planted(rng)
    model = ADL(n_nonzero_coefs=2, max_iter=200, random_state=0).fit(X.astype(dtype))
    assert np.abs(model.components_ @ basis.T).max(axis=0).min() > 0.999
    assert model.n_iter_ < 200


def test_partial_fit_recovers_it_too(rng):
    X, basis = planted(rng, 40_000)
    model = ADL(n_nonzero_coefs=2, random_state=0)
    for batch in np.split(X, 200):
        model.partial_fit(batch)
    assert np.abs(model.components_ @ basis.T).max(axis=0).min() > 0.99
    assert model.n_iter_ == 200


def test_a_bad_step_shows_in_the_objective(rng, monkeypatch):
    X, basis = planted(rng)

    def spoil(dictionary, cross):
        dictionary.V = unit_rows(dictionary.V + next(sizes) * rng.standard_normal((12, 12)))

    monkeypatch.setattr("adl.analysis.update.Descent.descend", spoil)
    model = ADL(n_nonzero_coefs=2, init=basis, max_iter=1)
    sizes = iter([0, 0.1])
    still, spoiled = (model.fit(X).objective_[-1] for _ in range(2))
    assert spoiled > still + 1


def test_wide_data_takes_the_same_steps(rng):
    X = rng.standard_normal((10, 40))
    model = ADL(6, logdet_weight=2.0, max_iter=5, random_state=0)
    padded = np.vstack([X, np.zeros((30, 40))])
    # The preconditioner depends on the basis of the null space, so only nearly the same.
    assert model.fit(X).objective_ == pytest.approx(model.fit(padded).objective_, rel=0.2)


def test_few_atoms_keep_the_signal():
    X, y = load_digits(return_X_y=True)
    codes = ADL(24, n_nonzero_coefs=12, random_state=0).fit_transform(X)
    assert KNeighborsClassifier().fit(codes[::2], y[::2]).score(codes[1::2], y[1::2]) > 0.9


def test_a_singular_start_gains_rank(rng):
    model = ADL(init=np.ones((5, 5)), n_nonzero_coefs=2).fit(rng.standard_normal((200, 5)))
    assert np.linalg.cond(model.components_) < 3


def test_warm_start_continues(rng):
    X, _ = planted(rng)
    model = ADL(max_iter=3, warm_start=True, random_state=0)
    first = model.fit(X).objective_
    assert model.fit(X).objective_[0] < first[-1]
    with pytest.raises(ValueError, match="n_components changed"):
        model.set_params(n_components=5).fit(X)


def test_outputs(rng, capsys):
    X, _ = planted(rng, 50)
    model = ADL(20, n_nonzero_coefs=20, max_iter=2, verbose=True).fit(X)
    assert "ADL" in capsys.readouterr().err
    assert model.get_feature_names_out()[-1] == "adl19"
    dense = model.transform(X)
    sparse = model.set_params(sparse_output=True).transform(X)
    assert isinstance(sparse, csr_array)
    assert_array_equal(sparse.toarray(), dense)
    for codes in (dense, sparse):
        assert_allclose(model.inverse_transform(codes), X, atol=1e-10)


@pytest.mark.parametrize(("unit", "message"), [(1e25, "too large"), (1e-25, "too small")])
def test_units_beyond_the_precision_are_refused(rng, unit, message):
    with pytest.raises(ValueError, match=message):
        ADL().fit((rng.random((9, 4)) * unit).astype(np.float32))


def test_too_large_a_request_states_its_size():
    with pytest.raises(MemoryError, match="GiB"):
        ADL(10**12).fit(np.eye(4))


def test_a_small_fixed_weight_does_not_stall():
    X = 16 * load_digits().data[:400]  # some pixels are always zero
    model = ADL(100, logdet_weight=0.1, max_iter=20, random_state=0).fit(X)
    assert model.n_iter_ == 20
    assert model.objective_[-1] < model.objective_[0] / 2


@pytest.mark.parametrize("shape", [(200, 30), (12, 90)])
@pytest.mark.parametrize("logdet_weight", ["auto", 3.0])
def test_learning_on_the_axes_alone_changes_nothing(rng, monkeypatch, shape, logdet_weight):
    X = rng.standard_normal(shape) * rng.uniform(1, 3, shape[1])
    model = ADL(8, n_nonzero_coefs=2, logdet_weight=logdet_weight, max_iter=4, random_state=0)
    atoms, objective = model.fit(X).components_, model.objective_
    monkeypatch.setattr("adl.analysis.learner._PROJECTED_BYTES", 0)
    assert_allclose(model.fit(X).components_, atoms, atol=1e-8)
    assert_allclose(model.objective_, objective)
