"""A photograph's EXIF: reading it, and carrying it into the file that is written.

Malformed EXIF fails in many ways, and viewers ignore it, so it is read as none.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from PIL import Image
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import ImageFileDirectory_v2
from tifffile import TiffFile, TiffPage

from adl._io.pictures.picture import SIDEWAYS

_PREFIX = b"Exif\0\0"
_ANY_OFFSET = 8  # tifffile reads no tag that points outside the file's body
_TEXTS = (Base.Make, Base.Model, Base.DateTime, Base.Artist, Base.Copyright)
_DIRECTORIES: dict[int, str] = {IFD.Exif: "ExifTag", IFD.GPSInfo: "GPSTag"}  # tifffile's names


def read_orientation(image: Image.Image) -> object:
    with suppress(Exception):  # PNG's own method would decode, to look past the pixels
        return Image.Image.getexif(image).get(Base.Orientation)
    return None


def read_exif(image: Image.Image) -> bytes:
    """For the upright picture. If it is so already, the bytes stay, and a maker's offsets hold."""
    with suppress(Exception):
        stored, orientation = image.info.get("exif"), read_orientation(image) or 1
        upright = _upright(parse_exif(stored) if stored else image.getexif(), orientation)
        return _PREFIX + stored.removeprefix(_PREFIX) if stored and orientation == 1 else upright
    return b""


def read_tiff_exif(file: BinaryIO, page: TiffPage) -> bytes:
    """Without the tags that say how the pixels are stored."""
    if any(code in page.tags for code in (*_TEXTS, *_DIRECTORIES)):
        with suppress(Exception):
            every, exif = Image.Exif(), Image.Exif()
            every.endian, every.bigtiff = page.parent.byteorder, page.parent.is_bigtiff
            every.load_from_fp(file, page.offset)
            exif.update({code: every[code] for code in _TEXTS if code in every})
            exif.update(_directories(every))
            return _upright(parse_exif(exif.tobytes()), every.get(Base.Orientation))
    return b""


def parse_exif(content: bytes) -> Image.Exif:
    exif = Image.Exif()
    exif.load(content)
    return exif


def exif_tags(content: bytes) -> list[tuple[Any, ...]]:
    """As tifffile's ``extratags``. ``append_directories`` fills in the offsets."""
    exif = parse_exif(content)
    texts = {code: text for code in _TEXTS if isinstance(text := exif.get(code), str)}
    tags = [(code, "s", 0, text.encode("latin-1"), True) for code, text in texts.items()]
    return [
        *tags,
        *((_DIRECTORIES[code], "I", 1, _ANY_OFFSET, True) for code in _directories(exif)),
    ]


def append_directories(path: Path, content: bytes) -> None:
    """tifffile writes no directory but a page's, so Pillow encodes these."""
    for code, tags in _directories(parse_exif(content)).items():
        with path.open("r+b") as file, TiffFile(file) as tiff:
            pointer = tiff.pages.first.tags[code]
            file.seek(0)
            directory = ImageFileDirectory_v2(file.read(8), group=code)
            directory.update(tags)
            end = file.seek(0, 2)
            start = file.seek(end + end % 2)
            file.write(directory.tobytes(start))
            pointer.overwrite(start)


def _directories(exif: Image.Exif) -> dict[int, Any]:
    """Without the one offset that they hold."""
    return {
        code: {tag: value for tag, value in tags.items() if tag != IFD.Interop}
        for code in _DIRECTORIES
        if (tags := exif.get_ifd(code))
    }


def _upright(exif: Image.Exif, orientation: object) -> bytes:
    if Base.Orientation in exif:
        exif[Base.Orientation] = 1
    if orientation in SIDEWAYS:
        _swap(exif, Base.XResolution, Base.YResolution)
        _swap(exif, Base.ImageWidth, Base.ImageLength)
        if IFD.Exif in exif:
            _swap(exif.get_ifd(IFD.Exif), Base.ExifImageWidth, Base.ExifImageHeight)
    return exif.tobytes() if exif else b""


def _swap(tags: Any, across: int, down: int) -> None:
    if across in tags and down in tags:
        tags[across], tags[down] = tags[down], tags[across]
