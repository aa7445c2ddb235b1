import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.sparse import coo_matrix, csc_array, csr_array

from adl.coding.decode import decode

pytestmark = pytest.mark.native


def with_long_indices(codes):
    codes = csr_array(codes)
    codes.indices, codes.indptr = codes.indices.astype(np.int64), codes.indptr.astype(np.int64)
    return codes


@given(
    shape=st.tuples(st.integers(1, 60), st.integers(1, 200), st.integers(1, 90)),
    density=st.sampled_from([0, 0.02, 0.3, 1]),
    dtype=st.sampled_from([np.float32, np.float64, np.int16]),
    store=st.sampled_from(
        [np.array, np.asfortranarray, csr_array, csc_array, coo_matrix, with_long_indices]
    ),
)
def test_is_the_matrix_product(shape, density, dtype, store):
    rng = np.random.default_rng(shape)
    codes = rng.integers(-9, 10, shape[:2]) * (rng.random(shape[:2]) < density)
    atoms = rng.integers(-9, 10, shape[1:]).astype(float)
    decoded = decode(store(codes.astype(dtype)), atoms, None)
    assert decoded.dtype == (np.float32 if dtype == np.float32 else np.float64)
    assert_array_equal(decoded, codes @ atoms)


@pytest.mark.parametrize("store", [np.array, csr_array])
def test_many_chunks(rng, store):
    codes = rng.integers(-9, 10, (9000, 60)) * (rng.random((9000, 60)) < 0.2)
    atoms = rng.integers(-9, 10, (60, 150)).astype(float)
    assert_array_equal(decode(store(codes), atoms, 2), codes @ atoms)


@pytest.mark.parametrize(("part", "value"), [("indices", 3), ("indices", -1), ("indptr", 9)])
def test_a_corrupt_sparse_array_is_refused(part, value):
    codes = csr_array(np.eye(3))
    getattr(codes, part)[1] = value
    with pytest.raises(ValueError, match="out of range"):
        decode(codes, np.eye(3), None)


@pytest.mark.parametrize("store", [np.array, csr_array])
@pytest.mark.parametrize(
    ("code", "atom", "cause"),
    [(np.nan, 1, "X contains NaN"), (1, np.inf, "dictionary contains inf"), (1e300, 1e9, "large")],
)
def test_a_result_that_is_not_finite_is_explained(store, code, atom, cause):
    with pytest.raises(ValueError, match=cause):
        decode(store(np.full((9, 3), float(code))), np.full((3, 20), float(atom)), None)
