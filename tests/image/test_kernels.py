from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter

from adl._core import kernels
from adl.image.filters.analysis import AnalysisFilter
from adl.image.filters.groups import Search, window_offsets
from adl.image.filters.plane_noise import correlation
from adl.image.filters.rule import Rule
from adl.image.filters.transforms import (
    atom_deviations,
    class_normals,
    complete,
    cosine_basis,
    directional_transforms,
    pixel_offsets,
)
from adl.image.inverse.smooth_fill import fill_smoothly
from adl.image.settings import check_settings
from tests.reference import image as reference

pytestmark = pytest.mark.native

seeds = st.integers(0, 2**32 - 1)
patch_shapes = st.sampled_from([(1, 8, 8), (4, 4, 4), (1, 1, 64)]) | st.tuples(
    st.integers(1, 3), st.integers(1, 7), st.integers(1, 12)
)
margins = st.tuples(st.integers(0, 4), st.integers(0, 20), st.integers(0, 45))
sizes = st.sampled_from([1, 2, 8, 32])
rules = st.sampled_from(
    [Rule(1, pooling=0.5, favour_sparse=False), Rule(0.7, 0.8, 0.2, 3, 0.4, 0.3, 0.8, 0.1, 0.05)]
)
SETTINGS = check_settings("adl", None, None, False)


def plane_corners(groups, shape):
    """Each group's corners as indices into a plane of three axes: (3, groups, size)."""
    places = np.indices(shape)
    return np.hstack([places[:, *each.box].reshape(3, -1)[:, each.corners] for each in groups])


@given(seeds, patch_shapes, margins, sizes, st.sampled_from([1, 2, 4]), st.booleans())
def test_matching_equals_its_twin_even_on_ties(seed, shape, margin, size, n_levels, penalised):
    rng = np.random.default_rng(seed)
    box = rng.integers(n_levels, size=np.add(shape, margin)).astype(np.float32)
    window = tuple(rng.integers(np.add(margin, 1)) + 1)
    size = min(size, np.prod(window))
    penalties = rng.integers(1 + 5 * penalised, size=[a.size for a in window_offsets(window)])
    leaders = np.ravel_multi_index(rng.integers(np.add(margin, 1), size=(6, 3)).T, box.shape)
    options = shape, window, size, penalties.astype(np.float32)
    groups = kernels.patch_matching.match(box, leaders.astype(np.intc), *options)
    for leader, group in zip(leaders, groups, strict=True):
        assert_array_equal(group, reference.nearest(box, shape, leader, size, window, penalties))


@given(seeds, patch_shapes, margins, sizes, st.integers(1, 70), rules, st.booleans(), st.booleans())
def test_shrinkage_equals_its_twin(seed, shape, margin, size, n_atoms, rule, piloted, uneven):
    rng = np.random.default_rng(seed)
    box, pilot, lead = rng.standard_normal((3, *np.add(shape, margin)), np.float32)
    levels = 0.5 + rng.random(box.shape, np.float32) if uneven else None
    places = rng.integers(np.add(margin, 1), size=(size, 7, 3)).T
    corners = np.ravel_multi_index(places, box.shape).astype(np.intc, order="C")
    labels = rng.choice(np.uint8([0, 0, 0, 2]), 7)
    window = reduce(np.multiply.outer, (0.1 + rng.random(side, np.float32) for side in shape))
    n_parts = 1 if window.size % 2 or seed % 4 == 3 else 2
    analysis = rng.standard_normal((3, n_parts, window.size // n_parts, n_atoms), np.float32)
    synthesis = rng.standard_normal(analysis.mT.shape, np.float32)
    deviations = 0.5 + rng.random((3, n_parts, n_atoms), np.float32)
    planes = box, pilot if piloted else None, lead if seed % 3 else None, levels
    arguments = *planes, corners, labels, analysis, synthesis, deviations, window, 3.0
    totals = kernels.group_filter.shrink(*arguments, rule._asdict())
    for found, expected in zip(totals, reference.shrink(*arguments, rule), strict=True):
        assert_allclose(found, expected, atol=2e-4 * abs(expected).max())


@pytest.mark.parametrize("shape", [(9000,), (30, 141), (141, 1), (37, 9, 40)])
@pytest.mark.parametrize("stride", [1, 3, 9])
def test_leaders_cover_what_is_missing(rng, shape, stride):
    missing = rng.random(shape) < 0.02
    plane, stage = missing.astype(np.float32), AnalysisFilter(shape, SETTINGS, missing)
    stage.n_grids = 1
    stage.regroup(plane, plane, Search(2, stride, (3, 3, 8)))
    missing, covered = missing.reshape(stage.shape), np.zeros(stage.shape, bool)
    for corner in plane_corners(stage.groups, stage.shape)[..., 0].T:
        area = tuple(map(slice, corner, corner + stage.patch))
        assert missing[area].any()
        covered[area] = True
    assert covered[missing].all()


@pytest.mark.parametrize("shape", [(1, 8, 8), (4, 4, 4), (6, 1, 4)])
def test_a_ramp_is_classed_by_its_direction(shape):
    normals = class_normals(shape)
    for label, normal in enumerate(normals):
        ramp = np.tensordot(normal, np.indices(shape), 1).astype(np.float32)
        found = kernels.group_filter.classify(ramp, np.zeros((1, 2), np.intc), shape, normals)
        assert found == label


def test_each_atom_gets_the_deviation_that_coloured_noise_has_on_it(rng):
    impulse = np.zeros((1, 32, 24))
    impulse[0, 0, 0] = 1
    blur = {"sigma": (0, 0.6, 1.2), "mode": "wrap"}
    spectrum = abs(np.fft.fftn(gaussian_filter(impulse, **blur))) ** 2
    noise = gaussian_filter(rng.standard_normal((1, 800, 800)), **blur)
    patches = (noise / noise.std()).reshape(100, 8, 100, 8).swapaxes(1, 2).reshape(-1, 64)
    covariance = correlation(spectrum, pixel_offsets((1, 8, 8)))
    for analysis, _ in (directional_transforms((1, 8, 8)), complete(rng.random((70, 64)))):
        found = atom_deviations(analysis, covariance).reshape(len(analysis), -1)
        assert_allclose(found, (reference.unfolded(analysis.mT) @ patches.T).std(2), rtol=0.05)


@pytest.mark.parametrize("shape", [(9,), (1, 9), (9, 1), (2, 2), (17, 22), (5, 6, 7)])
@pytest.mark.parametrize("tension", [0, 0.5])
def test_smooth_fill_converges_to_the_thin_plate(rng, shape, tension):
    missing = rng.random(shape) < 0.6
    missing.flat[:2] = True, False
    plane = rng.random(shape, np.float32) * ~missing
    expected = reference.thin_plate(plane, missing, tension)
    fill_smoothly(plane, missing, 400, tension)
    assert_allclose(plane, expected, atol=1e-3)


def test_learned_dictionaries_are_orthogonal_and_sparser_than_their_start_and_the_dct():
    y, x = np.mgrid[:96, :96]
    plane = np.sin(np.where(x < 48, 0.9 * x + 0.5 * y, 0.9 * x - 0.5 * y)).astype(np.float32)
    stage, start = AnalysisFilter(plane.shape, SETTINGS), directional_transforms((1, 8, 8))
    stage.regroup(plane, plane, Search(8, 3, (16, 16)))
    stage.learn(plane, 0.1)
    learned, labels = stage.transforms[0], np.concatenate([each.labels for each in stage.groups])
    _, tops, lefts = plane_corners(stage.groups, stage.shape)[..., 0]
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
