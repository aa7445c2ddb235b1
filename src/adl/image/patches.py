"""Cutting an image into overlapping patches, and averaging them back."""

import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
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
from adl.image.layout import (
    as_real_array,
    channels_last,
    in_three_axes,
    pad_to,
    resolve_channel_axis,
    to_dtype,
)

Lengths = int | Sequence[int]

_BATCH_BYTES = 2**21
_TASK_BYTES = 2**23


def _for_each_axis(value: Any, n_axes: int, name: str) -> tuple[int, ...]:
    values = value if np.shape(value) == (n_axes,) else [value] * n_axes
    return tuple(check_integer(each, name) for each in values)


class PatchGrid:
    """The patches that cover an image of shape (*spatial, channels), in reading order."""

    def __init__(self, shape: Sequence[int], patch_size: Lengths, stride: Lengths) -> None:
        self.shape, self.channels = shape[:-1], shape[-1]
        self.sides = _for_each_axis(patch_size, len(self.shape), "patch_size")
        strides = _for_each_axis(stride, len(self.shape), "stride")
        if any(map(operator.gt, strides, self.sides)):
            raise ValueError(f"stride {stride} would leave gaps between patches of {patch_size}.")
        self.padded = tuple(map(max, self.shape, self.sides))
        self.patch_shape = *self.sides, self.channels
        check_memory((*self.padded, self.channels), np.float64, "The image under the patches")
        self.starts = list(map(grid_starts, self.shape, self.sides, strides))
        self.count = math.prod(map(len, self.starts))

    def _for_kernel(
        self, image: np.ndarray, patches: np.ndarray, starts: list[np.ndarray]
    ) -> tuple:
        """With three axes, the last of which takes in a pixel's channels or bytes."""
        sides, per_pixel = in_three_axes(self.sides), image.shape[-1]
        starts = [np.zeros(1, np.intp)] * (3 - len(starts)) + starts
        return (
            image.reshape(*in_three_axes(image.shape[:-1])[:2], -1),
            patches.reshape(len(patches), *sides[:2], -1),
            *starts,
            per_pixel,
        )

    def batches(self, count: int, dtype: DTypeLike, n_bytes: int) -> list[slice]:
        size = max(1, n_bytes // (math.prod(self.patch_shape) * np.dtype(dtype).itemsize))
        return [slice(start, min(start + size, count)) for start in range(0, count, size)]

    def prepare(self, image: np.ndarray) -> np.ndarray:
        """The image as ``read`` needs it."""
        return np.ascontiguousarray(pad_to(image, *self.sides))

    def read(self, image: np.ndarray, first: int, out: np.ndarray) -> None:
        """Fill ``out`` with patches from number ``first`` on."""
        pixels = image.reshape(*self.padded, self.channels).view(np.uint8)
        kernels.patch_grid.extract(
            *self._for_kernel(pixels, out.view(np.uint8), self.starts), first
        )

    def sum_band(self, patches: np.ndarray, first: int) -> tuple[slice, np.ndarray]:
        """The rows that patches from number ``first`` on touch, and the patches' sum there."""
        per_row = self.count // len(self.starts[0])
        first_row, within = divmod(first, per_row)
        tops = self.starts[0][first_row : (first + len(patches) - 1) // per_row + 1]
        rows = slice(tops[0], tops[-1] + self.sides[0])
        band = np.zeros((rows.stop - rows.start, *self.padded[1:], self.channels), patches.dtype)
        starts = [tops - tops[0], *self.starts[1:]]
        kernels.patch_grid.accumulate(*self._for_kernel(band, patches, starts), within)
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
        counts = (
            np.convolve(np.bincount(starts), np.ones(side)).astype(dtype)
            for starts, side in zip(grid.starts, grid.sides, strict=True)
        )
        self.sums /= reduce(np.multiply.outer, counts)[..., None]
        return self.sums[*map(slice, grid.shape)]


def _open_grid(
    image: ArrayLike, patch_size: Lengths, stride: Lengths, channel_axis: int | None
) -> tuple[np.ndarray, PatchGrid, tuple[int, ...]]:
    image = as_real_array(image, "image")
    pixels = channels_last(image, resolve_channel_axis(image.shape, channel_axis))
    check_finite(image, "image")
    grid = PatchGrid(pixels.shape, patch_size, stride)
    return grid.prepare(pixels), grid, grid.patch_shape[: image.ndim]


def extract_patches(
    image: ArrayLike,
    patch_size: Lengths,
    *,
    stride: Lengths = 1,
    channel_axis: int | None = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Copy out the patches of an image, in reading order.

    A last patch is added along each axis where the stride would miss the border, and an
    image smaller than a patch is mirrored to fill one.

    Parameters
    ----------
    image : array-like
        A signal, picture or volume, perhaps with an axis of channels.
    patch_size : int, or one for each spatial axis
    stride : int, or one for each spatial axis
        The distance between patches, at most ``patch_size``.
    channel_axis : int, optional
        By default the last axis of three or four, if it has at most four entries.
    n_jobs : int, optional
        Threads; by default all usable cores.

    Returns
    -------
    ndarray of shape (n_patches, *patch_size[, n_channels])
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
    patch_size: Lengths,
    *,
    stride: Lengths = 1,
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
    stride: Lengths = 1,
    channel_axis: int | None = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Rebuild an image, each pixel the mean of the patches that cover it.

    Parameters
    ----------
    patches : array-like of shape (n_patches, *patch_size[, n_channels])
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
        if average is None and batch.ndim >= len(shape):
            grid, dtype = PatchGrid(shape, batch.shape[1 : len(shape)], stride), batch.dtype
            average = PatchAverage(grid, working_dtype(batch))
        if average is None or batch.shape[1:] != grid.patch_shape[: len(image_shape)]:
            raise ValueError(
                f"patches has shape {batch.shape}, which is not (n_patches, *patch_size"
                f"[, n_channels]) for image_shape {image_shape}."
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
    return np.ascontiguousarray(mean[..., 0] if axis is None else np.moveaxis(mean, -1, axis))
