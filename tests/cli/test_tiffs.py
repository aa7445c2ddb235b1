"""TIFFs as microscopes, satellites and scanners write them, checked by tifffile and Pillow."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from skimage.data import astronaut

from adl._io.pictures.files import read_picture
from adl.cli import main
from adl.image import denoise, inpaint

H, W = 18, 22
PHOTO = astronaut()[90 : 90 + H, 190 : 190 + W]
MISSING = np.random.default_rng(0).random((H, W)) < 0.2
RAMP = np.outer([0, 257, 0], np.arange(256)).astype("u2")
CONTIG = {"photometric": "minisblack", "planarconfig": "contig"}
PLANAR = {"photometric": "minisblack", "planarconfig": "separate"}
GREY = {"photometric": "minisblack"}
GEOGRAPHIC = [
    (33550, "d", 3, (30.0, 30.0, 0.0)),
    (33922, "d", 6, (0, 0, 0, 5e5, 4e6, 0)),
    (34735, "H", 8, (1, 1, 0, 1, 3072, 0, 1, 32633)),
    (42113, "s", 0, "-9999"),
]
IMAGEJ = {"axes": "TZCYX", "unit": "um", "spacing": 1.5, "finterval": 2.0, "Labels": ["a"] * 12}
OME = {"axes": "TCZYX", "PhysicalSizeX": 0.325, "PhysicalSizeY": 0.4, "PhysicalSizeZ": 2.0}
MICRONS = {"resolution": (1 / 0.325, 1 / 0.4)}

# name: shape, dtype, options of tifffile.imwrite
FILES = {
    "infrared": ((H, W, 4), "u1", {"photometric": "rgb", "extrasamples": [0]}),
    "deep infrared": ((H, W, 4), "u2", {"photometric": "rgb", "extrasamples": [0]}),
    "2 bands": ((H, W, 2), "u1", CONTIG | {"extrasamples": [0]}),
    "3 bands": ((H, W, 3), "u2", CONTIG),
    "5 bands": ((H, W, 5), "u1", CONTIG),
    "5 planes": ((5, H, W), "i2", PLANAR | {"extratags": GEOGRAPHIC, "metadata": None}),
    "named bands": ((H, W, 5), "f4", CONTIG | {"metadata": {"axes": "YXC", "note": "é"}}),
    "channels last": ((H, W, 2), "u2", GREY | {"metadata": {"axes": "YXC"}}),
    "one channel": ((1, H, W, 1), "u2", {}),
    "planar colour stack": ((2, 3, H, W), "u1", PLANAR | {"photometric": "rgb"}),
    "four slices": ((4, H, W), "u2", PLANAR | {"photometric": "rgb", "metadata": {"axes": "ZYX"}}),
    "pages": ((5, H, W), "u1", {"metadata": None, "description": "scan"}),
    "array": ((2, 2, H, W), "f8", GREY | {"description": "run 7"}),
    "one header": ((5, H, W), "u2", {"imagej": True, "truncate": True}),
    "one tifffile header": ((5, H, W), "u2", {"truncate": True}),
    "volume": ((5, H, W), "u2", {"volumetric": True, "tile": (2, 16, 16), "metadata": None}),
    "volume in strips": ((5, H, W), "u1", {"volumetric": True}),
    "hyperstack": ((2, 3, 2, H, W), ">u2", MICRONS | {"imagej": True, "metadata": IMAGEJ}),
    "ImageJ colour": ((2, H, W, 3), "u1", {"imagej": True}),
    "lookup table": ((H, W), "u1", {"imagej": True, "colormap": RAMP}),
    "OME": ((2, 2, 3, H, W), "u2", GREY | {"ome": True, "metadata": OME}),
    "OME colour": ((2, H, W, 3), "u1", {"ome": True, "metadata": {"axes": "ZYXS"}}),
    "OME planes": ((2, 3, H, W), "u1", PLANAR | {"ome": True, "metadata": {"axes": "TSYX"}}),
    "big and tiled": ((H, W), "f2", {"bigtiff": True, "tile": (16, 16), "compression": "zstd"}),
    "signed": ((H, W), "i1", {}),
    "32 bits": ((H, W), ">u4", {}),
    "12 bits": ((2, H, W), "u2", GREY | {"bitspersample": 12}),
    "min is white": ((H, W), "u2", {"photometric": "miniswhite"}),
    "float min is white": ((H, W), "f4", {"photometric": "miniswhite"}),
    "JPEG 2000": ((H, W, 3), "u1", {"compression": "jpeg2000"}),
    "microns": ((H, W), "u1", {"resolution": (1e4 / 0.325, 1e4 / 0.4), "resolutionunit": 3}),
    "turned": ((2, H, W), "u1", MICRONS | {"imagej": True, "extratags": [(274, "H", 1, 3)]}),
}
UNNAMED = {"planar colour stack": "TCYX", "pages": "TYX", "array": "TTYX", "12 bits": "ZYX"}
UNNAMED |= {"one tifffile header": "ZYX"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(MISSING).save("mask.png")


def noisy(shape, dtype="u1"):
    """Flat at 60, or at -60 if signed, with noise of 10."""
    level = -60 if np.dtype(dtype).kind == "i" else 60
    return np.random.default_rng(0).normal(level, 10, shape).astype(dtype)


def run(command, status=0):
    assert main([*command.split(), *([] if " -o " in command else ["-o", "out.tif"])]) == status


def facts(path):
    with tifffile.TiffFile(path) as tiff:
        first = tiff.pages.first
        names = "photometric planarconfig extrasamples bitspersample resolution resolutionunit"
        return {
            "series": [(each.kind, each.axes, each.shape, each.dtype) for each in tiff.series],
            "page": [getattr(first, name) for name in names.split()],
            "colormap": np.asarray(first.colormap).tolist(),
            "tags": [first.tags.valueof(code) for code in (274, 33550, 33922, 34735, 42113)],
            "description": None if tiff.is_ome or tiff.is_shaped else first.description,
            "stated": [each | {"truncated": 0} for each in tiff.shaped_metadata or ()],
            "ImageJ": tiff.imagej_metadata,
            "OME": tiff.is_ome and ome_pixels(tiff),
        }


def ome_pixels(tiff):
    images = np.atleast_1d(tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"])
    return [image["Pixels"] | {"TiffData": None} for image in images]


@pytest.mark.parametrize("name", FILES)
def test_every_slice_and_band_comes_back_as_it_was_stored(name):
    shape, dtype, options = FILES[name]
    pixels = noisy(shape, dtype)
    tifffile.imwrite("in.tif", pixels, **options)
    axes = f"--axes {UNNAMED[name]}" if name in UNNAMED else ""
    run(f"denoise in.tif --sigma 10 {axes}")
    assert facts("out.tif") == facts("in.tif")
    y = shape.index(H)
    restored = tifffile.imread("out.tif").astype(float)
    assert restored.std(axis=(y, y + 1)).max() < 5
    assert_allclose(restored.mean(axis=(y, y + 1)), pixels.mean((y, y + 1), float), atol=2)

    run(f"inpaint in.tif mask.png {axes}")
    changed = np.moveaxis(tifffile.imread("out.tif") != pixels, (y, y + 1), (0, 1))
    missing = MISSING[::-1, ::-1] if name == "turned" else MISSING
    assert not changed[~missing].any()
    assert changed[missing].mean(axis=0).min() > 0.7


@pytest.mark.parametrize("name", UNNAMED)
def test_a_stack_without_named_axes_is_ambiguous(name, capsys):
    shape, dtype, options = FILES[name]
    tifffile.imwrite("in.tif", noisy(shape, dtype), **options)
    run("denoise in.tif", 1)
    assert "ambiguous" in (error := capsys.readouterr().err)
    assert "--axes" in error
    assert not Path("out.tif").exists()


@pytest.mark.parametrize(("kind", "axes"), [("imagej", "TZCYX"), ("ome", "TCZYX")])
def test_frames_are_apart_and_depth_and_channels_together(kind, axes):
    stack = noisy([{"T": 2, "Z": 6, "C": 2, "Y": H, "X": W}[name] for name in axes])
    tifffile.imwrite("in.tif", stack, metadata={"axes": axes}, **{kind: True})
    run("denoise in.tif --sigma 10,8")
    expected = [denoise(frame, [10, 8], channel_axis=axes.index("C") - 1) for frame in stack]
    assert_array_equal(tifffile.imread("out.tif"), expected)


def test_given_axes_overrule_the_file_s():
    cube = noisy((H, W, 9))
    tifffile.imwrite("in.tif", cube)
    run("denoise in.tif --sigma 10 --axes YXC")
    assert_array_equal(tifffile.imread("out.tif"), denoise(cube, 10, channel_axis=2))
    run("inpaint in.tif mask.png --axes YXC")
    assert_array_equal(tifffile.imread("out.tif"), inpaint(cube, MISSING, channel_axis=2))


@pytest.mark.parametrize("extras", [[2], [1], [2, 0], [0, 1]])
def test_alpha_is_left_alone_wherever_it_is(extras):
    pixels, alpha = noisy((H, W, 3 + len(extras))), 3 + np.flatnonzero(extras)[0]
    pixels[..., alpha] += 150
    tifffile.imwrite("in.tif", pixels, photometric="rgb", extrasamples=extras)
    run("denoise in.tif --sigma 10")
    assert facts("out.tif") == facts("in.tif")
    same = (tifffile.imread("out.tif") == pixels).all(axis=(0, 1))
    assert np.flatnonzero(same).tolist() == [alpha]
    run("inpaint in.tif mask.png")
    assert_array_equal(tifffile.imread("out.tif")[~MISSING], pixels[~MISSING])


@pytest.mark.parametrize("metadata", [None, {}])
@pytest.mark.parametrize("layout", ["thumbnail first", "levels", "sub-levels", "OME levels"])
def test_reduced_copies_are_not_the_picture(layout, metadata):
    pixels = noisy((H, W))
    small = {"data": pixels[::2, ::2], "subfiletype": 1, "metadata": metadata}
    with tifffile.TiffWriter("in.tif", ome="OME" in layout) as tiff:
        if layout == "thumbnail first":
            tiff.write(**small)
        tiff.write(pixels, subifds=int(layout in ("sub-levels", "OME levels")), metadata=metadata)
        if layout != "thumbnail first":
            tiff.write(**small)
    run("denoise in.tif --sigma 10")
    assert_array_equal(tifffile.imread("out.tif"), denoise(pixels, 10))


@pytest.mark.parametrize(("ome", "metadata"), [(True, OME | {"axes": "YX"}), (0, {}), (0, None)])
def test_several_series_come_back_in_order(ome, metadata, capsys):
    pictures = [noisy((H, W)), noisy((H // 2, W // 2)), noisy((H, W)) + 9, noisy((H, W), "f4")]
    with tifffile.TiffWriter("in.tif", ome=bool(ome)) as tiff:
        for pixels in pictures:
            tiff.write(pixels, metadata=metadata)
    run("denoise in.tif --sigma 10")
    assert facts("out.tif") == facts("in.tif")
    for number, pixels in enumerate(pictures):
        assert_array_equal(tifffile.imread("out.tif", key=number), denoise(pixels, 10))
    run("denoise in.tif -o out.png", 1)
    assert "cannot hold 4 slices" in capsys.readouterr().err


def test_pages_that_a_description_leaves_out_are_kept():
    description = tifffile.imagej_description((2, H, W))
    tifffile.imwrite("in.tif", noisy((5, H, W)), description=description, metadata=None)
    run("denoise in.tif --sigma 10 --axes TYX")
    assert len(tifffile.imread("out.tif", key=slice(None))) == 5


def test_one_file_of_an_ome_set_gives_its_own_planes():
    places = "".join(
        f'<TiffData FirstC="{c}" PlaneCount="2"><UUID FileName="{c}.tif">urn:uuid:{c}</UUID>'
        "</TiffData>"
        for c in (0, 1)
    )
    for c in (0, 1):
        xml = (
            '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{c}"><Image ID="Image:0"><Pixels DimensionOrder="XYZCT" Type="uint8" '
            f'SizeX="{W}" SizeY="{H}" SizeZ="2" SizeC="2" SizeT="1" PhysicalSizeX="0.3">{places}'
            "</Pixels></Image></OME>"
        )
        tifffile.imwrite(f"{c}.tif", noisy((2, H, W)) + 50 * c, description=xml, metadata=None)
    run("denoise 1.tif --sigma 10 --axes TYX")
    both = tifffile.imread("out.tif")
    assert_array_equal(both[0], noisy((2, H, W)))
    assert_array_equal(both[1], [denoise(plane + 50, 10) for plane in noisy((2, H, W))])
    assert 'FileName="1.tif"' not in tifffile.tiffcomment("out.tif")


@pytest.mark.parametrize(("dtype", "no_data"), [("i2", -9999), ("f4", np.nan), ("f4", -3.4e38)])
def test_no_data_stays_put_and_harms_nothing(dtype, no_data):
    pixels = np.abs(noisy((H, W, 3), dtype))
    pixels[:6, :9] = pixels[..., 2] = no_data
    void = ~(pixels >= 0)
    tifffile.imwrite("in.tif", pixels, **CONTIG, extratags=[(42113, "s", 0, str(no_data))])
    run("denoise in.tif --sigma 10")
    assert_array_equal(tifffile.imread("out.tif")[void], pixels[void])
    assert_allclose(tifffile.imread("out.tif")[~void], 60, atol=12)
    run("inpaint in.tif mask.png")
    assert_array_equal(tifffile.imread("out.tif")[~MISSING], pixels[~MISSING])
    assert_allclose(tifffile.imread("out.tif")[MISSING, :2], 60, atol=40)


def test_a_map_that_is_mostly_empty_is_still_denoised():
    pixels = noisy((96, 96), "f4")
    pixels[:, 32:] = -9999
    tifffile.imwrite("in.tif", pixels, extratags=GEOGRAPHIC)
    run("denoise in.tif")
    assert tifffile.imread("out.tif")[:, :32].std() < 3


def test_big_endian_packed_values_survive():
    pixels = noisy((H, W), "u2") * 30
    bits = np.unpackbits(pixels.astype(">u2")[..., None].view("u1"), axis=-1)[..., 4:]
    tifffile.imwrite("in.tif", pixels, bitspersample=12, byteorder=">")
    with tifffile.TiffFile("in.tif") as tiff, open("in.tif", "r+b") as file:
        file.seek(tiff.pages.first.dataoffsets[0])
        file.write(np.packbits(bits).tobytes())
    run("denoise in.tif --sigma 0")
    assert_array_equal(tifffile.imread("out.tif"), pixels)


def test_a_page_of_validity_is_copied():
    with tifffile.TiffWriter("in.tif") as tiff:
        tiff.write(noisy((H, W)), metadata=None)
        tiff.write(MISSING, photometric="mask", subfiletype=4, metadata=None)
    run("denoise in.tif --sigma 10")
    assert_array_equal(tifffile.imread("out.tif", key=1), MISSING, strict=True)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_without_a_photometric_tag_the_values_stand(dtype):
    pixels = noisy((H, W), dtype)
    tifffile.imwrite("in.tif", pixels, byteorder="<")
    content = Path("in.tif").read_bytes()
    Path("in.tif").write_bytes(content.replace(b"\x06\x01\x03\0", b"\x07\x01\x03\0", 1))
    assert_array_equal(read_picture("in.tif").pixels, pixels)


@pytest.mark.parametrize(
    ("mode", "compression"),
    [(mode, "raw") for mode in ("1", "P", "PA", "LA", "RGBA", "CMYK", "YCbCr", "LAB")]
    + [("1", "group4"), ("1", "group3"), ("P", "tiff_lzw"), ("L", "packbits")]
    + [(mode, "jpeg") for mode in ("L", "RGB", "YCbCr", "CMYK")],
)
def test_colours_are_those_that_pillow_shows(mode, compression):
    Image.fromarray(PHOTO).convert(mode).save("in.tif", compression=compression)
    shown = (
        Image.fromarray(PHOTO) if (mode, compression) == ("YCbCr", "raw") else Image.open("in.tif")
    )
    run("denoise in.tif --sigma 0")
    restored = Image.open("out.tif").convert("RGB")
    assert_allclose(restored, np.asarray(shown.convert("RGB"), int), atol=3)


def test_each_page_has_its_own_palette():
    pages = [Image.fromarray(each).quantize(16) for each in (PHOTO, ~PHOTO)]
    pages[0].save("in.tif", save_all=True, append_images=pages[1:])
    run("denoise in.tif --sigma 0")
    assert_array_equal(tifffile.imread("out.tif"), [page.convert("RGB") for page in pages])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("imagej", [False, True])
def test_a_turned_picture_looks_and_measures_the_same(orientation, imagej):
    tag = [(274, "H", 1, orientation)]
    tifffile.imwrite("in.tif", PHOTO, extratags=tag, imagej=imagej, resolution=(300, 600))
    run("denoise in.tif --sigma 0")
    assert_array_equal(*(ImageOps.exif_transpose(Image.open(f)) for f in ("in.tif", "out.tif")))
    with tifffile.TiffFile("out.tif") as tiff:
        page = tiff.pages.first
        assert dict(zip(page.shape[1::-1], page.resolution, strict=True)) == {W: 300, H: 600}


@pytest.mark.parametrize("suffix", ["png", "jpg"])
@pytest.mark.parametrize(
    "options",
    [
        {"resolution": (1e4 / 0.325,) * 2, "resolutionunit": "centimeter"},
        {"resolution": (1 / 0.325,) * 2, "imagej": True, "metadata": {"unit": "micron"}},
        {"ome": True, "metadata": {"PhysicalSizeX": 0.325, "PhysicalSizeY": 0.325}},
    ],
)
def test_a_microscope_s_pixel_size_reaches_other_formats(options, suffix):
    tifffile.imwrite("in.tif", PHOTO, **options)
    run(f"denoise in.tif --sigma 0 -o out.{suffix}")
    assert_allclose(np.array(Image.open(f"out.{suffix}").info["dpi"], float), 25400 / 0.325, 1e-5)


@pytest.mark.parametrize(
    ("shape", "options", "spread"),
    [
        ((2, 3), {"metadata": {"axes": "TZYX"}} | GREY, lambda m: m),
        ((3, 2), {"metadata": {"axes": "ZTYX"}} | GREY, lambda m: m.swapaxes(0, 1)),
        ((2, 3), GREY, lambda m: m),
        ((6,), {"metadata": None}, lambda m: m.reshape(2, 3, H, W)),
        ((3,), {"metadata": {"axes": "ZYX"}} | GREY, lambda m: [m, m]),
        ((), {}, lambda m: [[m] * 3] * 2),
    ],
)
def test_masks_for_a_stack(shape, options, spread):
    stack, missing = noisy((2, 3, H, W)), np.random.default_rng(1).random((*shape, H, W)) < 0.1
    tifffile.imwrite("in.tif", stack, imagej=True, metadata={"axes": "TZYX"})
    tifffile.imwrite(
        "m.tif", missing if "metadata" not in options else missing * np.uint8(9), **options
    )
    run("inpaint in.tif m.tif")
    pairs = zip(stack, spread(missing), strict=True)
    assert_array_equal(tifffile.imread("out.tif"), [inpaint(*pair) for pair in pairs])


def test_a_mask_for_each_band():
    bands, missing = noisy((3, H, W)), np.random.default_rng(1).random((3, H, W)) < 0.1
    for name, pixels in (("in.tif", bands), ("m.tif", missing * np.uint8(255))):
        tifffile.imwrite(name, pixels, photometric="rgb", planarconfig="separate")
    run("inpaint in.tif m.tif")
    assert_array_equal(tifffile.imread("out.tif"), inpaint(bands, missing, channel_axis=0))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("inpaint stack.tif two.tif", "the mask has 2 slices"),
        ("denoise stack.tif -o out.png", "cannot hold 5 slices"),
        ("denoise bands.tif -o out.png", "cannot hold 2 bands"),
        ("denoise nan.tif --axes TYX", "slice 2 of 2"),
        ("denoise complex.tif", "not real numbers"),
    ],
)
def test_what_would_be_lost_is_refused(command, message, capsys):
    tifffile.imwrite("stack.tif", noisy((5, H, W)), metadata={"axes": "ZYX"})
    tifffile.imwrite("two.tif", np.stack([MISSING] * 2))
    tifffile.imwrite("bands.tif", noisy((H, W, 2)), **CONTIG, extrasamples=[0])
    tifffile.imwrite("nan.tif", noisy((2, H, W)) * [[[1]], [[np.nan]]])
    tifffile.imwrite("complex.tif", noisy((H, W), "c8"))
    run(command, 1)
    assert message in capsys.readouterr().err
    assert not list(Path().glob("out.*"))


@pytest.mark.parametrize("kept", [0.3, 0.6])
@pytest.mark.parametrize("name", ["pages", "array", "one header", "hyperstack", "OME", "volume"])
def test_a_stack_that_was_cut_short_is_refused(name, kept, capsys):
    shape, dtype, options = FILES[name]
    tifffile.imwrite("in.tif", noisy(shape, dtype), **options)
    content = Path("in.tif").read_bytes()
    Path("in.tif").write_bytes(content[: int(kept * len(content))])
    run("denoise in.tif", 1)
    assert "cannot read in.tif" in capsys.readouterr().err
