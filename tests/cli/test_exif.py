import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose
from PIL import Image, ImageCms, ImageOps
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

from adl.cli import main

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
RAMP = np.add.outer(np.arange(20), 4 * np.arange(30))
SHOT = {Base.DateTimeOriginal: "2024:05:06 07:08:09", Base.ExposureTime: IFDRational(1, 8)}
PLACE = {GPS.GPSLatitudeRef: "N", GPS.GPSLatitude: (51.0, 30.0, 2.5)}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def photograph(name, orientation=1, dtype="u1"):
    exif = Image.Exif()
    exif.update({Base.Make: "Maker", Base.Copyright: "Someone", Base.Orientation: orientation})
    exif[IFD.Exif] = SHOT | {Base.ExifImageWidth: 30, Base.ExifImageHeight: 20}
    exif[IFD.GPSInfo] = PLACE
    image = Image.fromarray(RAMP.astype(dtype))
    image.save(name, exif=exif.tobytes(), icc_profile=PROFILE, dpi=(300, 300))


def copy(source, target):
    assert main(["denoise", source, "--sigma", "0", "-o", target]) == 0
    return Image.open(target)


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize(
    ("source", "target", "dtype"),
    [(f"a.{a}", f"b.{b}", "u1") for a in ("jpg", "png", "tif") for b in ("jpg", "png", "tif")]
    + [("a.png", "b.png", "u2"), ("a.tif", "b.png", "u2")],
)
def test_exif_profile_and_resolution_are_kept(source, target, dtype, orientation):
    photograph(source, orientation, dtype)
    image = copy(source, target)
    exif = image.getexif()
    assert (exif[Base.Make], exif[Base.Copyright]) == ("Maker", "Someone")
    size = {Base.ExifImageWidth: image.width, Base.ExifImageHeight: image.height}
    assert exif.get_ifd(IFD.Exif) == SHOT | size
    assert exif.get_ifd(IFD.GPSInfo) == PLACE
    assert image.info["icc_profile"] == PROFILE
    assert_allclose(np.array(image.info["dpi"], float), 300, rtol=1e-3)
    shown = RAMP if orientation == 1 else np.rot90(RAMP, -1)
    assert_allclose(ImageOps.exif_transpose(image), shown, atol=3)


def test_a_maker_s_offsets_stay_valid():
    photograph("a.jpg")
    exif = Image.open("a.jpg").info["exif"] + b"what a maker's note points to"
    Image.open("a.jpg").save("b.jpg", exif=exif)
    assert copy("b.jpg", "c.jpg").info["exif"] == exif


def test_tifffile_reads_the_directories_too():
    photograph("a.jpg")
    copy("a.jpg", "b.tif")
    with tifffile.TiffFile("b.tif") as tiff:
        assert tiff.pages.first.tags["ExifTag"].value["ExposureTime"] == (1, 8)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("target", ["c.jpg", "c.tif"])
def test_malformed_exif_does_not_cost_the_picture(target):
    photograph("a.jpg")
    image = Image.open("a.jpg")
    whole = image.info["exif"]
    for place in range(6, len(whole), 3):
        image.save("b.jpg", exif=whole[:place] + b"\x07" + whole[place + 1 :])
        assert sorted(copy("b.jpg", target).size) == [20, 30]
