import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, signal
from skimage import data

from adl.image import deblur
from adl.image.inverse.blur import Blur
from bench.cases.image import psnr, with_noise
from bench.inverse import best_wiener, camera_shake, photograph

COLOUR = data.astronaut()[40:168, 160:288].astype(float)
GREY = COLOUR[..., 1]
SHAKE = camera_shake(0, 11)
BELL = np.outer(*[signal.windows.gaussian(9, 1.5)] * 2) / signal.windows.gaussian(9, 1.5).sum() ** 2


@pytest.mark.parametrize("scene", [GREY, COLOUR], ids=["grey", "colour"])
@pytest.mark.parametrize("psf", [SHAKE, BELL, np.full((1, 8), 1 / 8)], ids=["shake", "bell", "pan"])
def test_real_borders_and_unknown_noise_beat_the_best_periodic_wiener_filter(scene, psf):
    clean, blurred = photograph(scene, psf, 2.55)
    assert psnr(deblur(blurred, psf), clean) > best_wiener(clean, psf, 2.55) + 0.5


@pytest.mark.parametrize("sigma", [0.5, 3, 20])
def test_estimated_noise_serves_as_well_as_the_true(sigma):
    clean, blurred = photograph(GREY, SHAKE, sigma)
    assert psnr(deblur(blurred, SHAKE), clean) > psnr(deblur(blurred, SHAKE, sigma), clean) - 0.4


@pytest.mark.parametrize("shape", [(3, 3), (4, 4), (2, 5), (1, 6)])
def test_the_psf_lies_as_scipy_convolves_it(rng, shape):
    psf = rng.random(shape) ** 4
    psf[0, -1] = 2 * psf.sum()
    blurred = signal.convolve(GREY, psf / psf.sum(), "same")
    assert psnr(deblur(blurred, psf, 0)[6:-6, 6:-6], GREY[6:-6, 6:-6]) > 45


def test_the_data_step_equals_its_dense_solution(rng):
    psf, seen = rng.random((3, 2)), rng.random((1, 7, 8), np.float32)
    blur = Blur(seen, psf / psf.sum(), 1e-5, 1)
    now = rng.random(blur.shape, np.float32)
    impulses = np.eye(now.size).reshape(-1, *now.shape)
    A = np.array([signal.convolve(x, psf / psf.sum(), "same")[blur.inside] for x in impulses])
    A = A.reshape(now.size, -1).T
    normal, right = 9 * A.T @ A + np.eye(now.size), 9 * A.T @ seen.ravel() + now.ravel()
    blur.correct(0, now, 9)
    assert_allclose(now.ravel(), np.linalg.solve(normal, right), atol=1e-4)


def test_signals_and_volumes(rng):
    steps = np.repeat(rng.uniform(0, 255, 60), 25)
    balls = 200.0 * (ndimage.gaussian_filter(rng.standard_normal((24, 28, 32)), 2.5) > 0)
    bell = signal.windows.gaussian(5, 1.2)
    for scene, psf in [(steps, np.ones(9)), (balls, np.einsum("i,j,k", bell, bell, bell))]:
        clean, blurred = photograph(scene, psf / psf.sum(), 2)
        first, last = (psnr(deblur(blurred, psf, n_rounds=n), clean) for n in (0, None))
        assert psnr(blurred, clean) + 1 < first < last - 1


@pytest.mark.parametrize("dtype", [np.uint8, float])
def test_a_blur_without_noise(dtype):
    clean, blurred = photograph(GREY, BELL, 0)
    blurred = blurred if dtype is float else blurred.round().astype(dtype)
    assert psnr(deblur(blurred, BELL), clean) > psnr(blurred, clean) + 5


def test_k_svd_deblurs_too():
    clean, blurred = photograph(GREY[:64, :64], SHAKE, 2)
    assert psnr(deblur(blurred, SHAKE, method="ksvd", n_rounds=8), clean) > psnr(blurred, clean) + 3


def test_the_scale_of_the_psf_and_alpha_have_no_say():
    image = with_noise(COLOUR[:32, :32], 2)
    result = deblur(np.dstack([image, GREY[:32, :32]]), 256 * BELL, 2)
    assert_array_equal(result, np.dstack([deblur(image, BELL, 2), GREY[:32, :32]]))


@pytest.mark.parametrize(
    ("psf", "message"),
    [
        (np.ones((0, 3)), "psf is empty"),
        (np.zeros((3, 3)), "psf is empty"),
        ([[1, np.nan]], "psf contains NaN"),
        ([[1, np.inf]], "psf contains infinity"),
        (np.ones((3, 129)), "larger than the image"),
        (np.ones(3), "one axis for each"),
        ([[1, -1]], "psf sums to zero"),
        (None, "psf must hold real numbers"),
    ],
)
def test_a_bad_psf_is_named(psf, message):
    with pytest.raises(ValueError, match=message):
        deblur(GREY, psf)
