"""NumPy and NIfTI files, checked by NumPy and nibabel."""

import sys
from pathlib import Path
from unittest.mock import Mock

import nibabel
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from adl.cli import main
from adl.image import denoise, inpaint

VOLUME = (14, 12, 10)
AFFINE = np.array([[0, -2, 0, 30], [1.5, 0, 0, -20], [0, 0, 3, 7], [0, 0, 0, 1]])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def noisy(shape, dtype="f4"):
    return np.random.default_rng(0).normal(60, 10, shape).astype(dtype)


def run(command):
    assert main(command.split()) == 0


def refusal(command, capsys):
    before = set(Path().iterdir())
    assert main(command.split()) == 1
    assert set(Path().iterdir()) == before
    (line,) = capsys.readouterr().err.splitlines()
    return line


def save_nifti(name, values, scaling=(1, 0), kind=nibabel.Nifti1Image):
    image = kind(values, AFFINE)
    image.set_qform(np.diag([1.5, 2, 3, 1]), "scanner")
    image.set_sform(AFFINE, "mni")
    image.header.set_xyzt_units("mm", "msec")
    image.header.set_slope_inter(*scaling)
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"a remark"))
    image.to_filename(name)


@pytest.mark.parametrize("dtype", ["u1", ">i2", "f8"])
@pytest.mark.parametrize("shape", [(300,), (300, 1), (20, 24), (20, 24, 3), VOLUME, (1, *VOLUME)])
def test_an_array_is_restored_as_the_library_does(shape, dtype):
    np.save("in.npy", values := np.asfortranarray(noisy(shape, dtype)))
    run("denoise in.npy --sigma 10 -o out.npy")
    expected = denoise(values.squeeze(), 10).reshape(shape)
    assert_array_equal(np.load("out.npy"), expected, strict=True)
    assert_array_equal(np.load("in.npy"), values)


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((300, 2), "XC"), ((3, 300), "CX"), ((3, 20, 24), "CYX"), ((*VOLUME, 3), "ZYXC")],
)
def test_ambiguous_axes_are_refused_until_named(shape, axes, capsys):
    np.save("in.npy", values := noisy(shape))
    message = refusal("denoise in.npy -o out.npy", capsys)
    assert "ambiguous" in message
    assert axes in message
    run(f"denoise in.npy --sigma 10 --axes {axes} -o out.npy")
    assert_array_equal(np.load("out.npy"), denoise(values, 10, channel_axis=axes.index("C")))


def test_a_large_array_stays_on_the_disk(monkeypatch):
    monkeypatch.setattr("adl.image.denoise", spy := Mock(wraps=denoise))
    np.save("in.npy", noisy(VOLUME))
    run("denoise in.npy --sigma 10 -o out.npy")
    assert isinstance(spy.call_args.args[0], np.memmap)
    assert isinstance(spy.call_args.kwargs["out"], np.memmap)


def test_arrays_and_pictures_become_each_other():
    np.save("in.npy", values := noisy((3, 20, 24), "u1"))
    run("denoise in.npy --sigma 0 --axes CYX -o out.png")
    assert_array_equal(Image.open("out.png"), np.moveaxis(values, 0, -1))
    run("denoise in.npy --sigma 0 --axes ZYX -o out.tif")
    with tifffile.TiffFile("out.tif") as tiff:
        assert tiff.series[0].axes == "ZYX"
    run("denoise out.tif --sigma 0 -o out.npy")
    assert_array_equal(np.load("out.npy"), values, strict=True)
    run("denoise in.npy --sigma 0 --axes XYZ -o out.nii")
    assert_array_equal(nibabel.load("out.nii").dataobj, values)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize(
    ("name", "dtype", "scaling"),
    [("a.nii", "i2", (1, 0)), ("a.nii.gz", "u1", (-0.25, 1000)), ("a.NII.GZ", "f4", (3, 1))],
)
def test_nifti_keeps_its_header_and_sigma_is_in_its_units(name, dtype, scaling, kind):
    save_nifti(name, noisy((*VOLUME, 2), dtype), scaling, kind)
    sigma = 10 * abs(scaling[0])
    run(f"denoise {name} --sigma {sigma} -o out/")
    old, new = nibabel.load(name), nibabel.load(f"out/{name}")
    assert new.header.binaryblock == old.header.binaryblock
    assert new.header.extensions == old.header.extensions
    assert (new.dataobj.slope, new.dataobj.inter) == scaling
    for frame in (0, 1):
        expected = denoise(old.get_fdata()[..., frame], sigma)
        assert_allclose(new.get_fdata()[..., frame], expected, atol=0.06 * sigma)


def test_nan_outside_a_brain_stays():
    values = noisy(VOLUME)
    values[:3] = np.nan
    save_nifti("in.nii", values)
    run("denoise in.nii --sigma 10 -o out.nii")
    restored = nibabel.load("out.nii").get_fdata()
    assert_array_equal(np.isnan(restored), np.isnan(values))
    assert restored[3:].std() < 4


@pytest.mark.parametrize("mask", ["m.nii", "m.npy"])
def test_one_mask_serves_every_frame_and_known_voxels_stay(mask):
    values, missing = noisy((*VOLUME, 2), "i2"), noisy(VOLUME) > 70
    values[missing] = 0
    save_nifti("in.nii", values, (0.1, 1e4))
    save_nifti("m.nii", missing.astype("u1"))
    np.save("m.npy", missing)
    run(f"inpaint in.nii -o out.nii {mask}")
    stored = nibabel.load("out.nii").dataobj.get_unscaled()
    assert_array_equal(stored[~missing], values[~missing])
    assert_allclose(stored[missing], 60, atol=35)


@pytest.mark.parametrize("shape", [(300,), (20, 24, 3), VOLUME])
def test_without_a_mask_the_nans_are_filled(shape):
    values = noisy(shape)
    values[values > 75] = np.nan
    np.save("in.npy", values)
    run("inpaint in.npy -o out.npy")
    assert_array_equal(np.load("out.npy"), inpaint(values, np.isnan(values)))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("denoise in.nii.gz -o out.tif", "cannot hold the affine"),
        ("denoise in.png -o out.nii", "write a .tif file"),
        ("denoise signal.npy -o out.tif", "cannot hold a signal"),
        ("denoise cut.nii.gz -o out.nii", "cannot read cut.nii.gz"),
        ("denoise altered.nii.gz -o out.nii", "cannot read altered.nii.gz"),
        ("denoise cut.npy -o out.npy", "cannot read cut.npy"),
        ("denoise objects.npy -o out.npy", "cannot read objects.npy"),
        ("denoise complex.npy -o out.npy", "not real numbers"),
        ("denoise nan.npy -o out.npy", "NaN"),
        ("inpaint in.nii.gz in.png -o out.nii", "ambiguous between NIfTI and a picture"),
        ("inpaint signal.npy in.png -o out.npy", "the mask has shape (12, 14)"),
    ],
)
def test_refusals(command, message, capsys):
    save_nifti("in.nii.gz", noisy(VOLUME))
    Image.new("L", (14, 12)).save("in.png")
    np.save("signal.npy", noisy(300))
    np.save("nan.npy", noisy(300) * np.nan)
    np.save("complex.npy", noisy(300, "c8"))
    np.save("objects.npy", noisy(300, object))
    packed = Path("in.nii.gz").read_bytes()
    Path("cut.nii.gz").write_bytes(packed[:3000])
    Path("altered.nii.gz").write_bytes(packed[:-8] + bytes(4) + packed[-4:])
    Path("cut.npy").write_bytes(Path("signal.npy").read_bytes()[:500])
    assert message in refusal(command, capsys)


def test_without_nibabel_the_error_says_what_to_install(monkeypatch, capsys):
    save_nifti("in.nii", noisy(VOLUME))
    monkeypatch.setitem(sys.modules, "nibabel", None)
    assert "pip install 'adl-learn[nifti]'" in refusal("denoise in.nii -o out.nii", capsys)


def test_a_scan_needs_no_options(capsys):
    save_nifti("in.nii.gz", noisy((26, 28, 30), "i2"))
    run("denoise in.nii.gz")
    assert "noise of sigma" in capsys.readouterr().err
    assert nibabel.load("in-denoised.nii.gz").get_fdata().std() < 3
