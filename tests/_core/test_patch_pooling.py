import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from adl._core import kernels
from tests.reference import patch as reference
from tests.reference.analysis import top_k

pytestmark = pytest.mark.native


@given(
    shape=st.tuples(st.integers(1, 3), st.integers(1, 20), st.integers(1, 37), st.integers(1, 4)),
    side=st.integers(2, 8),
    n_atoms=st.integers(1, 70),
    cells=st.tuples(st.integers(1, 5), st.integers(1, 5)),
    levels=st.sampled_from([2, 50]),
    dtype=st.sampled_from([np.float32, np.float64]),
    seed=st.integers(0, 2**16),
)
def test_matches_the_twin(shape, side, n_atoms, cells, levels, dtype, seed):
    """Whole numbers make the scores exact, so that ties are real and frequent."""
    rng = np.random.default_rng(seed)
    images = rng.integers(levels, size=shape).astype(dtype)
    filters = rng.integers(-levels, levels, (n_atoms, side, side, shape[3])).astype(dtype)
    filters[:, 0, 0, 0] -= filters.sum(axis=(1, 2, 3))
    weights = [
        rng.integers(3, size=(count, length)).astype(dtype)
        for count, length in zip(cells, shape[1:3], strict=True)
    ]
    arguments = images, filters, rng.integers(1, n_atoms + 1), 0.5, *weights
    sums = kernels.patch_pooling.pool_codes(*arguments).swapaxes(1, 2)
    assert_allclose(sums, reference.pool_codes(*arguments), rtol=300 * np.finfo(dtype).eps)


@pytest.mark.parametrize("k", range(1, 9))
def test_network_sorts_every_binary_input(k):
    """A comparator network that sorts all inputs of two values sorts everything."""
    scores = np.array(list(itertools.product([1.0, 2.0], repeat=8)))
    filters = np.eye(9)[1:] - np.eye(9)[0]
    images = np.pad(scores, ((0, 0), (1, 0))).reshape(-1, 3, 3, 1)
    centre = np.array([[0.0, 1, 0]])
    sums = kernels.patch_pooling.pool_codes(
        images, filters.reshape(8, 3, 3, 1), k, 1, centre, centre
    )
    assert_array_equal(sums[:, 0, 0, :, 0] > 0, top_k(scores, k) > 0)


def test_mismatched_arguments_are_refused():
    with pytest.raises(ValueError, match="do not fit"):
        kernels.patch_pooling.pool_codes(
            np.ones((1, 4, 4, 1)), np.ones((8, 3, 3, 2)), 1, 1, np.ones((1, 4)), np.ones((1, 4))
        )
