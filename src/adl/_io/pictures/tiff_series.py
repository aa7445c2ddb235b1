"""Which pages of a TIFF make up its pictures."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import tifffile
from tifffile import TiffFile, TiffPageSeries

from adl._io.pictures.ome import count_own_images

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

# The first two would open other files, and the last compares only a few pages.
_UNUSED_KINDS = ("mmstack", "ndtiff", "uniform")
_DESCRIBED_KINDS = ("shaped", "ome", "imagej")


@contextmanager
def open_series(file: BinaryIO) -> Iterator[tuple[TiffFile, list[TiffPageSeries]]]:
    """The file and its series at full resolution, without thumbnails."""
    with _open(file, _UNUSED_KINDS) as tiff:
        if series := _described_series(tiff):
            yield tiff, series
            return
    with _open(file, _UNUSED_KINDS + _DESCRIBED_KINDS) as tiff:
        yield tiff, _plain_series(tiff)


def _open(file: BinaryIO, ignored_kinds: tuple[str, ...]) -> TiffFile:
    file.seek(0)
    flags: dict[str, Any] = {f"is_{kind}": False for kind in ignored_kinds}
    return TiffFile(file, **flags)


def _described_series(tiff: TiffFile) -> list[TiffPageSeries]:
    """Nothing, if the file's description leaves pages out or counts on pages that it lacks."""
    if not tiff.pages:
        raise ValueError("it is cut short, or holds no picture")
    n_images = count_own_images(tiff.ome_metadata) if tiff.ome_metadata else None
    if n_images == 0:
        return []
    series = tiff.series
    if not series or series[0].kind == "generic":
        stated = (tiff.imagej_metadata or {}).get("images", 1)
        if stated > len(tiff.pages) and not tiff.pages.first.is_final:
            return []  # one slice, saved by a program that copied the stack's description
        if stated > len(tiff.pages):
            raise ValueError(f"it is cut short: ImageJ's description counts {stated} slices")
        return _plain_series(tiff)
    if not series[0].is_truncated:
        _check_last_page(tiff)
    if series[0].kind == "ome":
        if len(series) != n_images or any(page is None for each in series for page in each):
            return []
    else:
        series = [each for each in series if not each.keyframe.is_reduced]
    if series and series[0].kind in _DESCRIBED_KINDS:
        n_planes = sum(each.size // each.keyframe.size for each in series)
        spare = len(tiff.pages) - n_planes
        if spare > 0 and spare > sum(page.aspage().is_reduced for page in tiff.pages):
            return []
    return series


def _plain_series(tiff: TiffFile) -> list[TiffPageSeries]:
    """One stack if the pages are alike, else each page by itself, in the file's order."""
    _check_last_page(tiff)
    levels = [level for each in tiff.series for level in each.levels]
    if not levels:
        raise ValueError("it holds no picture")
    every = [page.aspage() for level in levels for page in level if page is not None]
    pages = [page for page in every if not page.is_reduced]
    pages = [page for page in pages if not page.is_subifd] or pages
    pages = sorted(pages, key=lambda page: page.treeindex) or [max(every, key=lambda p: p.size)]
    if len(pages) > 1 and len(set(map(_appearance, pages))) == 1:
        shape, axes = (len(pages), *pages[0].shape), "I" + pages[0].axes
        return [TiffPageSeries(pages, shape, pages[0].dtype, axes, kind="generic")]
    return [TiffPageSeries([page], kind="generic") for page in pages]


def _appearance(page: tifffile.TiffPage) -> tuple[Any, ...]:
    colormap = None if page.colormap is None else page.colormap.tobytes()
    return page.hash, page.resolution, page.tags.valueof("Orientation"), colormap


def _check_last_page(tiff: TiffFile) -> None:
    """tifffile only logs a chain of pages that leads past the end of the file."""
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    link = tiff.filehandle.read(tiff.tiff.offsetsize)
    if len(link) == tiff.tiff.offsetsize:
        (offset,) = struct.unpack(tiff.tiff.offsetformat, link)
        if offset >= tiff.filehandle.size:
            raise ValueError(f"it is cut short after page {len(tiff.pages)}")
