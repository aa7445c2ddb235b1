"""Cutting an image into overlapping patches, and averaging them back."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from adl._core import kernels
from adl._core.threads.parallel import for_each
from adl._estimator.validation import (
    check_finite,
    check_integer,
    check_memory,
    read_rows,
    working_dtype,
)
from adl.image.grid import grid_starts
from adl.image.layout import as_real_array, channels_last, pad_to, resolve_channel_axis, to_dtype

Pair = int | Sequence[int]

_BATCH_BYTES = 2**21
_TASK_BYTES = 2**23


def _as_pair(value: Any, name: str) -> tuple[int, int]:
    down, across = value if np.shape(value) == (2,) else (value, value)
    return check_integer(down, name), check_integer(across, name)


class PatchGrid:
    """The patches that cover an image of shape (height, width, channels), in reading order."""

    def __init__(self, shape: Sequence[int], patch_size: Pair, stride: Pair) -> None:
        self.height, self.width = _as_pair(patch_size, "patch_size")
        down, across = _as_pair(stride, "stride")
        if down > self.height or across > self.width:
            raise ValueError(f"stride {stride} would leave gaps between patches of {patch_size}.")
        self.shape, self.channels = shape, shape[2]
        self.padded = max(shape[0], self.height), max(shape[1], self.width)
        self.patch_shape = self.height, self.width, self.channels
        check_memory((*self.padded, self.channels), np.float64, "The image under the patches")
        self.tops = grid_starts(shape[0], self.height, down)
        self.lefts = grid_starts(shape[1], self.width, across)
        self.count = len(self.tops) * len(self.lefts)

    def batches(self, count: int, dtype: DTypeLike, n_bytes: int) -> list[slice]:
        size = max(1, n_bytes // (math.prod(self.patch_shape) * np.dtype(dtype).itemsize))
        return [slice(start, min(start + size, count)) for start in range(0, count, size)]

    def prepare(self, image: np.ndarray) -> np.ndarray:
        """The image as ``read`` needs it."""
        return np.ascontiguousarray(pad_to(image, self.height, self.width))

    def read(self, image: np.ndarray, first: int, out: np.ndarray) -> None:
        """Fill ``out`` with patches from number ``first`` on."""
        kernels.patch_grid.extract(
            image.reshape(len(image), -1).view(np.uint8),
            self.tops,
            self.lefts * (self.channels * image.itemsize),
            first,
            out.reshape(len(out), self.height, -1).view(np.uint8),
        )

    def sum_band(self, patches: np.ndarray, first: int) -> tuple[slice, np.ndarray]:
        """The rows that patches from number ``first`` on touch, and the patches' sum there."""
        first_row, column = divmod(first, len(self.lefts))
        tops = self.tops[first_row : (first + len(patches) - 1) // len(self.lefts) + 1]
        rows = slice(tops[0], tops[-1] + self.height)
        band = np.zeros((rows.stop - rows.start, self.padded[1], self.channels), patches.dtype)
        kernels.patch_grid.accumulate(
            patches.reshape(len(patches), self.height, -1),
            tops - tops[0],
            self.lefts * self.channels,
            column,
            band.reshape(len(band), -1),
        )
        return rows, band


class PatchAverage:
    """A running sum of ``PatchGrid.sum_band`` results."""

    def __init__(self, grid: PatchGrid, dtype: DTypeLike) -> None:
        self.grid = grid
        self.sums = np.zeros((*grid.padded, grid.channels), dtype)

    def add(self, band: tuple[slice, np.ndarray]) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            self.sums[band[0]] += band[1]

    def finish(self) -> np.ndarray:
        grid, dtype = self.grid, self.sums.dtype
        down, across = (
            np.convolve(np.bincount(starts), np.ones(size)).astype(dtype)
            for starts, size in ((grid.tops, grid.height), (grid.lefts, grid.width))
        )
        self.sums /= np.outer(down, across)[..., None]
        return self.sums[: grid.shape[0], : grid.shape[1]]


def _open_grid(
    image: ArrayLike, patch_size: Pair, stride: Pair, channel_axis: int | None
) -> tuple[np.ndarray, PatchGrid, tuple[int, ...]]:
    image = as_real_array(image, "image")
    pixels = channels_last(image, resolve_channel_axis(image.shape, channel_axis))
    check_finite(image, "image")
    grid = PatchGrid(pixels.shape, patch_size, stride)
    return grid.prepare(pixels), grid, grid.patch_shape[: image.ndim]


def extract_patches(
    image: ArrayLike,
    patch_size: Pair,
    *,
    stride: Pair = 1,
    channel_axis: int | None = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Copy out the patches of an image, in reading order.

    A last row and column of patches are added where the stride would miss the border, and an
    image smaller than a patch is mirrored to fill one.

    Parameters
    ----------
    image : array-like of shape (height, width), or with a third axis of channels
    patch_size : int or (int, int)
    stride : int or (int, int)
        The distance between patches, at most ``patch_size``.
    channel_axis : int, optional
        By default the last axis of three, if it has at most four entries.
    n_jobs : int, optional
        Threads; by default all usable cores.

    Returns
    -------
    ndarray of shape (n_patches, patch_height, patch_width[, n_channels])
        Of the image's dtype.
    """
    pixels, grid, shape = _open_grid(image, patch_size, stride, channel_axis)
    check_memory((grid.count, *shape), pixels.dtype, "The patches, which iter_patches can stream,")
    patches = np.empty((grid.count, *shape), pixels.dtype)
    tasks = grid.batches(grid.count, pixels.dtype, _TASK_BYTES)
    for_each(lambda rows: grid.read(pixels, rows.start, patches[rows]), tasks, n_jobs)
    return patches


def iter_patches(
    image: ArrayLike,
    patch_size: Pair,
    *,
    stride: Pair = 1,
    batch_size: int | None = None,
    channel_axis: int | None = None,
) -> Iterator[np.ndarray]:
    """Yield the result of :func:`extract_patches` in batches, each a new array.

    ``batch_size`` counts patches; by default a batch takes 2 MB.
    """
    pixels, grid, shape = _open_grid(image, patch_size, stride, channel_axis)
    n_bytes = _BATCH_BYTES
    if batch_size is not None:
        batch_size = min(check_integer(batch_size, "batch_size"), grid.count)
        check_memory((batch_size, *shape), pixels.dtype, "A batch of patches")
        n_bytes = batch_size * math.prod(shape) * pixels.itemsize

    def read(rows: slice) -> np.ndarray:
        batch = np.empty((rows.stop - rows.start, *shape), pixels.dtype)
        grid.read(pixels, rows.start, batch)
        return batch

    return map(read, grid.batches(grid.count, pixels.dtype, n_bytes))


def _add_batch(average: PatchAverage, batch: np.ndarray, first: int, n_jobs: int | None) -> None:
    grid, dtype = average.grid, average.sums.dtype
    for_each(
        lambda rows: grid.sum_band(read_rows(batch, rows, dtype, None), first + rows.start),
        grid.batches(len(batch), dtype, _TASK_BYTES),
        n_jobs,
        average.add,
    )


def average_patches(
    patches: ArrayLike | Iterable[np.ndarray],
    image_shape: Sequence[int],
    *,
    stride: Pair = 1,
    channel_axis: int | None = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Rebuild an image, each pixel the mean of the patches that cover it.

    Parameters
    ----------
    patches : array-like of shape (n_patches, patch_height, patch_width[, n_channels])
        Or an iterable of such batches, as from :func:`iter_patches`, read one at a time.
    image_shape : tuple of int
        The shape of the image that they came from.
    stride, channel_axis, n_jobs
        As given to :func:`extract_patches`.

    Returns
    -------
    ndarray of shape image_shape
        Of the patches' dtype; integers are rounded.
    """
    image_shape = tuple(check_integer(n, "image_shape") for n in np.atleast_1d(image_shape))
    axis = resolve_channel_axis(image_shape, channel_axis)
    shape = channels_last(np.broadcast_to(0, image_shape), axis).shape
    whole: Any = patches
    listed = isinstance(whole, Sequence) and whole and np.ndim(whole[0]) <= len(image_shape)
    streamed = isinstance(whole, Iterable) and not listed and not hasattr(whole, "shape")

    average, count = None, 0
    for batch in whole if streamed else [whole]:
        batch = as_real_array(batch, "patches")
        if average is None and batch.ndim >= 3:
            grid, dtype = PatchGrid(shape, batch.shape[1:3], stride), batch.dtype
            average = PatchAverage(grid, working_dtype(batch))
        if average is None or batch.shape[1:] != grid.patch_shape[: len(image_shape)]:
            raise ValueError(
                f"patches has shape {batch.shape}, which is not (n_patches, patch_height, "
                f"patch_width[, n_channels]) for image_shape {image_shape}."
            )
        if batch.dtype.kind == "f" and dtype.kind != "f":
            dtype = average.sums.dtype
        count += len(batch)
        if count > grid.count:
            break
        _add_batch(average, batch, count - len(batch), n_jobs)
    if average is None:
        raise ValueError("patches is empty.")
    if count != grid.count:
        raise ValueError(
            f"image_shape {image_shape} with stride {stride} takes {grid.count} patches; "
            f"got {count}."
        )
    mean = average.finish()
    check_finite(mean, "patches")
    mean = to_dtype(mean, dtype)
    return np.ascontiguousarray(mean[..., 0] if axis is None else np.moveaxis(mean, 2, axis))
