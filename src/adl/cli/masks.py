"""The mask of ``adl inpaint``: reading it, and laying it over a picture or a stack."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from adl._io.pictures.arrays import Array
from adl._io.pictures.editing import Source, check_same_order, is_nifti, read_sources
from adl._io.pictures.layout import SPACE, Layout
from adl._io.pictures.picture import Picture

_MAX_MIDTONES = 0.25  # of a mask's pixels


def read_masks(path: str | os.PathLike[str]) -> list[Source]:
    """Without bands: True where more than half as bright as the brightest pixel, or not zero."""
    return [
        _marked(each.in_colour(), path) if isinstance(each, Picture) else _non_zero(each, path)
        for each in read_sources(Path(path))
    ]


def lay_over(
    masks: Sequence[Source], sources: Sequence[Source], layouts: Sequence[Layout]
) -> list[np.ndarray]:
    """For each source, an array of its shape. Pictures are matched by the names of their axes."""
    check_same_order(masks[0], sources[0], "mask")
    if len(masks) == len(sources) == 1:
        by_shape = _by_shape(masks[0], sources[0], layouts[0])
        if by_shape is not None:
            return [by_shape]
    planes = [mask for mask in masks if isinstance(mask, Picture)]
    pictures = [source for source in sources if isinstance(source, Picture)]
    if not (planes and pictures):
        shapes = (each[0].pixels.shape for each in (masks, sources))
        raise ValueError("the mask has shape {} but the image has {}".format(*shapes))
    laid = zip(_by_names(planes, pictures), pictures, strict=True)
    return [mask.reshape(picture.pixels.shape) for mask, picture in laid]


def _by_shape(mask: Source, source: Source, layout: Layout) -> np.ndarray | None:
    """If the mask has the shape of the whole, of its space, or of one slice of that."""
    if isinstance(mask, Picture) and isinstance(source, Picture):
        if mask.stack_axes.strip("IQ") or len(mask.slices) == len(source.slices) > 1:
            return None
        if mask.pixels.squeeze().shape != layout.lengths(SPACE):
            return None
    own = mask.pixels.squeeze()
    order = source.tiff.axis_order if isinstance(source, Picture) else None
    if order and own.ndim == len(order) and own.transpose(order).shape == layout.shape:
        return own.transpose(order)
    if own.shape == source.pixels.squeeze().shape:
        return own.reshape(layout.shape)
    space = [axis for axis, role in enumerate(layout.roles) if role == SPACE]
    if own.ndim == 2:  # NIfTI's slices lie along its last axis
        space = space[:2] if is_nifti(source) else space[-2:]
    if own.shape != tuple(layout.shape[axis] for axis in space):
        return None
    lengths = [n if axis in space else 1 for axis, n in enumerate(layout.shape)]
    return np.broadcast_to(own.reshape(lengths), layout.shape)


def _by_names(masks: Sequence[Picture], pictures: Sequence[Picture]) -> list[np.ndarray]:
    counts = [len(picture.slices) for picture in pictures]
    if len(masks) == len(pictures) or (len(masks) == 1 and len(masks[0].slices) == 1):
        return [_spread(masks[i % len(masks)], each) for i, each in enumerate(pictures)]
    planes = [plane for mask in masks for plane in mask.slices[..., 0]]
    if len(planes) != sum(counts):
        raise ValueError(f"the mask has {len(planes)} slices but the image has {sum(counts)}")
    return [
        _spread(Picture(np.stack(planes[end - count : end]), axes="IYX"), picture)
        for picture, count, end in zip(pictures, counts, np.cumsum(counts), strict=True)
    ]


def _marked(picture: Picture, path: str | os.PathLike[str]) -> Picture:
    options = picture.tiff.options
    if options.get("planarconfig") == 2 and "metadata" in options and not picture.stack_axes:
        # tifffile saves an array of three or four slices as the planes of one colour picture.
        picture = replace(picture, pixels=np.moveaxis(picture.pixels, -1, 0), axes="QYX")
        picture = replace(picture, has_alpha=False)
    samples = picture.slices
    if picture.tiff.from_booleans:
        samples = ~samples
    if not picture.has_alpha:
        brightness = samples.max(axis=-1)
    else:
        opacity = samples[..., -1]
        brightness = samples[..., :-1].max(axis=-1) * opacity.astype(np.float32)
        if not brightness.any() and opacity.min() < opacity.max():
            raise ValueError(f"{path} is only black and transparent: paint the damage white")
    _check_shades(brightness, path)
    marked = (brightness > float(brightness.max()) / 2).reshape(*picture.stack_shape, *picture.size)
    return Picture(marked, axes=picture.stack_axes + "YX")


def _non_zero(array: Array, path: str | os.PathLike[str]) -> Array:
    _check_shades(array.pixels, path)
    return replace(array, pixels=np.asarray(array.pixels != 0))


def _check_shades(brightness: np.ndarray, path: str | os.PathLike[str]) -> None:
    darkest, brightest = float(brightness.min()), float(brightness.max())
    if not np.isfinite(brightest - darkest):
        raise ValueError(f"{path} contains NaN or infinity; a mask is white on black")
    margin = 0.15 * (brightest - darkest)  # for JPEG's ringing
    midtones = (brightness > darkest + margin) & (brightness < brightest - margin)
    if midtones.mean() > _MAX_MIDTONES:
        raise ValueError(
            f"{path} has too many shades for a mask, which is white on black; "
            "give the picture first, then its mask"
        )


def _spread(mask: Picture, picture: Picture) -> np.ndarray:
    if mask.size != picture.size:
        raise ValueError(
            f"the mask is {mask.size[1]}x{mask.size[0]} pixels "
            f"but the image is {picture.size[1]}x{picture.size[0]}"
        )
    own, theirs = _long_axes(mask), _long_axes(picture)
    unnamed = all(name in "IQ" for name, _ in own) or all(name in "IQ" for name, _ in theirs)
    shape, planes = picture.slices.shape, mask.slices
    if set(own) <= set(theirs) and len(set(theirs)) == len(theirs):  # by name, in any order
        order = np.argsort([theirs.index(axis) for axis in own])
        planes = planes.reshape(*(n for _, n in own), -1).transpose(*order, -1)
        planes = planes.reshape(*(axis[1] if axis in own else 1 for axis in theirs), -1)
        planes = np.broadcast_to(planes, (*(n for _, n in theirs), planes.shape[-1]))
        return np.broadcast_to(planes.reshape(*shape[:3], 1), shape)
    in_order = [n for _, n in own] == [n for _, n in theirs]
    if len(planes) == 1 or (len(planes) == shape[0] and (len(own) == 1 or (unnamed and in_order))):
        return np.broadcast_to(planes, shape)
    if shape[0] == 1 and len(planes) == picture.n_bands:
        return planes.swapaxes(0, -1)
    raise ValueError(
        f"the mask has {_spelled(own)} but the image has {_spelled(theirs)}; "
        "give one mask for all slices, or one for each"
    )


def _long_axes(picture: Picture) -> list[tuple[str, int]]:
    named = zip(picture.stack_axes, picture.stack_shape, strict=True)
    return [(name, length) for name, length in named if length > 1]


def _spelled(axes: list[tuple[str, int]]) -> str:
    lengths = "x".join(str(length) for _, length in axes)
    return f"{lengths} slices ({''.join(name for name, _ in axes)})" if axes else "one slice"
