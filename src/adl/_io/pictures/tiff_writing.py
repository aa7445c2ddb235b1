"""Encoding pictures as a TIFF, in the form that they were read from."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import FILETYPE, PHOTOMETRIC, TiffWriter

from adl._io.pictures.exif import append_directories, exif_tags
from adl._io.pictures.ome import with_file_name, with_planes_in_order
from adl._io.pictures.picture import Picture, turn

_CLASSIC_BYTES = 2**32 - 2**27  # what 32-bit offsets reach, less room for tags
_TURNED_BACK = {6: 8, 8: 6}  # every other orientation undoes itself


def write_tiff(draft: Path, name: str, pictures: Sequence[Picture]) -> None:
    """Write to ``draft`` the file that will be called ``name``."""
    form, options = pictures[0].tiff, [_options(picture) for picture in pictures]
    if form.ome:
        counts = [math.prod(picture.stack_shape) for picture in pictures]
        options[0]["description"] = with_planes_in_order(form.ome, counts)
    elif options[0].get("description", b"").endswith(b"OME>"):
        options[0]["description"] = with_file_name(options[0]["description"], name)
    big = form.bigtiff or sum(picture.pixels.nbytes for picture in pictures) > _CLASSIC_BYTES
    exif = pictures[0].exif
    tags = [tag for tag in exif_tags(exif) if not big or tag[1] == "s"]  # BigTIFF: texts only
    options[0]["extratags"] = [*options[0].get("extratags", ()), *tags]
    # tifffile swaps the bytes of big-endian samples before it packs them, which garbles them.
    byteorder: Any = "<" if any(picture.bits for picture in pictures) else form.byteorder
    with TiffWriter(draft, bigtiff=big, byteorder=byteorder, ome=False) as tiff:
        for picture, own in zip(pictures, options, strict=True):
            tiff.write(_stored(picture), **own)
            for mask in picture.tiff.masks:
                kind: dict[str, Any] = {"photometric": "mask", "subfiletype": FILETYPE.MASK}
                tiff.write(mask, metadata=own["metadata"] and {}, compression="zlib", **kind)
    if not big:
        append_directories(draft, exif)


def _options(picture: Picture) -> dict[str, Any]:
    form = picture.tiff
    options: dict[str, Any] = {"compression": "zlib", "metadata": None}
    options |= form.options or {
        "photometric": "rgb" if picture.n_bands >= 3 else "minisblack",
        "extrasamples": ["unassalpha"] if picture.has_alpha else None,
        "resolution": picture.dpi,
    }
    options |= {"iccprofile": picture.profile, "colormap": picture.colormap}
    if picture.bits:
        options |= {"bitspersample": picture.bits, "compression": None}
    if form.orientation != 1:
        options["extratags"] = [*options["extratags"], (274, "H", 1, form.orientation, False)]
    return options


def _stored(picture: Picture) -> NDArray[Any]:
    form, pixels = picture.tiff, picture.pixels
    if form.inverted or picture.has_alpha:
        pixels = pixels.copy()
    if form.premultiplied:
        n_colours = 3 if form.options["photometric"] == PHOTOMETRIC.RGB else 1
        weighted = pixels[..., :n_colours] * (pixels[..., -1:] / picture.white)
        pixels[..., :n_colours] = weighted if pixels.dtype.kind == "f" else weighted.round()
    if picture.has_alpha:
        pixels[..., [form.alpha_band, -1]] = pixels[..., [-1, form.alpha_band]]
    if form.inverted:
        grey = pixels[..., 0] if picture.axes.endswith("S") else pixels
        np.subtract(picture.white, grey, out=grey)
    back = _TURNED_BACK.get(form.orientation, form.orientation)
    return picture.in_stored_order(turn(pixels, len(picture.stack_axes), back))
