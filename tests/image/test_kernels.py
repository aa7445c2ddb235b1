import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from adl._core import kernels
from adl.image.filters.groups import Search, Tiling
from adl.image.filters.transforms import (
    complete,
    cosine_basis,
    directional_transforms,
    learn_transforms,
)
from adl.image.smooth_fill import fill_smoothly
from tests.reference import image as reference

pytestmark = pytest.mark.native

seeds = st.integers(0, 2**32 - 1)
patch_shapes = st.tuples(st.integers(1, 12), st.integers(1, 12))
margins = st.tuples(st.integers(0, 45), st.integers(0, 45))
sizes = st.sampled_from([1, 2, 8, 32])


@given(seeds, patch_shapes, margins, sizes, st.sampled_from([1, 2, 4]), st.integers(1, 32))
def test_matching_equals_its_twin_even_on_ties(seed, shape, margin, size, n_levels, reach):
    rng = np.random.default_rng(seed)
    plane = rng.integers(n_levels, size=np.add(shape, margin)).astype(np.float32)
    tiling = Tiling(plane.shape, shape, None, None)
    ((corners, _),) = tiling.find_groups(plane, Search(size, 9, reach), [1, 2], plane, 1)
    for group in corners[:: len(corners) // 8 + 1]:
        assert_array_equal(group, reference.nearest(plane, shape, group[0], len(group), reach))


@given(
    seeds,
    st.just((8, 8)) | patch_shapes,
    margins,
    sizes,
    st.just(32) | st.integers(1, 70),
    st.booleans(),
    st.booleans(),
)
def test_shrinkage_equals_its_twin(seed, shape, margin, size, n_atoms, guided, favour_sparse):
    rng = np.random.default_rng(seed)
    plane, pilot = rng.standard_normal((2, *np.add(shape, margin)), np.float32)
    corners = rng.integers(np.add(margin, 1), size=(19, size, 2)).astype(np.intc)
    labels = rng.choice(np.uint8([0, 0, 0, 2]), 19)
    window = rng.random(shape, np.float32)
    n_parts = 1 if window.size % 2 or seed % 4 == 3 else 2
    analysis = rng.standard_normal((3, n_parts, window.size // n_parts, n_atoms), np.float32)
    matrices = analysis, rng.standard_normal(analysis.mT.shape, np.float32)
    arguments = plane, pilot if guided else None, corners, labels, *matrices, window, 3.0
    top, left, part = kernels.group_filter.shrink(*arguments, favour_sparse)
    totals = np.zeros((2, *plane.shape))
    totals[:, top : top + part.shape[1], left : left + part.shape[2]] = part
    for found, expected in zip(totals, reference.shrink(*arguments, favour_sparse), strict=True):
        assert_allclose(found, expected, atol=1e-4 * abs(expected).max())


@given(seeds, patch_shapes, st.integers(1, 9))
def test_reference_patches_cover_what_is_missing(seed, shape, stride):
    missing = np.random.default_rng(seed).random((30, 141)) < 0.005
    plane, tiling = missing.astype(np.float32), Tiling(missing.shape, shape, missing, None)
    groups = tiling.find_groups(plane, Search(2, stride, 8), [3, 5], plane, 4)
    covered = np.zeros_like(missing)
    for top, left in (corner for tile in groups for corner in tile.corners[:, 0]):
        area = np.s_[top : top + shape[0], left : left + shape[1]]
        assert missing[area].any()
        covered[area] = True
    assert covered[missing].all()


@pytest.mark.parametrize("shape", [(1, 9), (9, 1), (2, 2), (17, 22)])
@pytest.mark.parametrize("tension", [0, 0.5])
def test_smooth_fill_converges_to_the_thin_plate(rng, shape, tension):
    missing = rng.random(shape) < 0.6
    missing.flat[:2] = True, False
    plane = rng.random(shape, np.float32) * ~missing
    expected = reference.thin_plate(plane, missing, tension)
    fill_smoothly(plane, missing, tension, sweeps=400)
    assert_allclose(plane, expected, atol=1e-3)


def test_learned_dictionaries_are_orthogonal_and_sparser_than_their_start_and_the_dct():
    y, x = np.mgrid[:96, :96]
    plane = np.sin(np.where(x < 48, 0.9 * x + 0.5 * y, 0.9 * x - 0.5 * y)).astype(np.float32)
    tiling, start = Tiling(plane.shape, (8, 8), None, None), directional_transforms((8, 8))
    groups = tiling.find_groups(plane, Search(8, 4, 16), [0, 0], plane, len(start.analysis))
    ((corners, labels),), (learned,) = groups, learn_transforms(plane, tiling, groups, 0.1)
    tops, lefts = corners[:, 0].T
    assert not set(labels[lefts < 36]) & set(labels[lefts > 52])
    patches = np.lib.stride_tricks.sliding_window_view(plane, (8, 8))[tops, lefts].reshape(-1, 64)
    sizes = []
    for analysis, synthesis in (learned, start):
        atoms = reference.unfolded(synthesis)
        assert_array_equal(analysis.mT, synthesis)
        assert_allclose(atoms @ atoms.mT, np.tile(np.eye(64), (len(atoms), 1, 1)), atol=1e-5)
        assert_allclose(abs(atoms[:, 0]), 1 / 8, atol=1e-5)
        sizes.append(abs(np.einsum("gij,gj->gi", atoms[labels], patches)).sum())
    assert sizes[0] < 0.8 * sizes[1] < 0.7 * abs(patches @ cosine_basis((8, 8)).T).sum()


@pytest.mark.parametrize("n_atoms", [1, 10, 16, 50])
def test_any_given_atoms_are_completed_to_an_invertible_set(rng, n_atoms):
    atoms = rng.standard_normal((n_atoms, 16)) * rng.uniform(0.1, 9, (n_atoms, 1))
    completed = complete(np.vstack([atoms, atoms[0], np.zeros(16), np.ones(16)]))
    analysis, synthesis = completed.analysis[0, 0].T, completed.synthesis[0, 0]
    assert_allclose(analysis.T @ synthesis, np.eye(16), atol=1e-4)
    assert_allclose(analysis.sum(axis=1), 4 * np.eye(len(analysis))[0], atol=1e-5)
