"""Read and write picture files, upright and at their own depth.

Pillow keeps only 8 bits of a colour sample, so deeper PNG goes through imagecodecs
and deeper TIFF through tifffile.
"""

import io
import os
import warnings
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import ExifTags, Image, PngImagePlugin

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


class Picture(NamedTuple):
    """Pixels of shape (height, width) or (height, width, channels), and their ICC profile.

    Two channels are grey and alpha, three RGB, four RGBA.
    """

    pixels: NDArray[Any]
    profile: bytes | None = None

    @property
    def channel_axis(self) -> int | None:
        """The axis of the channels, if there is one."""
        return -1 if self.pixels.ndim == 3 else None

    @property
    def has_alpha(self) -> bool:
        """Whether the last channel is opacity."""
        return self.pixels.shape[2:] in ((2,), (4,))


def read_picture(path: str | os.PathLike[str]) -> Picture:
    """Decode a file; palettes and CMYK become RGB, and 1-bit pixels 0 or 255."""
    with open(path, "rb") as file, warnings.catch_warnings():
        # Pillow warns of odd metadata, and of sizes that _check_size refuses.
        warnings.filterwarnings("ignore", module="PIL")
        try:
            return _decode(file)
        except Image.UnidentifiedImageError:
            raise ValueError(f"{path} is not an image in any of {', '.join(_READABLE)}") from None
        except Image.DecompressionBombError:
            raise ValueError(f"{path} is past the limit of {MAX_PIXELS:,} pixels") from None
        except Exception as error:  # each codec has its own exceptions for a damaged file
            raise ValueError(f"cannot read {path}: {error}") from error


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
    return np.asarray(brightness > brightness.max() / 2)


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
    if path.is_dir():
        raise ValueError(f"{path} is a folder")
    if not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: there is no folder {path.parent}")
    return kind


def write_picture(path: str | os.PathLike[str], picture: Picture) -> None:
    """Encode in the format that `path` names, replacing the file only on success."""
    encoded = _encode(picture, check_writable(path, picture))
    with replacing(path) as temporary:
        Path(temporary).write_bytes(encoded)


def _decode(file: io.BufferedReader) -> Picture:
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
        # Loading turns a TIFF upright and drops its tag, so read the tag afterwards.
        image.load()
        if image.format == "PNG" and header[_PNG_DEPTH_OFFSET] == 16:
            file.seek(0)
            pixels = imagecodecs.png_decode(file.read())
        elif image.format == "PPM" and image.mode in ("I", "F"):
            pixels = np.asarray(image, np.uint16 if image.mode == "I" else np.float32)
        else:
            pixels = np.asarray(image.convert(_plain_mode(image)))
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        profile = None if image.mode in ("CMYK", "LAB") else image.info.get("icc_profile")
        return Picture(_upright(pixels, orientation), profile)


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
    return Picture(_upright(pixels, page.tags.valueof("Orientation", 1)), page.iccprofile)


def _plain_mode(image: Image.Image) -> str:
    grey = image.mode in ("1", "L", "LA")
    return ("L" if grey else "RGB") + ("A" if image.has_transparency_data else "")


def _upright(pixels: NDArray[Any], orientation: int) -> NDArray[Any]:
    """Apply an EXIF orientation, 1 to 8."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width}x{height} is past the limit of {MAX_PIXELS:,} pixels")


def _check_single(n_pictures: int) -> None:
    if n_pictures > 1:
        raise ValueError(f"it holds {n_pictures} pictures; save each in a file of its own")


def _encode(picture: Picture, kind: str) -> bytes:
    pixels, profile = picture
    buffer = io.BytesIO()
    if kind == "TIFF":
        tifffile.imwrite(
            buffer,
            pixels,
            photometric="rgb" if pixels.shape[2:] >= (3,) else "minisblack",
            extrasamples=["unassalpha"] if picture.has_alpha else None,
            compression="zlib",
            iccprofile=profile,
            metadata=None,
        )
    elif pixels.dtype == np.uint16:
        png = imagecodecs.png_encode(np.ascontiguousarray(pixels))
        buffer.write(png[:_PNG_HEADER_SIZE])
        if profile:
            PngImagePlugin.putchunk(buffer, b"iCCP", b"ICC Profile\0\0" + zlib.compress(profile))
        buffer.write(png[_PNG_HEADER_SIZE:])
    else:
        Image.fromarray(pixels).save(buffer, kind, icc_profile=profile, quality=95, subsampling=0)
    return buffer.getvalue()
