import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import coo_matrix, csc_array, csr_array
from scipy.spatial.distance import cdist

from adl import metrics
from tests.contract import layouts


def test_nearest_atoms_across_chunks(rng):
    D = rng.standard_normal((1500, 9))
    cosines = abs(1 - cdist(D, D, "cosine")) - np.eye(len(D))
    indices, sizes = metrics.nearest_atoms(D)
    assert_array_equal(indices, cosines.argmax(axis=1))
    assert_allclose(sizes, cosines.max(axis=1))


def test_three_equiangular_lines_meet_the_welch_bound():
    angles = np.pi * np.arange(3) / 3
    D = np.column_stack([np.cos(angles), np.sin(angles)]) * [[1], [-2], [3]]
    assert metrics.coherence(D) == pytest.approx(metrics.welch_bound(3, 2)) == 0.5
    assert metrics.coherence(D[:1]) == metrics.welch_bound(2, 2) == 0


def test_atom_recovery_ignores_order_sign_and_length():
    learned = [[0, -3, 0], [1, 0, 0.2]]
    assert metrics.atom_recovery(np.eye(3), learned) == pytest.approx(1 / 3)
    assert metrics.atom_recovery(np.eye(3), learned, threshold=0.95) == pytest.approx(2 / 3)
    with pytest.raises(ValueError, match="features"):
        metrics.atom_recovery(np.eye(2), learned)


@pytest.mark.parametrize("form", [np.array, csr_array, csc_array, coo_matrix])
def test_measures_of_codes(form):
    true, found = form([[1, 0, 2], [0, 0, -1]]), form([[3, 1, 0], [0, 0, 1]])
    assert_array_equal(metrics.atom_usage(true), [1, 0, 2])
    assert metrics.support_recovery(true, found) == 0.5
    assert metrics.relative_error([[3, 4]], form([[3, 0]]), np.eye(2)) == pytest.approx(0.8)


@given(
    st.sampled_from([1, 7, 300, 9000]),
    st.sampled_from([1, 5, 300]),
    st.sampled_from([("f4", 1e-25), ("f4", 1e25), ("f8", 1e-200), ("f8", 1e200), ("i2", 1)]),
    st.sampled_from([np.asarray, np.asfortranarray, csr_array]),
)
def test_codes_of_any_shape_and_scale(n_samples, n_atoms, scale, form):
    rng, (dtype, unit) = np.random.default_rng(0), scale
    A, B = rng.integers(-1, 2, (2, n_samples, n_atoms), np.int8)
    X, D = rng.integers(1, 9, (n_samples, 6)), rng.standard_normal((n_atoms, 6))
    signals, true, codes = ((unit * M.astype(float)).astype(dtype) for M in (X, A, B))
    assert_array_equal(metrics.atom_usage(form(codes)), abs(B).sum(axis=0))
    shared = abs(A * B).sum() / (A | B).astype(bool).sum() if (A | B).any() else 1
    assert metrics.support_recovery(true, form(codes)) == shared
    error = np.linalg.norm(X - B @ D) / np.linalg.norm(X)
    assert metrics.relative_error(signals, form(codes), D) == pytest.approx(error, rel=1e-4)


@pytest.mark.parametrize(("dtype", "unit"), [("f4", 1e-42), ("f4", 1e37), ("f8", 1e200), ("u1", 1)])
def test_atoms_of_any_scale_with_ties_and_zeros(dtype, unit):
    D = (unit * np.tile([[0, 0], [1, 0], [0, 2]], (2000, 1))).astype(dtype)
    indices, cosines = metrics.nearest_atoms(D)
    assert_array_equal(indices, [1, 4, 5] + 1999 * [0, 1, 2])
    assert_array_equal(cosines, 2000 * [0, 1, 1])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_dictionary_recovers_itself_exactly(rng, dtype):
    D = rng.standard_normal((200, 500)).astype(dtype)
    assert metrics.atom_recovery(D, -3 * D, threshold=1) == 1


def test_sparse_codes_are_left_as_they_are():
    codes = csr_array(([1.0, 0, 2, -1], [2, 1, 0, 2], [0, 4]))  # unsorted, with a zero and a pair
    assert_array_equal(metrics.atom_usage(codes), [1, 0, 0])
    assert metrics.support_recovery(codes, csr_array([[1, 1, 0]])) == 0.5
    assert_array_equal(codes.indices, [2, 1, 0, 2])


@pytest.mark.parametrize(
    ("measure", "names"),
    [
        (metrics.coherence, ["D"]),
        (metrics.nearest_atoms, ["D", "others"]),
        (metrics.atom_recovery, ["true", "learned"]),
        (metrics.atom_usage, ["codes"]),
        (metrics.support_recovery, ["true_codes", "codes"]),
        (metrics.relative_error, ["X", "codes", "D"]),
    ],
)
def test_layouts_and_bad_input(measure, names, rng, tmp_path):
    given = dict(zip(names, rng.integers(-2, 3, (3, 5, 5)).astype(float), strict=False))
    for name, array in given.items():
        for form in layouts(array, tmp_path).values():
            assert_allclose(measure(**given | {name: form}), measure(**given))
        for bad in (array * np.nan, array + np.inf, array[:0], array[0]):
            with pytest.raises(ValueError, match=f"^{name} (contains|must be)"):
                measure(**given | {name: bad})
