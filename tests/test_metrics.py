import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from adl import metrics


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


@pytest.mark.parametrize("form", [np.array, csr_array])
def test_measures_of_codes(form):
    true, found = form([[1, 0, 2], [0, 0, -1]]), form([[3, 1, 0], [0, 0, 1]])
    assert_array_equal(metrics.atom_usage(true), [1, 0, 2])
    assert metrics.support_recovery(true, found) == 0.5
    assert metrics.relative_error([[3, 4]], form([[3, 0]]), np.eye(2)) == pytest.approx(0.8)
