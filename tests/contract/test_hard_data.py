"""Every coder and estimator, over shapes, layouts, units and awkward values."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import SVC

import adl
from adl._estimator.validation import as_matrix
from adl.classify.svm import solver as svm_solver
from tests.contract import dense, listed
from tests.contract.hard_data import dtypes, hard_rows, kinds, seeds, units, views
from tests.contract.test_estimators import MODELS, build, output
from tests.reference.analysis import top_k

pytestmark = [
    pytest.mark.native,
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]
sizes = st.integers(1, 40)


@pytest.mark.parametrize("case", listed("CODERS"), ids=lambda case: case.name)
@settings(max_examples=settings().max_examples // 3)
@given(seeds, sizes, st.integers(4, 70), st.integers(3, 150), kinds, kinds, dtypes, units, views)
def test_coders(case, seed, n_samples, n_features, n_atoms, kind, atom_kind, dtype, unit, view):
    X, scaled = (
        hard_rows(np.random.default_rng(seed), kind, (n_samples, n_features), dtype, own)
        for own in (1, unit)
    )
    atoms = hard_rows(np.random.default_rng(seed + 1), atom_kind, (n_atoms, n_features), dtype)
    atoms[abs(atoms).max(axis=1) < 1e-30] = 0
    codes = dense(case.encode(X, atoms, 1))
    assert np.isfinite(codes).all()
    found = dense(case.encode(view(scaled), view(atoms), unit)) / unit
    # BLAS may round the scores of equal atoms differently, so any of them may be taken.
    twins = (atoms[:, None] == atoms).all(axis=2)
    assert_allclose(found @ twins, codes @ twins, atol=1e-4 * abs(codes).max() + 1e-20)
    if case.name not in ("top-k", "soft", "masked omp"):
        errors, lengths = (np.linalg.norm(A, axis=1) for A in (X - codes @ atoms.astype(float), X))
        assert (errors <= 1.01 * lengths + 1e-20).all()


@pytest.mark.parametrize("case", MODELS, ids=lambda case: case.name)
@settings(max_examples=settings().max_examples // 10)
@given(seeds, st.integers(4, 70), sizes, st.integers(2, 4), kinds, dtypes, units, views)
def test_estimators(case, seed, n_samples, n_features, n_classes, kind, dtype, unit, view):
    shape = case.sample_shape if case.excused_checks is None else (n_features,)
    X = hard_rows(np.random.default_rng(seed), kind, (n_samples, *shape), dtype, unit)
    y = np.arange(n_samples) % n_classes
    result = output(build(case, unit).fit(X, y), X)
    assert np.isfinite(result).all()
    assert_array_equal(output(build(case, unit).fit(view(X), y), view(X)), result)


@settings(max_examples=settings().max_examples // 10)
@given(seeds, st.integers(1, 9), st.integers(1030, 1100), st.integers(1300, 1400), dtypes, units)
def test_few_samples_against_many_atoms(seed, n_samples, n_features, n_atoms, dtype, unit):
    rng = np.random.default_rng(seed)
    X, W = (rng.integers(-1, 2, (n, n_features)).astype(dtype) for n in (n_samples, n_atoms))
    codes = adl.analysis_encode(X * dtype(unit), W, n_nonzero_coefs=40)
    assert_array_equal(codes.toarray(), top_k(X @ W.T, 40) * unit)


@given(seeds, st.integers(1, 300), sizes, sizes, dtypes, units)
def test_k_means_takes_a_nearest_centre(seed, n_samples, n_features, n_atoms, dtype, unit):
    rng = np.random.default_rng(seed)
    X, centres = (hard_rows(rng, "ties", (n, n_features), dtype) for n in (n_samples, n_atoms))
    model = adl.KSVD(1, fixed_coefficient=True, max_iter=1).fit(X)
    model.components_ = centres * dtype(unit)
    distances = np.square(X[:, None] - centres).sum(axis=2)
    assert_array_equal(distances[model.transform(X * dtype(unit)) == 1], distances.min(axis=1))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("working_set", [16, 1024])
@settings(max_examples=settings().max_examples // 4)
@given(seeds, st.integers(2, 90), sizes, kinds, dtypes, units)
def test_svm_finds_the_optimum(kernel, working_set, seed, n_samples, n_features, kind, dtype, unit):
    """Up to the intercept, which is not always unique."""
    rng, y = np.random.default_rng(seed), np.arange(n_samples) % 2
    X = hard_rows(rng, kind, (n_samples, n_features), dtype)
    C, gamma = 1 / unit**2 if kernel == "linear" else 1.0, 1 / n_features
    ours = adl.SparseCodeClassifier("passthrough", kernel=kernel, C=C, gamma=gamma / unit**2)
    theirs = SVC(kernel=kernel, gamma=gamma, tol=1e-6).fit(X, y).decision_function(X)
    with mock.patch.multiple(svm_solver, _SMALL_CLASS=working_set, _WORKING_SET=working_set):
        scores = ours.fit(X * dtype(unit), y).decision_function(X * dtype(unit))
    assert_allclose(scores - scores.mean(), theirs - theirs.mean(), atol=0.05)


@given(
    st.integers(1, 600), st.integers(1, 600), st.integers(0, 9), st.sampled_from([1, 2, -1]), dtypes
)
def test_columns_become_rows(n_rows, n_columns, skipped, step, dtype):
    whole = np.arange((n_rows + skipped) * n_columns, dtype=dtype).reshape(n_columns, -1).T
    X = whole[skipped:, ::step]
    assert_array_equal(as_matrix(X), X, strict=True)
