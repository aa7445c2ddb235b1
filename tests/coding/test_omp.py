from functools import partial

import numpy as np
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import orthogonal_mp

import adl
from adl._core import kernels
from adl.coding.dictionary import Dictionary
from tests.contract.users_data import atoms_like, peaks, signals_like, unit_rows
from tests.reference import pursuits
from tests.reference.planted import planted, unit_atoms

pytestmark = pytest.mark.native


@pytest.fixture(params=["gram", "residual"])
def path(request, monkeypatch):
    gram, saving = Dictionary.gram, np.inf if request.param == "gram" else 0
    monkeypatch.setattr(Dictionary, "gram", lambda D, _, n_jobs: gram(D, saving, n_jobs))


def residual_norms(X, D, codes):
    return np.linalg.norm(X - codes.astype(float) @ D, axis=1)


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("shared", [0, 0.15, 1], ids=["incoherent", "mixed", "coherent"])
@pytest.mark.parametrize("shape", [(7, 5, 3), (64, 300, 10), (200, 777, 40)])
def test_agrees_with_scikit_learn(rng, shape, shared):
    n_features, n_atoms, k = shape
    D = unit_atoms(rng, n_atoms, n_features) + shared * unit_atoms(rng, n_atoms, 4) @ unit_atoms(
        rng, 4, n_features
    )
    D /= np.linalg.norm(D, axis=1, keepdims=True)
    X = rng.standard_normal((140, n_features))
    expected = orthogonal_mp(D.T, X.T, n_nonzero_coefs=k, precompute=True).T
    assert_allclose(adl.omp(X, D, n_nonzero_coefs=k).toarray(), expected, atol=1e-10)
    single = adl.omp(X.astype(np.float32), D, n_nonzero_coefs=k).toarray()
    assert np.isclose(single, expected, atol=1e-4).all(axis=1).mean() > 0.97


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("selection", ["omp", "ols"])
@pytest.mark.parametrize(("limit", "bound"), [(9, None), (None, 2.5), (6, 3.5)])
def test_agrees_with_twin(rng, selection, limit, bound):
    D = rng.standard_normal((70, 24)) * rng.uniform(0.01, 100, (70, 1))
    X = rng.standard_normal((20, 24))
    codes = adl.omp(X, D, n_nonzero_coefs=limit, max_residual=bound, selection=selection)
    expected = [pursuits.omp(x, D, limit or 24, bound or 0, selection) for x in X]
    assert_allclose(codes.toarray(), expected, atol=1e-10)


@pytest.mark.parametrize("selection", ["omp", "ols"])
@pytest.mark.parametrize("bound", [None, 1.5])
def test_masks_agree_with_twin(rng, selection, bound):
    X, D = rng.standard_normal((135, 30)), rng.standard_normal((45, 30))
    mask = rng.random(X.shape) < 0.6
    mask[0] = False
    X[~mask] = np.nan
    codes = adl.omp(X, D, n_nonzero_coefs=5, max_residual=bound, selection=selection, mask=mask)
    expected = [
        pursuits.omp(x, D, 5, bound or 0, selection, m) for x, m in zip(X, mask, strict=True)
    ]
    assert_allclose(codes.toarray(), expected, atol=1e-10)


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("selection", ["omp", "ols"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exactly_sparse_signals_get_no_extra_atoms(rng, dtype, selection):
    X, D, truth = planted(rng, 100, 128, 600, 3)
    codes = adl.omp(X.astype(dtype), D, n_nonzero_coefs=12, selection=selection)
    assert_array_equal(codes.toarray() != 0, truth != 0)


@pytest.mark.usefixtures("path")
def test_a_bound_far_below_the_signal_is_met_in_single_precision(rng):
    X, D, _ = planted(rng, 200, 32, 64, 3, snr_db=70)
    X = (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32)
    codes, exact = (adl.omp(x, D, max_residual=2e-4) for x in (X, X.astype(float)))
    assert residual_norms(X, D, codes).max() <= 2.01e-4
    assert codes.nnz == pytest.approx(exact.nnz, rel=0.02)


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("n_atoms", [40, 600])
def test_ties_go_to_the_lowest_index(n_atoms):
    D = np.tile(np.eye(20), (n_atoms // 20, 1))
    assert_array_equal(adl.omp(np.ones((1, 20)), D, n_nonzero_coefs=9).indices, np.arange(9))


def screened_problem(shape, kind):
    n_features, n_atoms = shape
    rng = np.random.default_rng(shape)
    A = rng.standard_normal((n_atoms + 6, n_features))
    twins = A[np.arange(len(A)) // 3] + 1e-8 * A
    A = {"offset": A + 10, "smooth": A.cumsum(axis=1), "near duplicates": twins}.get(kind, A)
    X = A[:6] + rng.standard_normal((6, n_features))
    if kind == "nearly sparse":
        X = 1e-4 * X + rng.standard_normal((6, n_atoms)) * (rng.random(n_atoms) < 0.01) @ A[6:]
    return X, Dictionary(A[6:], float, reused=True).unit


def chosen_atoms(X, D, k, least_squares, gram=None, coarse=None):
    indices = np.zeros(len(X) * k, np.int32)
    code = np.empty(len(indices), X.dtype), indices, np.full(len(X), ~0, np.int32)
    if gram is not None:
        assert kernels.omp.with_gram(X, D.atoms, gram, coarse, k, 0, least_squares, *code) >= 0
    singles = D.singles if gram is None else None
    options = D.precision, singles, None, None, k, 0, least_squares
    assert kernels.omp.without_gram(X, D.atoms, *options, *code) == 0
    return indices[: code[2].sum()]


shapes = st.tuples(st.integers(2, 300), st.integers(2, 1500))
kinds = st.sampled_from(["normal", "offset", "smooth", "near duplicates", "nearly sparse"])


@given(shapes, kinds)
@example((300, 1500), "normal")
@example((700, 700), "nearly sparse")
def test_screening_in_low_precision_never_changes_the_choice(shape, kind):
    (X, D), k = screened_problem(shape, kind), min(shape) // 4 + 1
    choose = partial(chosen_atoms, X, D, k, False)
    exact = choose(D.gram(0, 1))
    assert_array_equal(choose(D.gram(0, 1), D.coarse_gram), exact)
    assert_array_equal(choose(), exact)


@given(shapes, kinds, st.floats(0.1, 0.9))
@example((300, 1500), "normal", 0.6)
def test_screening_never_changes_the_choice_of_least_squares(shape, kind, share):
    # Gains tie to rounding among near duplicates, and among all atoms once the span is complete.
    (X, D), k = screened_problem(shape, kind), max(1, int(share * min(shape)))
    alike = 3 if kind == "near duplicates" else 1
    choose = partial(chosen_atoms, X, D, k, True, D.gram(0, 1))
    assert_array_equal(choose(D.coarse_gram) // alike, choose() // alike)


@pytest.mark.parametrize("least_squares", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("kind", "n_atoms", "n_features", "k"),
    [
        ("signs", 250, 66000, 20),
        ("0/1", 300, 20000, 12),
        ("normal", 1500, 2000, 50),
        ("patches", 600, 1024, 12),
    ],
)
def test_screens_on_long_atoms(rng, kind, n_atoms, n_features, k, dtype, least_squares):
    atoms = atoms_like(rng, kind, n_atoms, n_features)
    X = signals_like(rng, "noisy", 8, atoms, k).astype(dtype)
    D = Dictionary(atoms, dtype, reused=True).unit
    choose = partial(chosen_atoms, X, D, k, least_squares, D.gram(0, 1))
    assert len(choose()) == len(X) * k
    assert_array_equal(choose(D.coarse_gram), choose())


@pytest.mark.parametrize("selection", ["omp", "ols"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exact_fits_over_two_valued_atoms(rng, dtype, selection):
    D = atoms_like(rng, "0/1", 60, 16384)
    truth = rng.permuted(np.tile(np.r_[1.0, 2, 3, np.zeros(57)], (12, 1)), axis=1)
    X = (truth @ D).astype(dtype)
    codes = adl.omp(X, D, mask=rng.random(X.shape) < 0.8, selection=selection)
    assert codes.nnz == 3 * len(X)
    assert_allclose(codes.toarray(), truth, atol=1e-4)
    for i in range(len(D)):
        code = adl.omp(D[i : i + 1].astype(dtype), D, n_nonzero_coefs=5, selection=selection)
        assert_array_equal(code.indices, [i])


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("selection", ["omp", "ols"])
@pytest.mark.parametrize(("dtype", "worst"), [(np.float32, 0.07), (np.float64, 0.050001)])
def test_noise_is_fitted_over_shifted_peaks(rng, dtype, worst, selection):
    D = unit_rows(np.vstack([peaks(400, range(400), width) for width in (5, 15)]))
    X = unit_rows(signals_like(rng, "exact", 6, D, 6)) + unit_rows(rng.normal(size=(6, 400))) / 10
    codes = adl.omp(X.astype(dtype), D, max_residual=0.05, selection=selection)
    assert residual_norms(X, D, codes).max() < worst


def test_a_signal_within_the_bound_gets_no_atom():
    assert adl.omp([[3, 4]], np.eye(2), max_residual=5).nnz == 0
    assert adl.omp([[3, 4]], np.eye(2), max_residual=4.9).nnz == 1


@given(
    shape=st.tuples(st.integers(1, 60), st.integers(1, 40), st.integers(1, 700)),
    rank=st.integers(1, 50),
    exponents=st.tuples(st.integers(-25, 25), st.integers(-8, 8)),
    dtype=st.sampled_from([np.float32, np.float64]),
    selection=st.sampled_from(["omp", "ols"]),
    masked=st.booleans(),
)
def test_no_limit_reaches_least_squares(shape, rank, exponents, dtype, selection, masked):
    n_samples, n_features, n_atoms = shape
    rng = np.random.default_rng(shape)
    basis = np.linalg.qr(rng.standard_normal((n_features, rank)))[0].T
    D = rng.integers(-2, 3, (n_atoms, len(basis))) @ basis
    # A Gram matrix resolves only directions stronger than the root of the precision.
    singular = np.linalg.svd(D, compute_uv=False)
    weak = singular / max(singular[0], 1)
    assume(not ((weak > 1e-10) & (weak < 20 * np.finfo(dtype).eps ** 0.5)).any())
    X = rng.integers(-2, 3, (n_samples, n_features)).astype(float)
    mask = np.ones(X.shape, bool) if masked else None
    unit, atom_unit = 10.0 ** np.array(exponents)
    codes = adl.omp(
        (X * unit).astype(dtype), D * atom_unit, max_residual=0, selection=selection, mask=mask
    )
    reached = residual_norms(X, D, codes.astype(float) * (atom_unit / unit))
    best = np.linalg.norm(X - X @ np.linalg.pinv(D, rtol=1e-10) @ D, axis=1)
    assert_allclose(reached, best, atol=30 * np.finfo(dtype).eps ** 0.5)


@pytest.mark.parametrize(
    "options",
    [
        {"n_nonzero_coefs": 0},
        {"n_nonzero_coefs": 5},
        {"max_residual": -1},
        {"selection": "best"},
        {"mask": np.ones((3, 3), bool)},
        {"mask": np.full((2, 3), 0.5)},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        adl.omp(np.ones((2, 3)), np.ones((4, 3)), **options)
