"""Every coder on data like users', at sizes that reach each of its paths."""

from unittest import mock

import numpy as np
import pytest

from adl._core import kernels
from tests.contract import certificates, fuzz
from tests.contract.users_data import ATOM_KINDS, SIGNAL_KINDS, atoms_like, signals_like

pytestmark = [pytest.mark.native, pytest.mark.filterwarnings("error")]
each_kind = pytest.mark.parametrize("kind", ATOM_KINDS)
each_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def spy(module, name):
    return mock.patch.object(module, name, wraps=getattr(module, name))


def problem(kind, n_samples, n_atoms, n_features, dtype):
    """Signals of every kind, interleaved."""
    rng = np.random.default_rng(0)
    D = atoms_like(rng, kind, n_atoms, n_features)
    parts = [signals_like(rng, signals, -(-n_samples // 4), D) for signals in SIGNAL_KINDS]
    return np.stack(parts, axis=1).reshape(-1, n_features)[:n_samples].astype(dtype), D


OMP_PATHS = {  # rows, atoms, features, and the numbers of steps
    "gram": (200, 40, 24, range(2, 25)),
    "screened": (120, 1100, 80, (64, 65, 66, 80)),
    "residual": (4, 900, 48, range(1, 49)),
    "masked": (12, 100, 32, range(1, 33)),
}


@each_kind
@each_dtype
@pytest.mark.parametrize("selection", ["omp", "ols"])
@pytest.mark.parametrize("path", OMP_PATHS)
def test_no_step_of_omp_raises_the_residual(rng, kind, dtype, selection, path):
    *shape, sizes = OMP_PATHS[path]
    X, D = problem(kind, *shape, dtype)
    mask = rng.random(X.shape) < 0.7 if path == "masked" else None
    with spy(kernels.omp, "with_gram") as with_gram:
        residuals = certificates.check_omp(X, D, sizes, mask, selection)
    screened = {call.args[3] is not None for call in with_gram.call_args_list}
    assert screened == {"gram": {False}, "screened": {True}}.get(path, set())
    assert (residuals[::4] <= 1e-4 * certificates.norms(X[::4])).all()  # the exact mixes


@each_kind
@each_dtype
@pytest.mark.parametrize("selection", ["omp", "ols"])
@pytest.mark.parametrize("share", [0.09, 1e-4])
def test_omp_meets_its_bound(kind, dtype, selection, share):
    X, D = problem(kind, 100, 150, 48, dtype)
    certificates.check_bounded_omp(X, D, share * certificates.norms(X[1:2])[0], selection)


@each_dtype
def test_coherent_atoms_pass_from_the_gram_matrix_to_the_residual(dtype):
    X, D = problem("decays", 200, 40, 24, dtype)
    with spy(kernels.omp, "with_gram") as first, spy(kernels.omp, "without_gram") as second:
        certificates.check_omp(X, D, [24])
    assert first.call_count == second.call_count > 0


@each_kind
@each_dtype
@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize(("n_samples", "n_atoms", "gram"), [(100, 120, True), (4, 900, False)])
def test_the_lasso_is_optimal(kind, dtype, positive, n_samples, n_atoms, gram):
    X, D = problem(kind, n_samples, n_atoms, 40, dtype)
    with spy(kernels.lasso, "penalised") as kernel:
        for share in (0.1, 1e-3, 1e-6, 0):
            certificates.check_lasso(X, D, share * abs(D @ X[1]).max(), positive)
    assert (kernel.call_args_list[0].args[2] is not None) == gram


@each_kind
@each_dtype
def test_no_penalty_reaches_non_negative_least_squares(kind, dtype):
    certificates.check_nnls(*problem(kind, 4, 384, 465, dtype))


@each_kind
@each_dtype
@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("masked", [False, True])
def test_weights_ridges_and_masks(rng, kind, dtype, positive, masked):
    X, D = problem(kind, 40, 70, 24, dtype)
    mask = rng.random(X.shape) < 0.7 if masked else None
    top, ridge = abs(D @ X[1]).max(), 0.01 * D[0] @ D[0]
    for shape, l2_weight in ((), ridge), (70, 0), (70, ridge), ((40, 70), 0):
        alpha = top * rng.choice([0, 0.01, 0.1], shape)
        certificates.check_lasso(X, D, alpha, positive, l2_weight, mask)


@each_kind
@each_dtype
@pytest.mark.parametrize(("n_atoms", "n_features"), [(1, 5), (4, 3), (10, 40), (90, 20)])
def test_codes_that_sum_to_one(rng, kind, dtype, n_atoms, n_features):
    X, D = problem(kind, 40, n_atoms, n_features, dtype)
    for mask in (None, rng.random(X.shape) < 0.7):
        certificates.check_simplex(np.vstack([X[:20], X[20:] / 3]), D, mask)


@pytest.mark.parametrize("kind", ["0/1", "peaks", "decays", "patches", "normal"])
@each_dtype
@pytest.mark.parametrize("n_atoms", [1, 2, 3, 4])
def test_few_atoms_are_coded_across_rows(rng, kind, dtype, n_atoms):
    X, D = problem(kind, 1037, n_atoms, 20, dtype)
    X[::3] *= rng.choice([0, 0.3, -1], (len(X[::3]), 1)).astype(dtype)
    top = abs(D @ X[1]).max()
    with spy(kernels.few_atoms, "encode") as kernel:
        for positive in (False, True):
            certificates.check_lasso(X, D, 0.05 * top, positive)
            certificates.check_lasso(X, D, top * rng.random(n_atoms) / 9, positive, 0.1)
        certificates.check_simplex(X, D)
        certificates.check_nnls(X, D)
    assert kernel.call_count == 6


@each_kind
@each_dtype
@pytest.mark.parametrize("selection", ["omp", "ols"])
@pytest.mark.parametrize("masked", [False, True])
def test_no_step_of_non_negative_omp_raises_the_residual(rng, kind, dtype, selection, masked):
    X, D = problem(kind, 40, 60, 20, dtype)
    mask = rng.random(X.shape) < 0.7 if masked else None
    certificates.check_omp(X, D, range(1, 21), mask, selection, positive=True)


@each_kind
@pytest.mark.parametrize("positive", [False, True])
def test_basis_pursuit_has_the_norm_of_linear_programming(rng, kind, positive):
    D = atoms_like(rng, kind, 150, 48)
    certificates.check_basis_pursuit(signals_like(rng, "exact", 3, D), D, positive)


@each_kind
@each_dtype
@pytest.mark.parametrize("share", [None, 1e-2, 1e-5])
def test_bayesian_pursuit_fits_its_support(kind, dtype, share):
    X, D = problem(kind, 24, 150, 48, dtype)
    certificates.check_bayesian(X, D, share and share * float(X[1].std()))


@each_kind
@each_dtype
@pytest.mark.parametrize("rough", [None, np.int16, np.float32])
def test_top_k_keeps_the_largest(kind, dtype, rough):
    X, W = problem(kind, 300, 700, 200, dtype)
    with (
        mock.patch("adl.coding.analysis._shortlist_dtype", return_value=rough),
        spy(kernels.screened_top_k, "encode") as screened,
    ):
        certificates.check_top_k(X, W, 8)
    assert screened.called == (rough is not None)


def test_least_squares_selection_leaves_room_for_other_atoms():
    """Gains alone would lead so near to dependence that every further atom is refused."""
    fuzz.greedy(np.random.default_rng(101628))


@pytest.mark.parametrize("seed", range(2 * len(fuzz.JOBS)))
def test_the_fuzzers_first_jobs(seed):
    fuzz.run(seed)
