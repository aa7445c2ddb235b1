import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage import data
from skimage.restoration import inpaint_biharmonic

from adl.image import inpaint
from adl.image.inverse.holes import find_holes
from adl.image.inverse.matched_fill import _Sources, _whole_windows
from bench.cases.image import psnr, with_noise
from bench.inverse import error_over_line, with_gaps, with_hole

TILES = with_noise(np.tile(data.astronaut()[100:121, 190:207], (7, 9, 1)), 3)


@pytest.mark.parametrize("clean", [TILES, data.brick()[:200, :200] * 1.0], ids=["tiles", "brick"])
def test_a_repeating_texture_is_carried_across_a_wide_hole(clean):
    missing = with_hole(clean.shape[:2], 60)
    damaged = np.where(missing.T, np.nan, clean.T).T
    result = inpaint(damaged, n_jobs=1)
    assert_array_equal(result[~missing], clean[~missing])
    assert_array_equal(result, inpaint(damaged, n_jobs=3))
    peer = inpaint_biharmonic(clean, missing, channel_axis=-1 if clean.ndim == 3 else None)
    assert psnr(result, clean) > psnr(peer, clean) + 6


def test_holes_at_the_border_and_among_scattered_loss(rng):
    clean, missing = TILES[..., 1], rng.random(TILES.shape[:2]) < 0.2
    missing[:40, :40] = missing[90:120, 100:] = True
    result, start = (inpaint(clean, missing, n_rounds=n) for n in (None, 0))
    assert psnr(result, clean) > psnr(start, clean) + 10


def test_a_hole_in_a_volume(rng):
    clean, missing = np.tile(rng.uniform(0, 255, (5, 6, 7)), (7, 6, 5)), with_hole((35, 36, 35), 10)
    assert abs(inpaint(clean, missing) - clean)[missing].mean() < 10


def test_an_irregular_texture_gets_its_grain():
    clean, missing = data.grass()[:160, :160] * 1.0, with_hole((160, 160), 50)
    ours, true = (
        (each - ndimage.gaussian_filter(each, 1))[65:95, 65:95].std()
        for each in (inpaint(clean, missing), clean)
    )
    assert 0.5 < ours / true < 1.2


@pytest.mark.parametrize("channels", [slice(3), 1])
def test_a_corner_in_a_gap_is_not_blurred_away(channels):
    clean, missing = data.astronaut()[:64, :64, channels], np.zeros((64, 64), bool)
    missing[8:16, :16] = True
    result, start = (inpaint(clean, missing, n_rounds=n) for n in (None, 0))
    assert psnr(result, clean * 1.0) >= psnr(start, clean * 1.0)


@pytest.mark.parametrize("width", [8, 30, 150])
def test_gaps_in_a_signal_of_uneven_beats(rng, width):
    phase = np.cumsum(1 + 3 * ndimage.gaussian_filter1d(rng.standard_normal(8000), 200)) / 15
    clean = np.exp(4 * np.cos(phase)) + 10 * np.sin(2 * phase) + rng.normal(0, 0.1, 8000)
    missing = with_gaps(8000, width)
    assert error_over_line(inpaint(clean, missing), clean, missing) < 0.4
    assert error_over_line(inpaint(clean[None], missing[None])[0], clean, missing) < 0.4


def test_gaps_in_an_electrocardiogram(data_dir):
    clean = np.load(data_dir / "ecg.npy")[:40_000]
    missing = with_gaps(len(clean), 30)
    assert error_over_line(inpaint(clean, missing), clean, missing) < 0.4


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(12,), (300,), (2, 90), (45, 50), (12, 1, 40), (9, 14, 14)])
@pytest.mark.parametrize("known", [2, 5, 30])
def test_a_hole_that_leaves_little_to_match(rng, shape, known):
    image, missing = 100.0 * rng.integers(2, size=shape), np.ones(shape, bool)
    missing[..., :known] = False
    result = inpaint(image, missing)
    assert ((result >= 0) & (result <= 100)).all()


def test_random_loss_leaves_no_holes(rng):
    missing = rng.random((80, 80)) < 0.9
    assert find_holes(missing, 0.9) is None
    missing[20:50, 30:60] = True
    assert [hole.depth // 5 for hole in find_holes(missing, 0.9).each] == [3]


def test_the_search_equals_a_plain_one(rng):
    planes, wide = rng.random((1, 30, 33)), with_hole((30, 33), 8)
    target, shares = rng.random((6, 6)), rng.dirichlet(np.ones(36)).reshape(6, 6)
    found = _Sources(planes, *_whole_windows(wide, 6)).nearest(target, shares)
    windows = sliding_window_view(planes[0], (6, 6))[~sliding_window_view(wide, (6, 6)).any((2, 3))]

    def spreads(windows):
        differences = (windows - target).reshape(-1, 36)
        return np.sort([np.cov(each, aweights=shares.ravel()) for each in differences])

    assert_allclose(spreads(found), spreads(windows)[: len(found)])
