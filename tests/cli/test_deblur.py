"""``adl deblur``, and ``adl inpaint --bad-pixels``."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.ndimage import convolve, gaussian_filter
from skimage.data import camera

from adl.cli import main
from adl.image import deblur

SHARP = camera()[100:148, 200:256]
PSF = np.array([[0, 0, 0, 0, 60], [0, 90, 255, 120, 0], [30, 0, 0, 0, 0]], "u1")
BLURRED = convolve(SHARP, PSF / PSF.sum())


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(BLURRED).save("in.png")


def error(pixels):
    return np.std(np.asarray(pixels, float) - SHARP)


@pytest.mark.parametrize("name", ["L.png", "RGB.png", "RGBA.png", "L.tif", "psf.npy"])
def test_a_point_spread_function_in_any_file(name):
    if name == "psf.npy":
        np.save(name, PSF)
    else:
        Image.fromarray(PSF).convert(name[:-4]).save(name)
    assert main(["deblur", "in.png", name, "--sigma", "1", "-o", "out.png"]) == 0
    assert_allclose(Image.open("out.png"), deblur(BLURRED, PSF, 1), atol=1)
    turned = deblur(BLURRED, PSF[::-1, ::-1], 1)
    assert error(Image.open("out.png")) < min(error(BLURRED), error(turned))


@pytest.mark.parametrize("depth", [1, 3, 5])
def test_a_volume_takes_a_flat_or_a_deep_one(depth):
    volume = np.stack([BLURRED[i : i + 20, :24] for i in range(8)])
    psf = np.multiply.outer(np.arange(1.0, depth + 1), PSF)
    tifffile.imwrite("in.tif", volume, metadata={"axes": "ZYX"} if depth == 1 else {})
    tifffile.imwrite("psf.tif", psf.squeeze(), photometric="rgb" if depth == 3 else None)
    assert main(["deblur", "in.tif", "psf.tif", "--sigma", "1", "-o", "out.tif"]) == 0
    assert_array_equal(tifffile.imread("out.tif"), deblur(volume, psf, 1))


@pytest.mark.parametrize(
    ("psf", "message"),
    [
        (np.zeros((0, 3)), "empty"),
        (np.zeros((3, 3)), "empty"),
        (np.full((3, 3), np.nan), "not finite"),
        (np.ones((49, 3)), "larger than the image"),
        (np.ones(5), "--axes"),
        (np.ones((3, 3, 3)), "--axes"),
        (np.array([[1.0, -1.0]]), "sums to"),
    ],
)
def test_an_unusable_one_is_refused(psf, message, capsys):
    np.save("psf.npy", psf)
    assert main(["deblur", "in.png", "psf.npy", "-o", "out.png"]) == 1
    assert message in capsys.readouterr().err
    assert not Path("out.png").exists()


def test_it_is_never_written_over(capsys):
    Image.fromarray(PSF).save("psf.png")
    assert main(["deblur", "in.png", "psf.png", "-o", "psf.png"]) == 1
    assert "also an input" in capsys.readouterr().err


def test_hot_and_dead_pixels_need_no_mask(capsys):
    clean = gaussian_filter(SHARP, 2) // 2 + 60
    stuck = clean.copy()
    stuck[[5, 20, 40], [7, 30, 11]] = 255, 0, 255
    Image.fromarray(stuck).save("in.png")
    assert main(["inpaint", "in.png", "--bad-pixels", "-o", "out.png"]) == 0
    assert_allclose(Image.open("out.png"), clean.astype(int), atol=3)
    assert capsys.readouterr().err == "in.png: filled 3 pixels\n"
