import unicodedata

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from adl._numeric.resize import resize
from adl.datasets import load_folder

RAMP = np.add.outer(np.arange(12) * 9, np.arange(16) * 8).astype(np.uint8)


def put(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)


@pytest.mark.parametrize("size", [(5, 7), (12, 40), (31, 3), (1, 1)])
def test_resize_matches_pillow(size, rng):
    image = rng.random((12, 16), np.float32)
    expected = Image.fromarray(image).resize(size[::-1], Image.Resampling.BILINEAR)
    assert_allclose(resize(image[None, ..., None], *size)[0, ..., 0], expected, atol=1e-6)


def test_untidy_folder(tmp_path):
    put(tmp_path / "猫/a.PNG", RAMP)
    put(tmp_path / "猫/deep.tif", RAMP.astype(np.uint16) * 257)
    put(tmp_path / "猫/float.tiff", RAMP.astype(np.float32) / 255)
    put(tmp_path / "猫/nested/rgb.bmp", np.dstack([RAMP] * 3))
    put(tmp_path / "猫/no suffix", RAMP, format="PNG")
    put(tmp_path / unicodedata.normalize("NFD", "café/big.JPG"), RAMP.repeat(3, 0).repeat(2, 1))
    put(tmp_path / ".thumbnails/a.png", RAMP)
    put(tmp_path / "__MACOSX/a.png", RAMP)
    for junk in (".DS_Store", "README.txt", "猫/._a.PNG", "猫/Thumbs.db"):
        (tmp_path / junk).write_bytes(b"junk")
    (tmp_path / "empty").mkdir()
    (tmp_path / "猫/loop").symlink_to(tmp_path)
    images, labels, paths = load_folder(tmp_path)
    assert labels.tolist() == ["café"] + 5 * ["猫"]
    assert paths[1].name == "a.PNG"
    assert_allclose(images[1:], [RAMP] * 5, atol=1e-4)
    assert_allclose(images[0], RAMP, atol=6)


def test_colour_and_a_given_shape(tmp_path):
    put(tmp_path / "a/grey.png", RAMP)
    put(tmp_path / "b/red.png", np.full((300, 400, 3), (200, 0, 0), np.uint8))
    assert_array_equal(load_folder(tmp_path).images[0], np.dstack([RAMP] * 3))
    assert_allclose(load_folder(tmp_path, image_shape=(4, 5, 1)).images[1], 59.8, rtol=1e-5)
    (tmp_path / "a/grey.png").unlink()
    assert load_folder(tmp_path).images.shape == (1, 111, 148, 3)


@pytest.mark.parametrize(("ink", "expected"), [(0, 255 - RAMP), (255, RAMP)])
def test_marks_on_a_transparent_ground_stay_visible(ink, expected, tmp_path):
    put(tmp_path / "a/mark.png", np.dstack([np.full_like(RAMP, ink), RAMP]))
    assert_allclose(load_folder(tmp_path).images[0], expected, atol=1e-3)


def test_large_jpeg_is_shrunk_while_decoding(tmp_path):
    put(tmp_path / "a/big.jpg", RAMP.repeat(40, 0).repeat(40, 1), quality=95)
    whole = np.asarray(Image.open(tmp_path / "a/big.jpg"), np.float32)[None, ..., None]
    expected = resize(whole, 12, 16)[..., 0]
    assert_allclose(load_folder(tmp_path, image_shape=(12, 16)).images, expected, atol=0.5)


@pytest.mark.parametrize(
    "names",
    [
        ("train/cat/a.png", "train/dog/a.png", "Test/cat/a.png"),
        ("seg_train/cat/a.png", "seg_test/cat/a.png", "seg_pred/a.png"),
        ("training_set/cat/a.png", "test set/cat/a.png"),
    ],
)
def test_train_and_test_folders_are_not_classes(tmp_path, names):
    for name in names:
        put(tmp_path / name, RAMP)
    with pytest.raises(ValueError, match="not classes"):
        load_folder(tmp_path)


def test_faults_are_named(tmp_path):
    with pytest.raises(ValueError, match="holds no images"):
        load_folder(tmp_path)
    put(tmp_path / "a/good.png", RAMP)
    with pytest.raises(ValueError, match="image_shape"):
        load_folder(tmp_path, image_shape=(4, 4, 2))
    put(tmp_path / "a/nan.tif", np.full((4, 4), np.nan, np.float32))
    with pytest.raises(ValueError, match=r"nan\.tif contains NaN"):
        load_folder(tmp_path)
    (tmp_path / "a/cut.png").write_bytes((tmp_path / "a/good.png").read_bytes()[:50])
    with pytest.raises(ValueError, match=r"cut\.png"):
        load_folder(tmp_path)
    put(tmp_path / "stray.png", RAMP)
    with pytest.raises(ValueError, match=r"stray\.png has no class"):
        load_folder(tmp_path)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("layout", ["contig", "separate", "channels"])
@pytest.mark.parametrize("n_bands", [2, 4, 5])
def test_every_band_is_kept(tmp_path, n_bands, layout, dtype):
    bands = np.dstack([RAMP // (1 + i) for i in range(n_bands - 1)] + [0 * RAMP])
    stored = bands.astype(dtype) * (np.iinfo(dtype).max // 255)
    options = {
        "photometric": "minisblack",
        "planarconfig": layout,
        "extrasamples": [0] * (n_bands - 1),
    }
    if layout == "channels":
        options = {"imagej": True, "metadata": {"axes": "CYX"}}
    (tmp_path / "a").mkdir()
    tifffile.imwrite(
        tmp_path / "a/a.tif", stored if layout == "contig" else stored.transpose(2, 0, 1), **options
    )
    assert_allclose(load_folder(tmp_path).images, [bands], atol=1e-4)
    assert load_folder(tmp_path, image_shape=(3, 4, n_bands)).images.shape == (1, 3, 4, n_bands)
    put(tmp_path / "a/b.png", RAMP)
    with pytest.raises(ValueError, match=rf"b\.png has 1 channels, but .*a\.tif has {n_bands}"):
        load_folder(tmp_path)


def test_signed_and_packed_values(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/loop").symlink_to("loop")
    tifffile.imwrite(tmp_path / "a/a.tif", (RAMP - 128.0).astype("i1"))
    tifffile.imwrite(tmp_path / "a/b.tif", RAMP.astype("u2") * 16, bitspersample=12)
    expected = [(RAMP - 128.0) / 127 * 255, RAMP * 16.0 / 4095 * 255]
    assert_allclose(load_folder(tmp_path).images, expected, atol=1e-3)


def test_a_stack_is_not_taken_for_its_first_slice(tmp_path):
    (tmp_path / "a").mkdir()
    stack, named = np.stack([RAMP] * 5), {"axes": "ZYX"}
    tifffile.imwrite(tmp_path / "a/z.tif", stack, imagej=True, truncate=True, metadata=named)
    with pytest.raises(ValueError, match=r"z\.tif is a stack of 5"):
        load_folder(tmp_path)
