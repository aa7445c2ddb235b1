"""Opening a file of any format, and writing it out again with other values."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adl._estimator.validation import check_memory
from adl._io.atomic import replacing
from adl._io.pictures import arrays
from adl._io.pictures.arrays import ARRAY_FORMATS, Array, ending
from adl._io.pictures.files import FORMATS, check_writable, opened, read_pictures, write_picture
from adl._io.pictures.layout import SPACE, Layout, as_picture
from adl._io.pictures.picture import Picture

WRITABLE = FORMATS | ARRAY_FORMATS

Source = Picture | Array


def read_sources(path: Path) -> Sequence[Source]:
    """Several only from a TIFF. An .npy is mapped, not read."""
    if ending(path) not in ARRAY_FORMATS:
        return read_pictures(path)
    with opened(path):
        return [arrays.read_npy(path) if ending(path) == ".npy" else arrays.read_nifti(path)]


def is_nifti(source: Source) -> bool:
    return isinstance(source, Array) and source.nifti is not None


def check_same_order(aid: Source, source: Source, name: str) -> None:
    """NIfTI lists X first and a picture lists it last, and programs convert them either way."""
    pair = aid, source
    if any(map(is_nifti, pair)) and any(isinstance(each, Picture) for each in pair):
        raise ValueError(
            f"the axes are ambiguous between NIfTI and a picture; save the {name} "
            "in the image's format, or as .npy"
        )


@contextmanager
def editing(
    path: Path, sources: Sequence[Source], layouts: Sequence[Layout]
) -> Iterator[list[NDArray[Any]]]:
    """Yield the pixels of each source to change, and then write them to ``path``.

    A format that cannot hold them is refused first. From .npy to .npy, they stay on the disk.
    """
    kind, first = WRITABLE.get(ending(path)), sources[0]
    _check_format(path, kind, sources, layouts[0])
    if kind == "NPY" and isinstance(first.pixels, np.memmap):
        with replacing(path) as draft:
            arrays.write_npy(draft, first.pixels)  # a full disk fails here, not inside the map
            mapped = np.lib.format.open_memmap(draft, "r+")
            yield [mapped]
            mapped.flush()
        return
    check_memory(first.pixels.shape, first.pixels.dtype, f"The values of {path}")
    sources = [replace(each, pixels=np.require(each.pixels, requirements="W")) for each in sources]
    yield [each.pixels for each in sources]
    sources = [each.within_depth() if isinstance(each, Picture) else each for each in sources]
    if kind not in ARRAY_FORMATS.values():
        write_picture(path, *_as_pictures(sources, layouts[0]))
        return
    with replacing(path) as draft:
        if isinstance(first := sources[0], Picture):
            arrays.write_npy(draft, first.in_stored_order(first.pixels))
        elif kind == "NPY":
            arrays.write_npy(draft, first.pixels)
        else:
            arrays.write_nifti(draft, first, ending(path) == ".nii.gz")


def _as_pictures(sources: Sequence[Source], layout: Layout) -> list[Picture]:
    return [each if isinstance(each, Picture) else as_picture(each, layout) for each in sources]


def _check_format(path: Path, kind: str | None, sources: Sequence[Source], layout: Layout) -> None:
    first = sources[0]
    if kind is None:
        raise ValueError(f"{path} must end in one of {', '.join(WRITABLE)}")
    if kind == "NPY":
        if len(sources) > 1:
            raise ValueError(f"{path}: NPY cannot hold {len(sources)} arrays; write a .tif file")
    elif kind == "NIfTI":
        if isinstance(first, Picture):
            raise ValueError(f"{path}: NIfTI cannot hold a picture's metadata; write a .tif file")
        if first.nifti is None:
            if set(layout.roles[:3]) != {SPACE} or first.pixels.ndim > 4:
                raise ValueError(f"{path}: NIfTI's first three axes are space; write an .npy file")
            arrays.new_nifti(first.pixels)
    elif is_nifti(first):
        raise ValueError(f"{path}: {kind} cannot hold the affine; write a .nii or .nii.gz file")
    elif isinstance(first, Array) and layout.roles.count(SPACE) == 1:
        raise ValueError(f"{path}: {kind} cannot hold a signal; write an .npy file")
    else:
        check_writable(path, *_as_pictures(sources, layout))
