"""Read and write picture files, upright and at their own depth."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from adl._io.atomic import replacing
from adl._io.pictures.picture import MAX_PIXELS, Picture
from adl._io.pictures.plain_formats import READABLE, encode_plain, read_plain, read_plain_size
from adl._io.pictures.tiff_reading import read_tiff
from adl._io.pictures.tiff_series import SIGNATURES as TIFF_SIGNATURES
from adl._io.pictures.tiff_writing import write_tiff

FORMATS = {
    ".png": "PNG",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".bmp": "BMP",
}

_JPEG_MAX_EXIF = 65533  # bytes

# How files begin, to say why one could not be opened.
_BEGINNINGS = {
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8\xff",
    "GIF": rb"GIF8",
    "WEBP": rb"RIFF.{4}WEBP",
    "AVIF": rb".{4}ftyp.{0,24}avi[fs]",
    "HEIC": rb".{4}ftyp(he[ivm][cxms]|m[is]f1)",
    "JPEG 2000": rb".{4}jP  |\xff\x4f\xff\x51",
    "JPEG XL": rb".{4}JXL |\xff\x0a",
    "DICOM": rb".{128}DICM",
    "Photoshop": rb"8BPS",
    "OpenEXR": rb"v/1\x01",
}


def read_pictures(path: str | os.PathLike[str], least_side: int | None = None) -> list[Picture]:
    """Decode a file; palettes and CMYK become RGB, and 1-bit pixels 0 or 255.

    Only a TIFF gives stacks, or several pictures. With ``least_side``, a JPEG may come smaller,
    but with sides of at least that length.
    """
    with opened(path) as file:
        return read_tiff(file) if _is_tiff(file) else [read_plain(file, least_side)]


def read_picture(path: str | os.PathLike[str], least_side: int | None = None) -> Picture:
    """Decode a file that holds one picture or one stack."""
    pictures = read_pictures(path, least_side)
    if len(pictures) > 1:
        raise ValueError(f"{path} holds {len(pictures)} pictures; save each in a file of its own")
    return pictures[0]


def read_size(path: str | os.PathLike[str]) -> tuple[int, ...]:
    """The upright height and width. Only a TIFF is decoded for that."""
    with opened(path) as file:
        return read_tiff(file)[0].size if _is_tiff(file) else read_plain_size(file)


def check_writable(path: str | os.PathLike[str], *pictures: Picture) -> str:
    """Return the format that `path` names, or raise if it would lose slices, bands or depth."""
    kind = FORMATS.get(Path(path).suffix.lower())
    if kind is None:
        raise ValueError(f"{path} must end in one of {', '.join(FORMATS)}")
    if kind == "TIFF":
        return kind
    picture, n_slices = pictures[0], sum(len(picture.slices) for picture in pictures)
    dtype = picture.pixels.dtype
    if n_slices > 1:
        raise ValueError(f"{path}: {kind} cannot hold {n_slices} slices; write a .tif file")
    if picture.n_bands - picture.has_alpha not in (1, 3):
        raise ValueError(f"{path}: {kind} cannot hold {picture.n_bands} bands; write a .tif file")
    if dtype != np.uint8 and (kind, dtype) != ("PNG", np.uint16):
        raise ValueError(f"{path}: {kind} cannot hold {dtype} samples; write a .tif file")
    if kind != "PNG" and picture.has_alpha:
        raise ValueError(f"{path}: {kind} cannot hold transparency; write a .png or .tif file")
    if kind == "JPEG" and len(picture.exif) > _JPEG_MAX_EXIF:
        raise ValueError(f"{path}: JPEG cannot hold so much EXIF; write a .png or .tif file")
    return kind


def write_picture(path: str | os.PathLike[str], *pictures: Picture) -> None:
    """Encode in the format that `path` names, replacing the file only on success."""
    kind = check_writable(path, *pictures)
    with replacing(path) as draft:
        if kind == "TIFF":
            write_tiff(draft, Path(path).name, pictures)
        else:
            draft.write_bytes(encode_plain(pictures[0], kind))


def _is_tiff(file: io.BufferedReader) -> bool:
    return file.peek().startswith(TIFF_SIGNATURES)


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[io.BufferedReader]:
    """Whatever a decoder raises becomes one error that names the file."""
    with open(path, "rb") as file:
        beginning = file.peek()
        try:
            yield file
        except Image.UnidentifiedImageError:
            raise ValueError(f"{path} {_why_unopened(beginning)}") from None
        except (Image.DecompressionBombError, Image.DecompressionBombWarning):
            raise ValueError(f"{path} is past the limit of {MAX_PIXELS:,} pixels") from None
        except Exception as error:  # each codec has its own exceptions for a damaged file
            raise ValueError(f"cannot read {path}: {error}") from error


def _why_unopened(beginning: bytes) -> str:
    for name, pattern in _BEGINNINGS.items():
        if re.match(pattern, beginning, re.DOTALL):
            if name in READABLE:
                return f"is a damaged {name} file: its header is malformed or cut short"
            return f"is in the {name} format, which cannot be read; convert it to PNG or TIFF"
    return f"is not an image in any of TIFF, {', '.join(READABLE)}" if beginning else "is empty"
