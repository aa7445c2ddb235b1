import io
import pickle
from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.ndimage import binary_erosion, gaussian_filter
from skimage import data

from adl.image import denoise, estimate_noise, estimate_sigma
from adl.image.noise.compression import quantisation_step
from bench.cases.image import psnr, with_noise
from bench.noisy_pictures import camera, confocal, photographed, printed_page, smeared

GREY = data.camera()[::2, ::2].astype(float)
COLOUR = data.astronaut()[30:190, 140:300].astype(float)


def gain(noisy, clean, **options):
    return psnr(denoise(noisy, **options), clean) - psnr(noisy, clean)


def as_jpeg(image, quality):
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.array(Image.open(file))


@pytest.mark.parametrize("clean", [GREY, COLOUR], ids=["grey", "colour"])
def test_white_noise_is_found_to_be_white_and_even(clean):
    noisy = with_noise(clean, 20)
    noise = estimate_noise(noisy)
    assert noise.is_white
    assert noise.is_uniform
    assert_allclose(noise.sigma, 20, rtol=0.04)
    assert repr(noise) == f"<Noise: white noise of sigma {noise.sigma[0]:.3g}>"
    assert gain(noisy, clean) > gain(noisy, clean, sigma=20) - 0.1


def test_each_channel_has_its_own_level(rng):
    sigma = np.array([6, 15, 30])
    noisy = COLOUR + sigma * rng.standard_normal(COLOUR.shape)
    assert_allclose(estimate_noise(noisy).sigma, sigma, rtol=0.12)
    one_level = gain(noisy, COLOUR, sigma=np.mean(sigma**2) ** 0.5)
    assert min(gain(noisy, COLOUR, sigma=sigma), gain(noisy, COLOUR)) > one_level + 1


def test_the_level_of_shot_noise_follows_brightness(rng):
    noise = estimate_noise(4 * rng.poisson(GREY / 4) + rng.normal(100, 3, GREY.shape))
    light = np.array([30, 100, 200])
    assert_allclose(noise.level(light + 100), [np.sqrt(4 * light + 9)], rtol=0.08)
    assert "rising with brightness" in str(noise)


def test_the_spectrum_of_blurred_noise(rng):
    noisy = GREY + gaussian_filter(rng.normal(0, 40, GREY.shape), 0.9)
    frequency = np.array([0.1, 0.2, 0.3])
    expected = 40 * np.exp(-2 * (np.pi * 0.9 * frequency) ** 2)
    assert_allclose(estimate_noise(noisy).spectrum(frequency), [expected], rtol=0.25)


def test_few_counts_are_restored_without_bias(rng):
    counts = rng.poisson(GREY / 85)
    result = denoise(counts.astype(float)) * 85
    for area in (GREY < 40, GREY > 180):
        part = binary_erosion(area, iterations=6)  # at its edges any smoothing shifts the mean
        assert result[part].mean() == pytest.approx(GREY[part].mean(), abs=3)
    assert psnr(result, GREY) > 22.5


@pytest.mark.parametrize("sigma", [None, 25])
def test_clipping_does_not_grey_black_and_white(sigma):
    clean = (2 * GREY - 100).clip(0, 255)
    result = denoise(with_noise(clean, 25).clip(0, 255), sigma)
    assert np.median(result[clean == 0]) < 4  # the noisy pixels' mean is 10
    assert np.median(result[clean == 255]) > 251


@pytest.mark.parametrize("repeats", [2, 3])
def test_repeated_pixels(repeats):
    clean = GREY[:100, 70:170]
    noisy, clean = (
        np.kron(each, np.ones((repeats,) * 2)) for each in (with_noise(clean, 15), clean)
    )
    assert estimate_sigma(noisy) == pytest.approx(15, rel=0.12)
    assert gain(noisy, clean) > 5


def test_simulated_cameras():
    assert gain(*photographed(COLOUR, 150)) > 3.5
    assert gain(smeared(COLOUR, 8), COLOUR) > 2


@pytest.mark.parametrize("size", [9, 12, 16])
def test_print_is_not_noise(size):
    page = printed_page(size, 235, 20)
    assert estimate_sigma(page) == 0
    assert estimate_sigma(with_noise(page, 3)) == pytest.approx(3, rel=0.2)
    assert gain(with_noise(page, 3), page) > 1.5


@pytest.mark.parametrize("name", ["grass", "gravel", "coffee", "immunohistochemistry"])
def test_clean_texture_is_not_noise(name):
    clean = getattr(data, name)()[100:292, 200:392].astype(float)
    assert psnr(denoise(clean), clean) > 40


def test_jpeg_steps_are_found_in_a_cropped_and_turned_copy():
    image = smeared(COLOUR, 6)
    assert quantisation_step(image) == 0
    assert quantisation_step(as_jpeg(image, 75)) == 6
    assert quantisation_step(np.rot90(as_jpeg(image, 50)[3:, 5:]) / 255) * 255 == pytest.approx(12)


def test_a_clean_jpeg_is_not_smoothed_away():
    saved = as_jpeg(COLOUR.astype(np.uint8), 75).astype(float)
    assert psnr(denoise(saved), saved) > 40
    assert gain(saved, COLOUR) > 0


def test_one_estimate_serves_a_series(rng):
    first, second = (5.0 * rng.poisson(clean / 5) for clean in (GREY, GREY.T[:96, :96]))
    noise = pickle.loads(pickle.dumps(estimate_noise(first)))
    assert_array_equal(denoise(first, noise=noise), denoise(first))
    assert gain(second, GREY.T[:96, :96], noise=noise) > 8


@pytest.mark.parametrize("sigma", [None, 20])
@pytest.mark.parametrize("axis", [0, 2])
def test_four_noisy_channels_are_all_denoised(sigma, axis):
    clean = np.dstack([COLOUR[:64, :64], GREY[:64, 90:154]])
    noisy = np.moveaxis(with_noise(clean, 20), 2, axis)
    result = np.moveaxis(denoise(noisy, sigma, channel_axis=axis), axis, 2)
    assert (np.std(result - clean, axis=(0, 1)) < 12).all()


def test_a_channel_without_noise_is_left_alone():
    image = np.dstack([with_noise(GREY[:96, :96], 20), 255.0 * (GREY[:96, 90:186] > 100)])
    assert_array_equal(denoise(image)[..., 1], image[..., 1])
    assert_array_equal(denoise(image, [20, 0])[..., 1], image[..., 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigma": [1, 2]}, "sigma describes 2 channels"),
        ({"sigma": [1, -2, 3]}, "sigma must be"),
        ({"noise": 5}, "goes in sigma"),
        ({"noise": estimate_noise(GREY[:9])}, "noise describes 1 channel"),
        ({"noise": estimate_noise(COLOUR[:9]), "sigma": 1}, "not both"),
    ],
)
def test_bad_noise_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        denoise(COLOUR, **options)


def test_the_bands_of_a_cube_are_read_from_one_another(rng):
    sigma = np.linspace(2, 10, 20)
    cube = data.grass()[:96, :96, None] * rng.random(20) + sigma * rng.standard_normal((96, 96, 20))
    assert_allclose(estimate_noise(cube, channel_axis=-1).sigma, sigma, rtol=0.15)


@pytest.mark.parametrize("shape", [(20_000,), (40, 40, 40), (5, 80, 80), (1, 9000), (300,)])
def test_signals_and_volumes(rng, shape):
    clean = 100 + 80 * np.sin(np.indices(shape).sum(axis=0) / 30)
    assert estimate_sigma(with_noise(clean, 7)) == pytest.approx(7, rel=0.1)
    if clean.size > 1000:
        noise = estimate_noise(rng.poisson(clean))
        assert_allclose(noise.level([49, 144]), [[7, 12]], rtol=0.1)


@pytest.mark.parametrize("side", [26, 44])
def test_a_masked_volume(side):
    inside = sum(np.ix_(*[np.linspace(-1.1, 1.1, side) ** 2] * 3)) < 1
    clean = inside * (100 + 50 * np.sin(np.indices(inside.shape).sum(axis=0) / 9))
    noisy = with_noise(clean, 10) * inside
    assert estimate_sigma(noisy) == pytest.approx(10, rel=0.1)
    assert gain(noisy, clean) > 4


def test_a_camera_jpeg_gains(data_dir):
    for _, noisy, truth in islice(camera(), 1, 4):
        assert gain(noisy[:256, :256], truth[:256, :256]) > 1
        assert 0.5 < estimate_sigma(noisy) / np.std(noisy - truth) < 2


def test_a_confocal_image_beats_the_best_blur(data_dir):
    _, noisy, truth = next(confocal())
    blurs = [psnr(gaussian_filter(1.0 * noisy, width), truth) for width in (1, 1.3, 1.6, 2)]
    assert psnr(denoise(noisy), truth) > max(blurs)
