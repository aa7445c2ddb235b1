import logging
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageCms, ImageOps

from adl._io.pictures.files import Picture, read_picture, read_size, write_picture
from adl.cli.masks import read_masks

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def read_mask(path):
    (mask,) = read_masks(path)
    return mask.pixels


def random_pixels(channels=(), dtype=np.uint8):
    top = 65536 if np.dtype(dtype).itemsize > 1 else 256
    return np.random.default_rng(0).integers(top, size=(5, 7, *channels)).astype(dtype)


@pytest.mark.parametrize("channels", [(), (2,), (3,), (4,)])
@pytest.mark.parametrize(
    ("suffix", "dtype"),
    [(".png", "u1"), (".PNG", "u2"), (".tif", "u1"), (".tiff", "u2"), (".tif", "f4")],
)
def test_round_trip_keeps_pixels_depth_and_profile(tmp_path, suffix, dtype, channels):
    pixels, path = random_pixels(channels, dtype), tmp_path / f"a{suffix}"
    write_picture(path, Picture(pixels, PROFILE))
    picture = read_picture(path)
    assert_array_equal(picture.pixels, pixels, strict=True)
    assert picture.profile == PROFILE


@pytest.mark.parametrize(("suffix", "tolerance"), [(".bmp", 0), (".jpg", 25)])
@pytest.mark.parametrize("channels", [(), (3,)])
def test_bmp_and_jpeg(tmp_path, suffix, tolerance, channels):
    pixels, path = random_pixels(channels), tmp_path / f"a{suffix}"
    write_picture(path, Picture(pixels))
    assert np.abs(read_picture(path).pixels - pixels.astype(int)).max() <= tolerance


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.png", "a.tif", "lzw.tif", "a.jpg", "deep.tif", "deep.png"])
def test_exif_orientation_is_applied_once(tmp_path, name, orientation):
    image, path = Image.fromarray(random_pixels()), tmp_path / name
    exif = image.getexif()
    exif[274] = orientation
    image.info["exif"] = exif.tobytes()
    expected = np.asarray(ImageOps.exif_transpose(image))
    if name.startswith("deep"):
        image = Image.fromarray(random_pixels().astype(np.uint16))
    options = {"lzw.tif": {"compression": "tiff_lzw"}, "a.jpg": {"quality": 100}}.get(name, {})
    image.save(path, exif=exif, **options)
    np.testing.assert_allclose(read_picture(path).pixels, expected, atol=2 * (name == "a.jpg"))
    assert read_size(path) == expected.shape


@pytest.mark.parametrize("dpi", [None, (600, 300)])
@pytest.mark.parametrize(
    ("suffix", "dtype"),
    [(".png", "u1"), (".png", "u2"), (".tif", "u1"), (".tif", "u2"), (".jpg", "u1")],
)
def test_resolution_is_kept(tmp_path, suffix, dtype, dpi):
    write_picture(tmp_path / f"a{suffix}", Picture(random_pixels((3,), dtype), dpi=dpi))
    assert read_picture(tmp_path / f"a{suffix}").dpi == (dpi and pytest.approx(dpi, rel=1e-4))


@pytest.mark.parametrize("suffix", [".png", ".tif", ".bmp"])
def test_palette_becomes_its_colours(tmp_path, suffix):
    pixels = random_pixels((3,))
    Image.fromarray(pixels).quantize(64).save(tmp_path / f"a{suffix}")
    assert_array_equal(read_picture(tmp_path / f"a{suffix}").pixels, pixels)


def test_transparent_palette_entry_becomes_alpha(tmp_path):
    image = Image.fromarray(random_pixels((3,))).quantize(4)
    image.save(tmp_path / "a.png", transparency=1)
    assert_array_equal(read_picture(tmp_path / "a.png").pixels[..., 3] == 0, np.array(image) == 1)


def test_cmyk_is_not_mistaken_for_rgba(tmp_path):
    pixels = random_pixels((3,))
    Image.fromarray(pixels).convert("CMYK").save(tmp_path / "a.tif")
    assert_array_equal(read_picture(tmp_path / "a.tif").pixels, pixels)


def grey_ink_profile():
    """An ICC profile of a press whose cyan, magenta and yellow all print mid-grey."""
    ramp, corners = bytes(range(256)), range(16)
    lab = b"".join(bytes([0 if ink & 1 else 128 if ink else 255, 128, 128]) for ink in corners)
    identity = struct.pack(">9i", *(65536 * np.eye(3, dtype=int).ravel()))
    table = b"mft1" + bytes([0, 0, 0, 0, 4, 3, 2, 0]) + identity + 4 * ramp + lab + 3 * ramp
    header = struct.pack(">I4xI12s12x4s88x", 144 + len(table), 2 << 24, b"prtrCMYKLab ", b"acsp")
    return header + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


@pytest.mark.parametrize("suffix", [".tif", ".jpg"])
def test_cmyk_is_converted_by_its_profile(tmp_path, suffix):
    cyan = Image.new("CMYK", (8, 8), (255, 0, 0, 0))
    cyan.save(tmp_path / f"a{suffix}", icc_profile=grey_ink_profile())
    picture = read_picture(tmp_path / f"a{suffix}")
    np.testing.assert_allclose(picture.pixels, np.full((8, 8, 3), 119), atol=3)  # L* = 50 in sRGB
    assert picture.profile is None


@pytest.mark.parametrize("kind", [b"P3", b"P6"])
def test_deep_ppm_keeps_its_depth(tmp_path, kind):
    pixels = random_pixels((3,), np.uint16)
    text = " ".join(map(str, pixels.ravel())).encode()
    data = pixels.astype(">u2").tobytes() if kind == b"P6" else text
    (tmp_path / "a.ppm").write_bytes(kind + b"\n# 16 bits\n7 5\n65535\n" + data)
    assert_array_equal(read_picture(tmp_path / "a.ppm").pixels, pixels, strict=True)


def test_deep_tiff_layouts(tmp_path):
    path, rgb = tmp_path / "a.tif", random_pixels((3,), np.uint16)
    planes = np.moveaxis(rgb, 2, 0)
    tifffile.imwrite(path, planes, photometric="rgb", planarconfig="separate", compression="lzw")
    assert_array_equal(read_picture(path).pixels, rgb)
    tifffile.imwrite(path, rgb, byteorder=">")
    assert_array_equal(read_picture(path).pixels, rgb, strict=True)
    tifffile.imwrite(path, 65535 - planes[0], photometric="miniswhite")
    assert_array_equal(read_picture(path).pixels, planes[0])
    premultiplied = np.dstack([rgb // 5, np.full((5, 7), 65535 // 5, np.uint16)])
    tifffile.imwrite(path, premultiplied, photometric="rgb", extrasamples=["assocalpha"])
    assert_array_equal(read_picture(path).pixels[..., :3], rgb // 5 * 5)
    tifffile.imwrite(path, premultiplied, photometric="separated")
    with pytest.raises(ValueError, match="grey or RGB"):
        read_picture(path)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [(mode, ".png") for mode in ["1", "L", "P", "LA", "RGB", "RGBA", "I;16"]]
    + [("1", ".tif"), ("1", ".bmp"), ("L", ".jpg"), ("RGB", ".jpg")],
)
def test_masks_in_any_mode(tmp_path, mode, suffix):
    missing = random_pixels() > 128
    Image.fromarray(missing).convert("L").convert(mode).save(tmp_path / f"m{suffix}")
    assert_array_equal(read_mask(tmp_path / f"m{suffix}"), missing)


@pytest.mark.parametrize(
    ("background", "paint"),
    [
        ([0, 0, 0], [1, 1, 1]),
        ([0, 0, 0], [255, 0, 0]),
        ([68, 1, 84], [253, 231, 37]),
        ([255, 255, 255, 0], [255] * 4),
    ],
)
def test_masks_in_any_paint(tmp_path, background, paint):
    missing = random_pixels() > 128
    pixels = np.where(missing[..., None], paint, background).astype(np.uint8)
    Image.fromarray(pixels).save(tmp_path / "m.png")
    assert_array_equal(read_mask(tmp_path / "m.png"), missing)


def test_black_on_transparent_mask_is_ambiguous(tmp_path):
    Image.fromarray(random_pixels((2,)) * np.uint8([0, 1])).save(tmp_path / "m.png")
    with pytest.raises(ValueError, match="paint the damage white"):
        read_mask(tmp_path / "m.png")


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".bmp"])
@pytest.mark.parametrize("kept", [0, 0.1, 0.6])
def test_truncated_file_is_named(tmp_path, suffix, kept):
    path = tmp_path / f"cut{suffix}"
    write_picture(path, Picture(np.tile(random_pixels((3,)), (9, 9, 1))))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(ValueError, match=f"cut{suffix}"):
        read_picture(path)


@pytest.mark.parametrize("side", [9_000, 12_000, 60_000])
def test_pixel_limit_is_checked_before_decoding(tmp_path, side):
    png = bytearray(imagecodecs.png_encode(random_pixels()))
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "a.png").write_bytes(png)
    with pytest.raises(ValueError, match="limit of 80,000,000 pixels"):
        read_picture(tmp_path / "a.png")


@pytest.mark.parametrize("suffix", [".gif", ".png", ".webp", ".avif"])
def test_later_frames_are_not_dropped_silently(tmp_path, suffix):
    first, second = Image.fromarray(random_pixels()), Image.fromarray(~random_pixels())
    first.save(tmp_path / f"a{suffix}", save_all=True, append_images=[second])
    with pytest.raises(ValueError, match="2 pictures"):
        read_picture(tmp_path / f"a{suffix}")


@pytest.mark.parametrize(
    ("name", "pixels", "message"),
    [
        ("a.jpg", random_pixels(dtype=np.uint16), "cannot hold uint16"),
        ("a.png", random_pixels(dtype=np.float32), "cannot hold float32"),
        ("a.bmp", random_pixels((4,)), "transparency"),
        ("a.gif", random_pixels(), "must end in"),
    ],
)
def test_output_that_would_lose_data_is_refused(tmp_path, name, pixels, message):
    with pytest.raises(ValueError, match=message):
        write_picture(tmp_path / name, Picture(pixels))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("a.pgm", random_pixels()),
        ("a.pgm", random_pixels(dtype=np.uint16)),
        ("a.ppm", random_pixels((3,))),
        ("a.gif", random_pixels((3,))),
        ("a.webp", random_pixels((3,))),
    ],
)
def test_formats_that_are_only_read(tmp_path, name, pixels):
    Image.fromarray(pixels).save(tmp_path / name, lossless=True)
    assert_array_equal(read_picture(tmp_path / name).pixels, pixels, strict=True)


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def test_interlaced_deep_png_is_read_in_silence(tmp_path, caplog):
    pixels = random_pixels((3,), ">u2")
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    rows = [row for y, x, dy, dx in [*passes, (1, 0, 2, 1)] for row in pixels[y::dy, x::dx]]
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 7, 5, 16, 2, 0, 0, 1))
    content = b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", data) + chunk(b"IEND", b"")
    (tmp_path / "a.png").write_bytes(content)
    logging.getLogger("imagecodecs").disabled = False  # the command may have run before
    assert_array_equal(read_picture(tmp_path / "a.png").pixels, pixels)
    assert not caplog.records


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
def test_malformed_exif_is_ignored(tmp_path, suffix, rng):
    image, path = Image.fromarray(random_pixels()[:, :5]), tmp_path / f"a{suffix}"
    image.save(path)
    expected, exif = read_picture(path).pixels, Image.Exif()
    exif.update({282: 300.0, 283: 300.0, 296: 2, 271: "maker"})
    whole = exif.tobytes()
    flawed = [whole[:end] for end in range(6, len(whole))] + [b"Exif\0\0not a TIFF"]
    flawed += [whole[:i] + bytes([v]) + whole[i + 1 :] for i in range(6, 64) for v in (0, 2, 7)]
    for each in flawed:
        image.save(path, exif=each)
        assert_array_equal(read_picture(path).pixels, expected)
        assert read_size(path) == (5, 5)


@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize(
    ("encode", "bits", "options"),
    [
        (imagecodecs.jpeg8_encode, 12, {"level": 100, "subsampling": "444"}),
        (imagecodecs.jpeg8_encode, 16, {"lossless": True}),
        (imagecodecs.avif_encode, 8, {"level": 100}),
        (imagecodecs.avif_encode, 10, {"level": 100}),
        (imagecodecs.avif_encode, 12, {"level": 100}),
    ],
)
def test_jpeg_and_avif_keep_their_depth(tmp_path, encode, bits, options, channels):
    pixels = (random_pixels(channels, "u2") >> 16 - bits).astype("u1" if bits == 8 else "u2")
    content = encode(pixels, bitspersample=bits, **options)
    (tmp_path / "a").write_bytes(content)
    picture = read_picture(tmp_path / "a")
    np.testing.assert_allclose(picture.pixels, pixels.astype(int), atol=4)
    assert (picture.white, read_size(tmp_path / "a")) == (2**bits - 1, (5, 7))
    for name in ("b.png", "b.tif"):
        write_picture(tmp_path / name, picture)
        copy = read_picture(tmp_path / name)
        np.testing.assert_allclose(
            copy.pixels / copy.white, picture.pixels / picture.white, atol=1e-5
        )
    (tmp_path / "a").write_bytes(content[:-20])
    with pytest.raises(ValueError, match=r"cannot read|damaged"):
        read_picture(tmp_path / "a")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(99), "in the HEIC format"),
        (b"\0\0\0\x18ftypmif1\0\0\0\0mif1heic" + bytes(99), "in the HEIC format"),
        (imagecodecs.jpeg2k_encode(random_pixels()), "in the JPEG 2000 format"),
        (imagecodecs.png_encode(random_pixels())[:30], "damaged PNG"),
        (b"", "is empty"),
    ],
    ids=range(5),
)
def test_the_true_reason_is_given(tmp_path, content, reason):
    (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(ValueError, match=reason):
        read_picture(tmp_path / "a.jpg")
