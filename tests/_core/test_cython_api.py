"""The exported functions, called through their C addresses with buffers of the least size."""

import ctypes

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import adl
import adl.cython_api
from tests.contract.hard_data import dtypes, hard_rows, kinds, seeds, units
from tests.reference import analysis as reference

pytestmark = pytest.mark.native
OK, BAD_ARGUMENT, WORK_TOO_SMALL, NOT_FINITE = range(4)
SCALARS = {"Py_ssize_t": ctypes.c_ssize_t, "float": ctypes.c_float, "double": ctypes.c_double}
sizes = st.integers(1, 70)

capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
capsule_address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def call(name, *arguments):
    """A capsule's name is its function's C signature."""
    if isinstance(arguments[0], np.ndarray):
        name = f"__pyx_fuse_{int(arguments[0].dtype == np.float64)}{name}"
    capsule = adl.cython_api.__pyx_capi__[name]
    result, _, parameters = capsule_name(capsule).decode().rstrip(")").partition(" (")
    types = [
        ctypes.c_void_p if "*" in text else SCALARS.get(text, ctypes.c_int)
        for text in [result, *parameters.split(", ")]
    ]
    function = ctypes.CFUNCTYPE(*types)(capsule_address(capsule, capsule_name(capsule)))
    return function(*(a.ctypes.data if isinstance(a, np.ndarray) else a for a in arguments))


def fenced(size, dtype):
    """A buffer with no special alignment, full of rubbish, between entries that must not change."""
    return np.full(size + 65, np.nan if np.dtype(dtype).kind == "f" else -7, dtype)[1:-64]


def assert_fences_stand(*buffers):
    for buffer in buffers:
        assert_array_equal(np.r_[buffer.base[:1], buffer.base[-64:]], fenced(65, buffer.dtype))


def codes_from(name, arguments, shape, most, work_size):
    dtype, size = arguments[0].dtype, shape[0] * most
    buffers = values, indices, counts, _ = [
        fenced(*kind) for kind in [(size, dtype), (size, "i"), (shape[0], "i"), (work_size, dtype)]
    ]
    assert call(name, *arguments, *buffers, work_size - 1) == WORK_TOO_SMALL
    status = call(name, *arguments, *buffers, work_size)
    assert_fences_stand(*buffers)
    if status != OK:
        return status
    codes, rows = np.zeros(shape, dtype), np.repeat(np.arange(shape[0]), counts)
    assert (np.diff(rows * shape[1] + indices[: len(rows)]) > 0).all()
    codes[rows, indices[: len(rows)]] = values[: len(rows)]
    return codes


def analysis_encode(X, W, k, alpha):
    work_size = call("analysis_work_size", len(X), len(W))
    arguments = X, *X.shape, W, len(W), k, alpha
    return codes_from("analysis_encode", arguments, (len(X), len(W)), k or len(W), work_size)


def omp(X, D, k, least_squares=False):
    prepared = fenced(call("omp_prepared_size", *D.shape), D.dtype)
    if status := call("omp_prepare", D, *D.shape, prepared, len(prepared)):
        return status
    assert_fences_stand(prepared)
    arguments = X, *X.shape, prepared, len(D), k, 0.0, least_squares
    work_size = call("omp_work_size", *X.shape, len(D), k)
    return codes_from("omp", arguments, (len(X), len(D)), k, work_size)


def lasso(X, D, alpha, l2_weight=0.0, positive=False):
    prepared = fenced(call("lasso_prepared_size", *D.shape), D.dtype)
    if status := call("lasso_prepare", D, *D.shape, prepared, len(prepared)):
        return status
    assert_fences_stand(prepared)
    arguments = X, *X.shape, prepared, len(D), alpha, l2_weight, positive
    work_size, most = (
        call("lasso_work_size", *X.shape, len(D)),
        len(D) if l2_weight else min(D.shape),
    )
    return codes_from("lasso", arguments, (len(X), len(D)), most, work_size)


@given(seeds, sizes, sizes, sizes, kinds, dtypes, st.sampled_from([0, 0.3]), st.booleans())
def test_lasso(seed, n_samples, n_features, n_atoms, kind, dtype, l2_weight, positive):
    rng = np.random.default_rng(seed)
    X = hard_rows(rng, kind, (n_samples, n_features), dtype)
    D = hard_rows(rng, "normal", (n_atoms, n_features), dtype)
    expected = adl.lasso(X, D, alpha=0.5, l2_weight=l2_weight, positive=positive)
    assert_allclose(lasso(X, D, 0.5, l2_weight, positive) @ D, expected @ D, atol=1e-3)


@given(seeds, st.integers(1, 700), st.floats(0, 1), kinds, dtypes, units)
def test_thresholds(seed, n, share, kind, dtype, unit):
    scores = hard_rows(np.random.default_rng(seed), kind, (1, n), dtype, unit)
    k, alpha, work = max(1, int(share * n)), dtype(share * unit), call("threshold_work_size", n)
    kept = codes_from("top_k", (scores, n, k), (1, n), k, work)
    assert_array_equal(kept, reference.top_k(scores, k))
    shrunk = codes_from("soft_threshold", (scores, n, alpha), (1, n), n, work)
    assert_array_equal(shrunk, reference.soft_threshold(scores, alpha))


@given(seeds, st.integers(1, 600), sizes, sizes, st.floats(0, 1), dtypes, units)
def test_analysis_encode(seed, n_samples, n_features, n_atoms, share, dtype, unit):
    rng, k = np.random.default_rng(seed), max(1, int(share * n_atoms))
    X = hard_rows(rng, "ties", (n_samples, n_features), dtype, unit)
    W = hard_rows(rng, "ties", (n_atoms, n_features), dtype)
    assert_array_equal(analysis_encode(X, W, k, 0), reference.top_k(X @ W.T, k))
    assert_array_equal(analysis_encode(X, W, 0, unit), reference.soft_threshold(X @ W.T, unit))


@given(
    seeds,
    sizes,
    sizes,
    st.integers(1, 300),
    st.integers(1, 12),
    kinds,
    dtypes,
    units,
    st.booleans(),
)
def test_omp(seed, n_samples, n_features, n_atoms, k, kind, dtype, unit, least_squares):
    rng, k = np.random.default_rng(seed), min(k, n_atoms, n_features)
    X = hard_rows(rng, kind, (n_samples, n_features), dtype, unit)
    D = hard_rows(rng, "uneven", (n_atoms, n_features), dtype)
    selection = "ols" if least_squares else "omp"
    both = omp(X, D, k, least_squares), adl.omp(X, D, n_nonzero_coefs=k, selection=selection)
    found, expected = (np.linalg.norm(X - codes @ D.astype(float), axis=1) for codes in both)
    assert_allclose(found, expected, atol=unit * np.finfo(dtype).eps ** 0.35)


@given(seeds, sizes, sizes, kinds, dtypes, units)
def test_atom_update_lowers_the_error(seed, n_users, n_features, kind, dtype, unit):
    rng = np.random.default_rng(seed)
    X = hard_rows(rng, kind, (2 * n_users, n_features), dtype, unit)
    atom, rows = np.full(n_features, n_features**-0.5, dtype), np.arange(0, len(X), 2, dtype="i")
    coefs, residuals = X[rows] @ atom, X.copy()
    residuals[rows] -= np.outer(coefs, atom)
    before = np.linalg.norm(residuals / unit)
    work = fenced(call("atom_update_work_size", n_features), dtype)
    arguments = atom, n_features, residuals, len(X), rows, coefs, n_users, 3
    assert call("update_atom", *arguments, work, len(work)) == OK
    assert_fences_stand(work)
    assert np.linalg.norm(atom) == pytest.approx(1, abs=1e-5)
    assert np.linalg.norm(residuals / unit) <= before + 1e-4
    residuals[rows] += np.outer(coefs, atom)
    assert_allclose(residuals, X, atol=1e-4 * unit)


@pytest.mark.parametrize("encode", [omp, lasso, lambda X, W, k: analysis_encode(X, W, k, 0)])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("n_samples", [1, 40])
def test_statuses(rng, encode, bad, n_samples):
    X, D = rng.standard_normal((n_samples, 9)), rng.standard_normal((20, 9))
    for matrix in (X, D):
        kept, matrix[-1, -1] = matrix[-1, -1], bad
        assert encode(X, D, 3) == NOT_FINITE
        matrix[-1, -1] = kept


@pytest.mark.parametrize("k", [0, 6])
def test_impossible_sparsity(k):
    assert call("top_k", np.ones(5), 5, k, None, None, None, None, 10**6) == BAD_ARGUMENT
