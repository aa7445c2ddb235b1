"""Decoding a TIFF's series as pictures."""

from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from adl._estimator.validation import check_memory
from adl._io.pictures.exif import read_tiff_exif
from adl._io.pictures.ome import pixel_sizes
from adl._io.pictures.picture import (
    SIDEWAYS,
    Picture,
    TiffForm,
    check_size,
    look_up,
    turn,
    upright_dpi,
)
from adl._io.pictures.plain_formats import grey_or_rgb
from adl._io.pictures.tiff_series import open_series

_IMAGEJ_TAGS = (50838, 50839)  # labels, display ranges, lookup tables, regions
_GEOGRAPHIC_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 42112, 42113, 50844)
_PILLOW_MODES: dict[int, str] = {
    PHOTOMETRIC.SEPARATED: "CMYK",
    PHOTOMETRIC.YCBCR: "YCbCr",
    PHOTOMETRIC.CIELAB: "LAB",
}
_DECODED_AS_RGB = (
    *(COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.JPEG_LOSSY, COMPRESSION.WEBP),
    *(COMPRESSION.JPEG2000, COMPRESSION.APERIO_JP2000_YCBC, COMPRESSION.APERIO_JP2000_RGB),
)
_RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}
_MICROMETRES = {"inch": 25400, "m": 1e6, "cm": 1e4, "mm": 1e3, "nm": 1e-3} | dict.fromkeys(
    ("um", "µm", "\\u00B5m", "micron", "microns"), 1
)
_RAMP_STEP = 16  # of 255, between neighbours in a lookup table


def read_tiff(file: BinaryIO) -> list[Picture]:
    with open_series(file) as (tiff, found):
        for series in found:
            check_size(series.keyframe.imagewidth, series.keyframe.imagelength)
        check_memory((sum(series.nbytes for series in found),), np.uint8, "Its bytes")
        sizes = pixel_sizes(tiff.ome_metadata or "") if found[0].kind == "ome" else []
        pictures: list[Picture] = []
        for number, series in enumerate(found):
            if series.keyframe.is_mask and pictures:
                form = pictures[-1].tiff
                form = replace(form, masks=(*form.masks, series.asarray() != 0))
                pictures[-1] = replace(pictures[-1], tiff=form)
            else:
                pictures.append(_decode(tiff, series, sizes[number] if sizes else []))
        return [replace(pictures[0], exif=read_tiff_exif(file, found[0].keyframe)), *pictures[1:]]


def _decode(tiff: TiffFile, series: TiffPageSeries, pixel_size: list[tuple[float, str]]) -> Picture:
    page = series.keyframe
    if series.dtype.kind not in "fiub":
        raise ValueError(f"its samples are {series.dtype}, not real numbers")
    names = _axis_names(series)
    order = sorted(range(len(names)), key=lambda axis: "YXS".find(names[axis]))
    axes = "".join(names[axis] for axis in order)
    options = _layout(page) | _calibration(tiff, series)
    orientation = page.tags.valueof("Orientation", 1)
    # Calibration speaks of the pixels as stored, so those are turned back for writing.
    calibrated = page.is_ome or series.kind in ("ome", "imagej") or bool(options["extratags"])
    if orientation in SIDEWAYS and not calibrated and "resolution" in options:
        options["resolution"] = options["resolution"][::-1]
    form = TiffForm(
        options,
        tuple(order),
        orientation if calibrated and orientation in range(1, 9) else 1,
        byteorder=tiff.byteorder,
        bigtiff=tiff.is_bigtiff,
        ome=tiff.ome_metadata if series.kind == "ome" else None,
    )
    stored = series.asarray().reshape(series.shape)
    pixels = np.ascontiguousarray(turn(stored.transpose(order), axes.index("Y"), orientation))
    dpi = upright_dpi(_dpi(tiff, page, pixel_size), orientation)
    no_data = float(text) if (text := page.tags.valueof("GDAL_NODATA")) else None
    picture = Picture(pixels, page.iccprofile, dpi, axes, no_data=no_data, tiff=form)
    return _interpret(picture, series)


def _axis_names(series: TiffPageSeries) -> str:
    """The series' own, with S for the samples of a pixel whatever a description calls them."""
    page, names = series.keyframe, list(series.axes)
    if names.count("Y") != 1 or names.count("X") != 1 or names.count("S") > 1:
        names = list(page.axes.rjust(len(names), "Q"))
    elif "S" in page.axes and "S" not in names and len(names) >= len(page.axes):
        place = page.axes.index("S") - len(page.axes)
        if names[place] not in "YX":
            names[place] = "S"
    if len(names) != series.ndim:
        raise ValueError(f"it holds an array of shape {series.shape}, not a picture")
    return "".join(names)


def _layout(page: TiffPage) -> dict[str, Any]:
    options: dict[str, Any] = {"photometric": PHOTOMETRIC.MINISBLACK}
    if page.samplesperpixel > 1:
        options["planarconfig"] = page.planarconfig
    if page.imagedepth > 1:
        options["volumetric"] = True
    if page.is_tiled and page.tilelength % 16 == page.tilewidth % 16 == 0:
        options["tile"] = page.tile
    return options


def _calibration(tiff: TiffFile, series: TiffPageSeries) -> dict[str, Any]:
    """Resolution, description and tags, as options for writing."""
    page = series.keyframe
    kept = [tag for tag in page.tags if tag.code in _IMAGEJ_TAGS + _GEOGRAPHIC_TAGS]
    options: dict[str, Any] = {"extratags": [tag.astuple() for tag in kept]}
    if "XResolution" in page.tags and min(page.resolution) > 0:
        across = page.tags.valueof("XResolution")
        resolution = across, page.tags.valueof("YResolution", across)
        unit = page.resolutionunit if page.resolutionunit in _RESOLUTION_UNITS else 1
        options |= {"resolution": resolution, "resolutionunit": unit}
    if series.kind == "shaped":
        stated = (tiff.shaped_metadata or ())[tiff.series.index(series)]
        options["metadata"] = {k: v for k, v in stated.items() if k not in ("shape", "truncated")}
        if page.description != page.shaped_description:
            options["description"] = page.description.encode()
    elif series.kind in ("imagej", "generic"):
        if page.description and not page.is_shaped:
            options["description"] = page.description.encode()
    elif series.kind != "ome":  # a maker's own format
        options["metadata"] = {"axes": series.axes}
    if series.kind == "imagej":
        options["compression"] = None  # ImageJ finds the slices from the first one's offset
    return options


def _dpi(tiff: TiffFile, page: TiffPage, pixel_size: list[tuple[float, str]]) -> list[float]:
    if not pixel_size or not all(length for length, _ in pixel_size):
        unit = _RESOLUTION_UNITS.get(page.resolutionunit)
        unit = unit or (tiff.imagej_metadata or {}).get("unit", "")
        pixel_size = [(1 / dots, unit) for dots in page.resolution if dots]
    lengths = [length * _MICROMETRES.get(unit, 0) for length, unit in pixel_size]
    return [_MICROMETRES["inch"] / n for n in lengths] if len(lengths) == 2 and all(lengths) else []


def _interpret(picture: Picture, series: TiffPageSeries) -> Picture:
    """From stored samples to grey, RGB or bands, in which more is brighter and alpha comes last."""
    page = series.keyframe
    space: int = page.photometric if "PhotometricInterpretation" in page.tags else 1
    if space == PHOTOMETRIC.YCBCR and page.compression in _DECODED_AS_RGB and page.axes[-1] == "S":
        space = PHOTOMETRIC.RGB
    if space == PHOTOMETRIC.PALETTE and page.colormap is not None:
        if _shows_intensities(picture, series):
            return _stored_as(replace(picture, colormap=page.colormap), photometric=space)
        indices = picture.slices.astype(np.uint8) if page.bitspersample == 1 else picture.slices
        colours = look_up(indices[..., 0], page.colormap)
        return _find_alpha(_as_rgb(picture, colours, indices[..., 1:]), series, 3)
    if space in _PILLOW_MODES:
        return _find_alpha(_converted(picture, _PILLOW_MODES[space], page), series, 3)
    if space not in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB):
        name = getattr(space, "name", space)
        raise ValueError(f"its colour space is {name}; convert it to grey or RGB")
    picture = _unpacked(picture, page)
    if space == PHOTOMETRIC.RGB and page.samplesperpixel >= 3:
        return _find_alpha(_stored_as(picture, photometric=space), series, 3)
    if space == PHOTOMETRIC.MINISWHITE:
        picture = _inverted(picture, series)
    return _find_alpha(picture, series, 1)


def _stored_as(picture: Picture, **options: Any) -> Picture:
    return replace(picture, tiff=replace(picture.tiff, options=picture.tiff.options | options))


def _shows_intensities(picture: Picture, series: TiffPageSeries) -> bool:
    """A microscope's lookup table is a ramp, where a photograph's palette jumps about."""
    page, pixels = series.keyframe, picture.pixels
    if series.kind == "ome" or "C" in picture.axes:
        return True
    if picture.n_bands > 1 or page.bitspersample not in (8, 16):
        return False
    if series.kind in ("generic", "shaped"):
        return False
    used = look_up(np.arange(int(pixels.min()), int(pixels.max()) + 1), np.asarray(page.colormap))
    steps = np.abs(np.diff(used.astype(int), axis=0)).max(axis=1)
    return int((steps > _RAMP_STEP).sum()) <= 2  # the ends may mark saturation


def _converted(picture: Picture, mode: str, page: TiffPage) -> Picture:
    n_colours, slices = Image.getmodebands(mode), picture.slices
    if page.bitspersample != 8 or picture.n_bands - len(page.extrasamples) != n_colours:
        raise ValueError(f"only 8-bit {mode} can be read; convert it to grey or RGB")
    size = picture.size[1], picture.size[0]
    images = (Image.frombytes(mode, size, each[..., :n_colours].tobytes()) for each in slices)
    colours = np.stack([np.asarray(grey_or_rgb(image, picture.profile)) for image in images])
    profile = picture.profile if mode == "YCbCr" else None
    return _as_rgb(replace(picture, profile=profile), colours, slices[..., n_colours:])


def _as_rgb(picture: Picture, colours: NDArray[Any], extra_bands: NDArray[Any]) -> Picture:
    pixels = np.concatenate([colours, extra_bands], axis=-1) if extra_bands.size else colours
    pixels = pixels.reshape(*picture.stack_shape, *pixels.shape[1:])
    options = {k: v for k, v in picture.tiff.options.items() if k != "metadata"}
    options |= {"photometric": PHOTOMETRIC.RGB, "planarconfig": "contig"}
    axes = picture.stack_axes + "YXS"
    if len(picture.stack_axes) > 1 and "description" not in options:
        options["metadata"] = {"axes": axes}
    form = replace(picture.tiff, options=options, axis_order=None)
    return replace(picture, pixels=pixels, axes=axes, no_data=None, tiff=form)


def _unpacked(picture: Picture, page: TiffPage) -> Picture:
    """Fewer than 8 bits are stretched to 8; 10, 12 or 14 keep their values."""
    pixels, bits = picture.pixels, page.bitspersample
    # tifffile itself stretches bands of unequal depth, as in RGB 5-6-5.
    if pixels.dtype.kind not in "ub" or np.ndim(bits) or bits == 8 * pixels.itemsize:
        return picture
    if bits < 8:
        levels = np.linspace(0, 255, 2**bits).round().astype(np.uint8)
        return replace(picture, pixels=levels[pixels.astype(np.uint8)])
    return replace(picture, bits=bits)


def _inverted(picture: Picture, series: TiffPageSeries) -> Picture:
    if picture.pixels.dtype.kind != "u":  # no white to count down from
        return _stored_as(picture, photometric=PHOTOMETRIC.MINISWHITE)
    grey = picture.slices[..., 0]
    np.subtract(picture.white, grey, out=grey)
    one_bit = series.keyframe.bitspersample == 1
    if one_bit and series.kind not in ("shaped", "ome"):
        return picture
    picture = replace(picture, tiff=replace(picture.tiff, inverted=True, from_booleans=one_bit))
    return _stored_as(picture, photometric=PHOTOMETRIC.MINISWHITE)


def _find_alpha(picture: Picture, series: TiffPageSeries, n_colours: int) -> Picture:
    page, n_extra = series.keyframe, picture.n_bands - n_colours
    if page.samplesperpixel == 1 or not n_extra or not picture.axes.endswith("S"):
        return picture
    extras = [*page.extrasamples, *[EXTRASAMPLE.UNSPECIFIED] * n_extra][:n_extra]
    if (n_colours, n_extra) == (3, 1) and not page.extrasamples:  # RGBA as OpenCV writes it
        extras = [EXTRASAMPLE.UNASSALPHA]
    picture = _stored_as(picture, extrasamples=extras)
    # tifffile tags any four planes as RGBA, even those that its description calls slices.
    if not any(extras) or (page.axes[0] == "S" and "S" not in series.axes):
        return picture
    first = int(np.flatnonzero(extras)[0])
    band, premultiplied = n_colours + first, extras[first] == EXTRASAMPLE.ASSOCALPHA
    pixels = picture.pixels
    pixels[..., [band, -1]] = pixels[..., [-1, band]]
    if premultiplied:
        opacity = pixels[..., -1:] / picture.white
        straight = pixels[..., :n_colours] / np.where(opacity > 0, opacity, 1)
        whole = pixels.dtype.kind != "f"
        pixels[..., :n_colours] = straight.round().clip(None, picture.white) if whole else straight
    form = replace(picture.tiff, alpha_band=band, premultiplied=premultiplied)
    return replace(picture, has_alpha=True, tiff=form)
