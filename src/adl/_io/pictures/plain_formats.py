"""Decoding and encoding the formats that hold one picture: all but TIFF.

Pillow keeps only 8 bits of a colour sample, so deeper PNG, JPEG and AVIF go through imagecodecs.
"""

import io
import logging
import re
import struct
import zlib
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, PngImagePlugin, PpmImagePlugin

from adl._io.pictures.exif import parse_exif, read_exif, read_orientation
from adl._io.pictures.picture import SIDEWAYS, Picture, check_size, turn, upright_dpi

READABLE = ("PNG", "JPEG", "BMP", "PPM", "GIF", "WEBP", "AVIF")

_JPEG_SIGNATURE = b"\xff\xd8\xff"
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}  # markers
_JPEG_EXIF, _JPEG_SCAN = 0xE1, 0xDA
_JFIF_MAX_DPI = 65535
_PNG_MAX_DPI = (2**31 - 1) * 0.0254  # and BMP's
_PNG_DEPTH_OFFSET = 24
_PNG_HEADER_SIZE = 33
_PPM_WIDTH = re.compile(rb"P[36](?:\s|#[^\r\n]*[\r\n])+\d+")
_AVIF_DEPTH = re.compile(rb"av1C\x81.(.)", re.DOTALL)

# libpng says this of every interlaced file, and then decodes it rightly.
logging.getLogger("imagecodecs").addFilter(lambda log: "Interlace handling" not in log.getMessage())


def read_plain(file: BinaryIO, least_side: int | None) -> Picture:
    with _open(file) as image:
        check_size(*image.size)
        n_frames = getattr(image, "n_frames", 1)
        if n_frames > 1 and image.format != "MPO":  # a JPEG, followed by previews or a depth map
            raise ValueError(f"it holds {n_frames} pictures; save each in a file of its own")
        if least_side:
            image.draft(None, (least_side, least_side))
        pixels, bits = _decode(image, file)
        orientation = read_orientation(image)
        return Picture(
            np.ascontiguousarray(turn(pixels, 0, orientation)),
            None if image.mode == "CMYK" else image.info.get("icc_profile"),
            upright_dpi(image.info.get("dpi"), orientation),
            bits=bits,
            exif=read_exif(image),
        )


def read_plain_size(file: BinaryIO) -> tuple[int, ...]:
    with _open(file) as image:
        return image.size[:: 1 if read_orientation(image) in SIDEWAYS else -1]


def grey_or_rgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """With alpha if it has any."""
    if image.mode == "CMYK" and profile and profile[16:20] == b"CMYK":  # the space it describes
        spaces = io.BytesIO(profile), ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(*spaces, "CMYK", "RGB").apply(image)
    grey = image.mode in ("1", "L", "LA")
    mode = ("L" if grey else "RGB") + ("A" if image.has_transparency_data else "")
    return image if image.mode == mode else image.convert(mode)


def _open(file: BinaryIO) -> Image.Image:
    try:
        return Image.open(file, formats=READABLE)
    except Image.UnidentifiedImageError:
        file.seek(0)
        if file.read(len(_JPEG_SIGNATURE)) != _JPEG_SIGNATURE:
            raise
    file.seek(0)
    return _open_unusual_jpeg(bytearray(file.read()))


def _open_unusual_jpeg(content: bytearray) -> Image.Image:
    """Pillow refuses more than 8 bits and some malformed EXIF, so it is shown neither."""
    start, bits, exif = 2, 8, b""
    while start + 4 < len(content) and (marker := content[start + 1]) != _JPEG_SCAN:
        end = start + 2 + int.from_bytes(content[start + 2 : start + 4])
        if marker in _JPEG_FRAMES:
            bits, content[start + 4] = content[start + 4], 8
        elif marker == _JPEG_EXIF and content.startswith(b"Exif", start + 4):
            exif, content[start + 4] = bytes(content[start + 4 : end]), 0
        start = end
    image = Image.open(io.BytesIO(content), formats=["JPEG"])
    image.info.update(bits=bits, exif=exif)
    return image


def _decode(image: Image.Image, file: BinaryIO) -> tuple[NDArray[Any], int | None]:
    """The pixels, and their bits if fewer than their dtype has."""
    bits = image.info.get("bits", 8) if image.format == "JPEG" else 8
    if bits == 8:
        image.load()
    file.seek(0)
    if image.format == "PNG" and file.read(_PNG_HEADER_SIZE)[_PNG_DEPTH_OFFSET] == 16:
        file.seek(0)
        return imagecodecs.png_decode(file.read()), None
    if image.format == "PPM" and image.mode in ("I", "F", "RGB"):
        return _decode_pnm(image, file.read()), None
    if image.format == "AVIF" and (flags := _AVIF_DEPTH.search(content := file.read())):
        deep, twelve = flags[1][0] & 0x40, flags[1][0] & 0x20
        if deep:
            return imagecodecs.avif_decode(content), 12 if twelve else 10
    if bits != 8:
        content = file.read()
        if content.rfind(b"\xff\xd9") < content.rfind(b"\xff\xda"):  # libjpeg would pad it
            raise ValueError("it is cut short")
        return imagecodecs.jpeg_decode(content), bits if bits < 16 else None
    return np.asarray(grey_or_rgb(image, image.info.get("icc_profile"))), None


def _decode_pnm(image: Image.Image, content: bytes) -> NDArray[Any]:
    """Pillow keeps the depth of grey only, so colour is read as grey of three times the width."""
    if start := _PPM_WIDTH.match(content):
        header = b"P%c %d" % (content[1] - 1, 3 * image.width)
        grey = PpmImagePlugin.PpmImageFile(io.BytesIO(header + content[start.end() :]))
        return _decode_pnm(grey, b"").reshape(image.height, image.width, 3)
    return np.asarray(image, np.uint16 if image.mode == "I" else None)


def encode_plain(picture: Picture, kind: str) -> bytes:
    picture = picture.in_colour()
    pixels = picture.slices[0] if picture.n_bands > 1 else picture.slices[0, ..., 0]
    if picture.bits:
        pixels = np.rint(pixels * (65535 / picture.white)).astype(np.uint16)
    profile, dpi = picture.profile, picture.dpi
    dpi = dpi if dpi and max(dpi) < _PNG_MAX_DPI else None
    buffer = io.BytesIO()
    if pixels.dtype == np.uint16:
        png = imagecodecs.png_encode(np.ascontiguousarray(pixels))
        buffer.write(png[:_PNG_HEADER_SIZE])
        if profile:
            PngImagePlugin.putchunk(buffer, b"iCCP", b"ICC Profile\0\0" + zlib.compress(profile))
        if dpi:
            per_metre = (round(dots / 0.0254) for dots in dpi)
            PngImagePlugin.putchunk(buffer, b"pHYs", struct.pack(">IIB", *per_metre, 1))
        if picture.exif:
            PngImagePlugin.putchunk(buffer, b"eXIf", picture.exif.removeprefix(b"Exif\0\0"))
        buffer.write(png[_PNG_HEADER_SIZE:])
        return buffer.getvalue()
    options: dict[str, Any] = {"icc_profile": profile, "quality": 95, "subsampling": 0}
    options["exif"] = picture.exif
    if dpi and kind == "JPEG" and max(dpi) > _JFIF_MAX_DPI:
        options["exif"] = exif = parse_exif(picture.exif)
        exif[ExifTags.Base.XResolution], exif[ExifTags.Base.YResolution] = dpi
        exif[ExifTags.Base.ResolutionUnit] = 2  # inches
    elif dpi:
        options["dpi"] = dpi
    Image.fromarray(pixels).save(buffer, kind, **options)
    return buffer.getvalue()
