"""Signals, volumes and cubes of bands."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.ndimage import gaussian_filter
from skimage import data

import adl
from adl.image import denoise, extract_patches, inpaint, sense
from bench.cases.image import psnr, with_noise

TIMES = np.arange(3000)
PULSES = 100 + 120 * np.exp(-(((TIMES % 150.3 - 40) / 4) ** 2)) + 30 * np.sin(TIMES / 47)
Z, Y, X = np.indices((20, 24, 28))
SHELLS = 60.0 + 120 * (np.sqrt((Z - 6) ** 2 + (Y - 9) ** 2 + (X - 11) ** 2) // 4 % 2)
PICTURE = data.camera()[100:148, 200:248].astype(float)
each_rank = pytest.mark.parametrize("clean", [PULSES, SHELLS], ids=["signal", "volume"])


@each_rank
@pytest.mark.parametrize(("method", "margin"), [("adl", 3), ("ksvd", 0.5)])
def test_denoising_beats_the_best_blur(clean, method, margin):
    noisy = with_noise(clean, 20)
    blurred = max(psnr(gaussian_filter(noisy, width), clean) for width in (0.4, 0.6, 1, 2, 3))
    assert psnr(denoise(noisy, 20, method=method), clean) > blurred + margin


def test_a_volume_beats_its_slices():
    noisy = with_noise(SHELLS, 30)
    slices = np.array([denoise(each, 30) for each in noisy])
    assert psnr(denoise(noisy, 30), SHELLS) > psnr(slices, SHELLS) + 0.5


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_slices_far_apart_are_no_worse_than_one_by_one(axis):
    clean = np.array([data.camera()[100 + 40 * i :, 200:][:48, :48] for i in range(6)], float)
    noisy = with_noise(clean, 20)
    slices = np.array([denoise(each, 20) for each in noisy])
    result = np.moveaxis(denoise(np.moveaxis(noisy, 0, axis), 20), axis, 0)
    assert psnr(result, clean) > psnr(slices, clean) - 0.2


def test_the_frames_of_a_film_help_each_other():
    clean = np.array([data.camera()[100 + 2 * i :, 200 + 5 * i :][:64, :64] for i in range(8)])
    noisy = with_noise(clean, 20)
    frames = np.array([denoise(each, 20) for each in noisy])
    assert psnr(denoise(noisy, 20), clean) > psnr(frames, clean) + 1


@each_rank
def test_inpainting_improves_on_its_smooth_start(rng, clean):
    missing = rng.random(clean.shape) < 0.4
    damaged = np.where(missing, np.nan, clean)
    result = inpaint(damaged, missing)
    assert_array_equal(result[~missing], clean[~missing])
    assert psnr(result, clean) > psnr(inpaint(damaged, missing, n_rounds=0), clean) + 1


@each_rank
def test_channels_may_lie_on_any_axis_and_help_each_other(clean):
    channels = np.array([clean, 255 - clean, 0.5 * clean, 0.8 * clean, 0.9 * clean])
    noisy = with_noise(channels, 20)
    result = denoise(noisy, 20, channel_axis=0)
    last = denoise(np.moveaxis(noisy, 0, -1), 20, channel_axis=-1)
    assert_array_equal(np.moveaxis(last, -1, 0), result)
    assert psnr(result[0], clean) > psnr(denoise(noisy[0], 20), clean) + 2


def test_axes_of_length_one_do_not_count():
    signal, picture = with_noise(PULSES[:600], 20), with_noise(PICTURE, 20)
    for shape in [(1, -1), (-1, 1), (1, 1, -1), (1, -1, 1, 1)]:
        assert_array_equal(denoise(signal.reshape(shape), 20).ravel(), denoise(signal, 20))
    assert_array_equal(denoise(picture[:, None], 20)[:, 0], denoise(picture, 20))


@pytest.mark.parametrize(
    "shape", [(1,), (2,), (3,), (65,), (2, 2, 5), (3, 3, 5), (9, 2, 7), (1, 1, 5), (3, 5, 2, 3)]
)
@pytest.mark.parametrize("method", ["adl", "ksvd"])
def test_small_and_thin_arrays(rng, shape, method):
    noisy = rng.standard_normal(shape)
    result = denoise(noisy, 3, method=method)
    assert result.shape == shape
    assert result.std() <= 0.8 * noisy.std()


@pytest.mark.parametrize(("clean", "side"), [(PULSES, 32), (SHELLS, 3)], ids=["signal", "volume"])
def test_a_given_dictionary_has_the_arrays_rank(clean, side):
    patches = extract_patches(clean, side, stride=2).reshape(-1, side**clean.ndim)
    model = adl.ADL(40, n_nonzero_coefs=4, max_iter=5, random_state=0).fit(patches - 120)
    noisy = with_noise(clean, 20)
    assert psnr(denoise(noisy, 20, dictionary=model), clean) > psnr(noisy, clean) + 4
    with pytest.raises(ValueError, match="dictionary has rows of 1100"):
        denoise(noisy, 20, dictionary=np.eye(1100))


def test_bands_of_pure_noise_are_dropped_but_a_small_rare_material_is_kept(rng):
    spectra = rng.random((3, 80))
    cube = PICTURE[..., None] * spectra[0] + PICTURE.T[..., None] * spectra[1] / 2
    cube += PICTURE[::-1, :, None] * spectra[2] / 4
    rare = 8 * rng.choice([-1, 1], 80)
    cube[20:25, 30:35] += rare
    noisy = with_noise(cube, 10)
    errors = denoise(noisy, 10, channel_axis=-1) - cube
    assert errors.std() < 2
    assert abs(errors[20:25, 30:35].mean(axis=(0, 1)) @ rare) < 0.4 * rare @ rare


def test_ambiguous_shapes_are_named():
    with pytest.raises(ValueError, match="say which axis is its channel_axis"):
        denoise(np.ones((5, 6, 7, 8)))
    with pytest.raises(ValueError, match="no room for a channel_axis"):
        denoise(PULSES, channel_axis=0)
    with pytest.raises(ValueError, match="must have 2 dimensions"):
        sense(SHELLS, 0.5)
