import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter
from skimage import data

from adl.image.filters.denoiser import PlaneNoise, count_steps, remove_noise
from adl.image.filters.plane_noise import correlation
from adl.image.filters.scales import halved, halved_noise, take_low_frequencies
from adl.image.settings import check_settings

SETTINGS = check_settings("adl", None, None, False)
CLEAN = data.camera()[60:188, 160:288] / 255


def filtered(noisy, noise):
    return remove_noise(np.float32([noisy]), [noise], SETTINGS)[0]


def gain(result, baseline):
    return 20 * np.log10(np.linalg.norm(baseline - CLEAN) / np.linalg.norm(result - CLEAN))


def test_a_flat_spectrum_and_even_levels_are_white_noise(rng):
    noisy = CLEAN + 0.1 * rng.standard_normal(CLEAN.shape)
    flat = PlaneNoise(0.05, np.full((16, 16), 7.0), np.full(CLEAN.shape, 2, np.float32))
    assert abs(gain(filtered(noisy, flat), filtered(noisy, PlaneNoise(0.1)))) < 0.02


@pytest.mark.parametrize("blur", [(1, 1), (0, 2)])
def test_knowing_the_spectrum_beats_white_noise_of_any_level(rng, blur):
    impulse = np.zeros((32, 32))
    impulse[0, 0] = 1
    spectrum = abs(np.fft.fft2(gaussian_filter(impulse, blur, mode="wrap"))) ** 2
    noise = gaussian_filter(rng.standard_normal(CLEAN.shape), blur)
    noisy = CLEAN + 0.05 * noise / noise.std()
    result = filtered(noisy, PlaneNoise(0.05, spectrum))
    assert min(gain(result, filtered(noisy, PlaneNoise(s))) for s in (0.05, 0.08, 0.12)) > 1


def test_knowing_the_levels_beats_any_one_level(rng):
    levels = np.tile(np.linspace(0.2, 2, 128, dtype=np.float32), (128, 1))
    noisy = CLEAN + 0.08 * levels * rng.standard_normal(CLEAN.shape)
    result = filtered(noisy, PlaneNoise(0.08, levels=levels))
    assert min(gain(result, filtered(noisy, PlaneNoise(s))) for s in (0.08, 0.11, 0.14)) > 0.5


@pytest.mark.parametrize("sigma", [1e-15, 1e-9, 1e-5])
def test_faint_noise_takes_no_more_than_its_size(sigma):
    assert_allclose(filtered(CLEAN, PlaneNoise(sigma)), CLEAN, atol=3e-6 + 5 * sigma)


@pytest.mark.parametrize("method", ["adl", "ksvd"])
@pytest.mark.parametrize("shape", [(3, 12, 12), (1, 700), (2, 9, 9, 9)])
@pytest.mark.parametrize("gap", [0, 1])
def test_steps_are_counted(rng, method, shape, gap):
    planes, steps = rng.random(shape, np.float32), []
    planes[:, ::2] += gap
    settings = SETTINGS._replace(method=method, n_axes=len(shape) - 1)
    remove_noise(planes, [PlaneNoise(0.3)] * shape[0], settings, lambda: steps.append(1))
    assert len(steps) == count_steps(planes.shape, settings)


def test_a_faint_plane_gains_from_edges_that_it_shares_with_the_first(rng):
    clean = np.float32([CLEAN, 0.2 * CLEAN])
    noisy, noises = clean + np.float32(rng.normal(0, 0.1, clean.shape)), [PlaneNoise(0.1)] * 2
    together = remove_noise(noisy, noises, SETTINGS)[1]
    assert gain(5 * together, 5 * filtered(noisy[1], noises[1])) > 3


@pytest.mark.parametrize("shape", [(200_001,), (401, 1, 500), (60, 61, 62)])
@pytest.mark.parametrize("blur", [0, 0.8])
def test_halved_noise_is_as_its_model_says(rng, shape, blur):
    impulse = np.zeros([16] * len(shape))
    impulse.flat[0] = 1
    blurs = [blur * (length > 1) for length in shape]
    spectrum = abs(np.fft.fftn(gaussian_filter(impulse, blurs, mode="wrap"))) ** 2
    field = gaussian_filter(rng.standard_normal(shape), blurs, mode="wrap")
    model = halved_noise(PlaneNoise(field.std(), spectrum if blur else None), shape)
    coarse = halved(field)
    assert coarse.std() == pytest.approx(model.sigma, rel=0.02)
    if blur:
        next_along = np.mean(coarse[1:] * coarse[:-1]) / coarse.var()
        step = np.eye(len(shape), dtype=int)[0]
        assert correlation(model.spectrum, step) == pytest.approx(next_along, abs=0.02)


@pytest.mark.parametrize("shape", [(41,), (40, 1, 33), (21, 22, 23)])
def test_low_frequencies_are_taken_without_a_shift(shape):
    ramp, estimate = np.indices(shape, np.float32).sum(axis=0), np.zeros(shape, np.float32)
    take_low_frequencies(estimate, halved(ramp))
    inside = tuple(slice(9, -9) if length > 1 else slice(None) for length in shape)
    assert_allclose(estimate[inside], 0.75 * ramp[inside], rtol=1e-3)
