import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from adl._core import kernels
from adl.image.groups import find_groups, patches_touching
from adl.image.smooth_fill import fill_smoothly
from adl.image.transforms import complete, cosine_basis, learn_transforms
from tests.reference import image as reference

pytestmark = pytest.mark.native

seeds = st.integers(0, 2**32 - 1)
patch_shapes = st.tuples(st.integers(1, 12), st.integers(1, 12))
margins = st.tuples(st.integers(0, 45), st.integers(0, 45))
sizes = st.sampled_from([1, 2, 8, 32])


@given(seeds, patch_shapes, margins, sizes, st.sampled_from([1, 2, 4]))
def test_matching_equals_its_twin_even_on_ties(seed, shape, margin, size, n_levels):
    rng = np.random.default_rng(seed)
    plane = rng.integers(n_levels, size=np.add(shape, margin)).astype(np.float32)
    corners = find_groups(plane, shape, size, 9, (1, 2), None, None).corners
    for group in corners[:: len(corners) // 8 + 1]:
        assert_array_equal(group, reference.nearest(plane, shape, group[0], len(group)))


@given(seeds, patch_shapes, margins, sizes, st.integers(1, 70), st.booleans(), st.booleans())
def test_shrinkage_equals_its_twin(seed, shape, margin, size, n_atoms, guided, favour_sparse):
    rng = np.random.default_rng(seed)
    plane, pilot = rng.standard_normal((2, *np.add(shape, margin)), np.float32)
    corners = rng.integers(np.add(margin, 1), size=(19, size, 2)).astype(np.intc)
    labels = rng.choice(np.uint8([0, 0, 0, 2]), 19)
    matrices = rng.standard_normal((2, 3, n_atoms, shape[0] * shape[1]), np.float32)
    window = rng.random(shape, np.float32)
    arguments = plane, pilot if guided else None, corners, labels, *matrices, window, 3.0
    top, left, part = kernels.group_filter.shrink(*arguments, favour_sparse)
    totals = np.zeros((2, *plane.shape))
    totals[:, top : top + part.shape[1], left : left + part.shape[2]] = part
    for found, expected in zip(totals, reference.shrink(*arguments, favour_sparse), strict=True):
        assert_allclose(found, expected, atol=1e-4 * abs(expected).max())


@given(seeds, patch_shapes, st.integers(1, 9))
def test_reference_patches_cover_what_is_missing(seed, shape, stride):
    missing = np.random.default_rng(seed).random((30, 41)) < 0.02
    wanted = patches_touching(missing, shape)
    groups = find_groups(missing.astype(np.float32), shape, 2, stride, (3, 5), wanted, None)
    covered = np.zeros_like(missing)
    for top, left in groups.corners[:, 0]:
        area = np.s_[top : top + shape[0], left : left + shape[1]]
        assert missing[area].any()
        covered[area] = True
    assert covered[missing].all()


@pytest.mark.parametrize("shape", [(1, 9), (9, 1), (2, 2), (17, 22)])
def test_smooth_fill_converges_to_the_biharmonic_one(rng, shape):
    missing = rng.random(shape) < 0.6
    missing.flat[:2] = True, False
    plane = rng.random(shape, np.float32) * ~missing
    expected = reference.biharmonic(plane, missing)
    fill_smoothly(plane, missing, sweeps=400)
    assert_allclose(plane, expected, atol=1e-3)


def test_learned_dictionaries_are_orthogonal_and_sparser_than_the_dct():
    y, x = np.mgrid[:64, :64]
    plane = np.sin(np.where(x < 32, 0.9 * x + 0.5 * y, 0.9 * x - 0.5 * y)).astype(np.float32)
    groups = find_groups(plane, (8, 8), 8, 4, (0, 0), None, None)
    ((analysis, _, labels),) = learn_transforms(plane, groups, 0.1, None)
    assert_allclose(analysis @ analysis.mT, np.tile(np.eye(64), (len(analysis), 1, 1)), atol=1e-5)
    tops, lefts = groups.corners[:, 0].T
    assert not set(labels[lefts < 24]) & set(labels[lefts > 32])
    patches = np.lib.stride_tricks.sliding_window_view(plane, (8, 8))[tops, lefts].reshape(-1, 64)
    learned = np.einsum("gij,gj->gi", analysis[labels], patches)
    assert abs(learned).sum() < 0.7 * abs(patches @ cosine_basis((8, 8)).T).sum()


@pytest.mark.parametrize("n_atoms", [1, 10, 16, 50])
def test_any_given_atoms_are_completed_to_an_invertible_set(rng, n_atoms):
    atoms = rng.standard_normal((n_atoms, 16)) * rng.uniform(0.1, 9, (n_atoms, 1))
    (analysis,), (synthesis,) = complete(np.vstack([atoms, atoms[0], np.zeros(16), np.ones(16)]))
    assert_allclose(analysis.T @ synthesis, np.eye(16), atol=1e-4)
    assert_allclose(analysis.sum(axis=1), 4 * np.eye(len(analysis))[0], atol=1e-5)
