"""Read and write picture files, upright and at their own depth.

Pillow keeps only 8 bits of a colour sample, so deeper PNG goes through imagecodecs
and deeper TIFF through tifffile.
"""

import io
import os
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, PngImagePlugin, PpmImagePlugin

from adl._atomic import replacing

MAX_PIXELS = 80_000_000
FORMATS = {
    ".png": "PNG",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".bmp": "BMP",
}

_READABLE = ("PNG", "JPEG", "TIFF", "BMP", "PPM", "GIF", "WEBP")
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PNG_DEPTH_OFFSET = 24
_PNG_HEADER_SIZE = 33
_PPM_WIDTH = re.compile(rb"P[36](?:\s|#[^\r\n]*[\r\n])+\d+")
_INCHES: dict[int, float] = {tifffile.RESUNIT.INCH: 1, tifffile.RESUNIT.CENTIMETER: 2.54}
_MAX_DPI = 65535  # JPEG's limit
_SIDEWAYS = (5, 6, 7, 8)  # EXIF orientations
_MAX_MIDTONES = 0.25  # of a mask's pixels


class Picture(NamedTuple):
    """Pixels of shape (height, width) or (height, width, channels), and how to show them.

    Two channels are grey and alpha, three RGB, four RGBA.
    """

    pixels: NDArray[Any]
    profile: bytes | None = None  # ICC
    dpi: tuple[float, float] | None = None  # across, down

    @property
    def channel_axis(self) -> int | None:
        """The axis of the channels, if there is one."""
        return -1 if self.pixels.ndim == 3 else None

    @property
    def has_alpha(self) -> bool:
        """Whether the last channel is opacity."""
        return self.pixels.shape[2:] in ((2,), (4,))


def read_picture(path: str | os.PathLike[str], least_side: int | None = None) -> Picture:
    """Decode a file; palettes and CMYK become RGB, and 1-bit pixels 0 or 255.

    With ``least_side``, a JPEG may come smaller, but with sides of at least that length.
    """
    with _opened(path) as file:
        return _decode(file, least_side)


def read_size(path: str | os.PathLike[str]) -> tuple[int, ...]:
    """The upright height and width. Only a TIFF is decoded for that."""
    with _opened(path) as file:
        if file.peek().startswith(_TIFF_SIGNATURES):
            return _decode(file, None).pixels.shape[:2]
        with Image.open(file, formats=_READABLE) as image:
            exif = Image.Image.getexif(image)  # PNG's own method decodes, to look past the pixels
            return image.size[:: 1 if exif.get(ExifTags.Base.Orientation) in _SIDEWAYS else -1]


def read_mask(path: str | os.PathLike[str]) -> NDArray[np.bool_]:
    """Decode a mask: True where it is more than half as bright as its brightest pixel."""
    picture = read_picture(path)
    samples = np.atleast_3d(picture.pixels)
    if not picture.has_alpha:
        brightness = samples.max(axis=2)
    else:
        opacity = samples[..., -1]
        brightness = samples[..., :-1].max(axis=2) * opacity.astype(np.float32)
        if not brightness.any() and opacity.min() < opacity.max():
            raise ValueError(f"{path} is only black and transparent: paint the damage white")
    darkest, brightest = float(brightness.min()), float(brightness.max())
    margin = 0.15 * (brightest - darkest)  # for JPEG's ringing
    midtones = (brightness > darkest + margin) & (brightness < brightest - margin)
    if midtones.mean() > _MAX_MIDTONES:
        raise ValueError(
            f"{path} has too many shades for a mask, which is white on black; "
            "give the picture first, then its mask"
        )
    return np.asarray(brightness > brightest / 2)


def check_writable(path: str | os.PathLike[str], picture: Picture) -> str:
    """Return the format that `path` names, or raise if it would lose depth or alpha."""
    path = Path(path)
    kind = FORMATS.get(path.suffix.lower())
    dtype = picture.pixels.dtype
    if kind is None:
        raise ValueError(f"{path} must end in one of {', '.join(FORMATS)}")
    if kind != "TIFF" and dtype != np.uint8 and (kind, dtype) != ("PNG", np.uint16):
        raise ValueError(f"{path}: {kind} cannot hold {dtype} samples; write a .tif file")
    if kind in ("JPEG", "BMP") and picture.has_alpha:
        raise ValueError(f"{path}: {kind} cannot hold transparency; write a .png or .tif file")
    return kind


def write_picture(path: str | os.PathLike[str], picture: Picture) -> None:
    """Encode in the format that `path` names, replacing the file only on success."""
    encoded = _encode(picture, check_writable(path, picture))
    with replacing(path) as temporary:
        temporary.write_bytes(encoded)


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[io.BufferedReader]:
    """Whatever a decoder raises becomes one error that names the file."""
    with open(path, "rb") as file:
        try:
            yield file
        except Image.UnidentifiedImageError:
            raise ValueError(f"{path} is not an image in any of {', '.join(_READABLE)}") from None
        except (Image.DecompressionBombError, Image.DecompressionBombWarning):
            raise ValueError(f"{path} is past the limit of {MAX_PIXELS:,} pixels") from None
        except Exception as error:  # each codec has its own exceptions for a damaged file
            raise ValueError(f"cannot read {path}: {error}") from error


def _decode(file: io.BufferedReader, least_side: int | None) -> Picture:
    header = file.read(_PNG_HEADER_SIZE)
    file.seek(0)
    if header.startswith(_TIFF_SIGNATURES):
        with tifffile.TiffFile(file) as tiff:
            page = tiff.pages.first
            _check_size(page.imagewidth, page.imagelength)
            _check_single(sum(not other.aspage().is_reduced for other in tiff.pages))
            if page.bitspersample > 8:
                return _decode_deep_tiff(page)
    with Image.open(file, formats=_READABLE) as image:
        _check_size(*image.size)
        if image.format in ("PNG", "GIF", "WEBP"):
            _check_single(getattr(image, "n_frames", 1))
        if least_side:
            image.draft(None, (least_side, least_side))
        # Loading turns a TIFF upright and drops its tag, so read the tag afterwards.
        image.load()
        profile, dpi = image.info.get("icc_profile"), image.info.get("dpi")
        file.seek(0)
        if image.format == "PNG" and header[_PNG_DEPTH_OFFSET] == 16:
            pixels = imagecodecs.png_decode(file.read())
        elif image.format == "PPM" and image.mode in ("I", "F", "RGB"):
            pixels = _decode_pnm(image, file.read())
        else:
            pixels = np.asarray(_plain(image, profile))
        picture = Picture(pixels, None if image.mode in ("CMYK", "LAB") else profile, dpi)
        return _upright(picture, image.getexif().get(ExifTags.Base.Orientation, 1))


def _decode_pnm(image: Image.Image, content: bytes) -> NDArray[Any]:
    """Pillow keeps the depth of grey only, so colour is read as grey of three times the width."""
    if start := _PPM_WIDTH.match(content):
        header = b"P%c %d" % (content[1] - 1, 3 * image.width)
        grey = PpmImagePlugin.PpmImageFile(io.BytesIO(header + content[start.end() :]))
        return _decode_pnm(grey, b"").reshape(image.height, image.width, 3)
    return np.asarray(image, np.uint16 if image.mode == "I" else None)


def _decode_deep_tiff(page: tifffile.TiffPage) -> Picture:
    colours: dict[int, int] = {tifffile.PHOTOMETRIC.RGB: 3, tifffile.PHOTOMETRIC.MINISBLACK: 1}
    if page.dtype is not None and page.dtype.kind == "u":
        colours[tifffile.PHOTOMETRIC.MINISWHITE] = 1
    if page.samplesperpixel - colours.get(page.photometric, -1) not in (0, 1):
        raise ValueError("a TIFF of more than 8 bits must be grey or RGB, with or without alpha")
    pixels = page.asarray()
    if "S" in page.axes:
        pixels = np.moveaxis(pixels, page.axes.index("S"), -1)
    samples = np.atleast_3d(pixels)
    if pixels.dtype.kind == "u":
        white = np.iinfo(pixels.dtype).max
        pixels <<= 8 * pixels.itemsize - page.bitspersample
    else:
        white = 1
    if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
        samples[..., 0] = white - samples[..., 0]
    if tifffile.EXTRASAMPLE.ASSOCALPHA in page.extrasamples:
        opacity = samples[..., -1:] / white
        straight = samples[..., :-1] / np.where(opacity > 0, opacity, 1)
        samples[..., :-1] = straight if white == 1 else straight.round().clip(0, white)
    inches = _INCHES.get(page.resolutionunit, 0)
    across, down = (inches * dots for dots in page.resolution)
    picture = Picture(pixels, page.iccprofile, (across, down))
    return _upright(picture, page.tags.valueof("Orientation", 1))


def _plain(image: Image.Image, profile: bytes | None) -> Image.Image:
    """In grey or RGB, with alpha if it has any."""
    if image.mode == "CMYK" and profile and profile[16:20] == b"CMYK":  # the space it describes
        spaces = io.BytesIO(profile), ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(*spaces, "CMYK", "RGB").apply(image)
    grey = image.mode in ("1", "L", "LA")
    mode = ("L" if grey else "RGB") + ("A" if image.has_transparency_data else "")
    return image if image.mode == mode else image.convert(mode)


def _upright(picture: Picture, orientation: int) -> Picture:
    """Apply an EXIF orientation, 1 to 8. A resolution of 1 is TIFF's way to state none."""
    pixels, profile, dpi = picture
    dpi = (float(dpi[0]), float(dpi[1])) if dpi and all(1 < d < _MAX_DPI for d in dpi) else None
    if orientation in _SIDEWAYS:
        pixels, dpi = pixels.swapaxes(0, 1), dpi and (dpi[1], dpi[0])
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return Picture(np.ascontiguousarray(pixels), profile, dpi)


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width}x{height} is past the limit of {MAX_PIXELS:,} pixels")


def _check_single(n_pictures: int) -> None:
    if n_pictures > 1:
        raise ValueError(f"it holds {n_pictures} pictures; save each in a file of its own")


def _encode(picture: Picture, kind: str) -> bytes:
    pixels, profile, dpi = picture
    buffer = io.BytesIO()
    if kind == "TIFF":
        tifffile.imwrite(
            buffer,
            pixels,
            photometric="rgb" if pixels.shape[2:] >= (3,) else "minisblack",
            extrasamples=["unassalpha"] if picture.has_alpha else None,
            compression="zlib",
            iccprofile=profile,
            resolution=dpi,
            metadata=None,
        )
    elif pixels.dtype == np.uint16:
        png = imagecodecs.png_encode(np.ascontiguousarray(pixels))
        buffer.write(png[:_PNG_HEADER_SIZE])
        if profile:
            PngImagePlugin.putchunk(buffer, b"iCCP", b"ICC Profile\0\0" + zlib.compress(profile))
        if dpi:
            per_metre = (round(dots / 0.0254) for dots in dpi)
            PngImagePlugin.putchunk(buffer, b"pHYs", struct.pack(">IIB", *per_metre, 1))
        buffer.write(png[_PNG_HEADER_SIZE:])
    else:
        options = {"icc_profile": profile, "quality": 95, "subsampling": 0}
        Image.fromarray(pixels).save(buffer, kind, **options, **({"dpi": dpi} if dpi else {}))
    return buffer.getvalue()
