import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage
from skimage import data

from adl.image import bad_pixels, deblur, denoise, inpaint
from bench.cases.image import psnr, with_noise, without_pixels
from bench.inverse import with_stuck_pixels

COLOUR = data.astronaut()[60:188, 170:298]
GREY = COLOUR[..., 1]


@pytest.mark.parametrize("clean", [GREY, COLOUR, data.camera()[100:228, 200:328]])
def test_stuck_pixels_are_found_and_mended(clean):
    damaged = with_stuck_pixels(clean, 0.005)[0]
    assert psnr(inpaint(damaged, bad_pixels(damaged)), clean.astype(float)) > 50
    assert bad_pixels(clean).mean() < 3e-4


@pytest.mark.parametrize("shape", [(8000,), (90, 90), (20, 20, 20)])
def test_hot_pixels_of_any_value_are_told_from_noise(rng, shape):
    image, hot = rng.normal(100, 3, shape), rng.random(shape) < 0.003
    assert not bad_pixels(image).any()
    image[hot] += rng.uniform(60, 1000, hot.sum())
    crowded = hot & (
        ndimage.convolve(1 * hot, np.ones((3,) * len(shape), int), mode="constant") > 1
    )
    assert_array_equal(bad_pixels(image) | crowded, hot)


def test_stars_lines_highlights_and_photons_are_not_bad(rng):
    stars = 1e4 * ndimage.gaussian_filter(1.0 * (rng.random((96, 96)) < 0.003), 0.9)
    drawing = np.full((40, 40), 255, np.uint8)
    drawing[10, 5:30] = drawing[range(15, 35), range(5, 25)] = 0
    for image in (with_noise(stars, 2), drawing, GREY.clip(40, 200), rng.poisson(0.05, (96, 96))):
        assert not bad_pixels(image).any()


def test_values_that_are_not_finite_are_bad_and_nans_are_filled_by_default():
    image, missing = COLOUR.astype(np.float32)[:40, :40], without_pixels(COLOUR[:40, :40], 0.1)
    assert_array_equal(inpaint(image), image)
    expected = inpaint(image, missing)
    image[missing] = np.nan
    assert_array_equal(inpaint(image), expected)
    image[0, 0] = np.inf
    assert bad_pixels(image)[~np.isfinite(image)].all()
    with pytest.raises(ValueError, match="nothing is known"):
        inpaint(np.full(5, np.nan))


@pytest.mark.parametrize("shape", [(1,), (1, 1), (2, 2), (1, 9), (3, 1, 3), (2, 2, 2, 2)])
def test_tiny_and_constant_images_have_no_bad_pixels(shape):
    assert_array_equal(bad_pixels(np.ones(shape)), np.zeros(shape, bool))


RESTORERS = {
    "inpaint": lambda image: inpaint(image, without_pixels(image, 0.3) & (abs(image) < 999)),
    "denoise": lambda image: denoise(image, 5),
    "denoise blind": denoise,
    "deblur": lambda image: deblur(image, [[1, 4, 1]], 5),
}


@pytest.mark.parametrize("restore", RESTORERS.values(), ids=RESTORERS)
@pytest.mark.parametrize(
    "marks", [[-3.4e38], [9.97e36], [-3.4e38, 9.97e36], [-(2**31)] * 40, [-3e38] * 40]
)
def test_no_data_values_stay_and_do_only_local_harm(restore, marks):
    image = with_noise(GREY[:80, :80], 5).astype(np.float32)
    expected = restore(image)
    image[-len(marks) :, -len(marks) :] = marks
    result = restore(image)
    assert_array_equal(result[abs(image) > 999], image[abs(image) > 999])
    assert abs(result - expected)[:25].mean() < 0.2 * abs(expected - image)[:25].mean()
