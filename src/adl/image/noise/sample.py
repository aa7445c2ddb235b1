"""The blocks in which an image's noise is measured. Their number is bounded, and so is the time."""

import math
from typing import NamedTuple

import numpy as np

from adl.image.noise.blocks import (
    SIDES,
    TINY,
    bands_of,
    cosine_codes,
    holds_flat_cell,
    sample_blocks,
)

LEAST_BLOCKS = 8
_MOST_PIXELS = 2**20  # drawn from a channel
_MOST_VALUES = 2**23  # and from all
_WILD = 1e9  # times a block's usual range: such a value is cut, so that squares stay finite
_ISOLATED = 0.3  # the share of changes that are soon followed by equal neighbours
_CLIPPED = 0.05  # of the values, at the ends of their range
_WHITE = 1.4  # a block's middle bands over its finest, in the median
_LEAST_UNBROKEN = 0.25  # of the blocks that vary; with fewer, the picture is a drawing


class Sample(NamedTuple):
    """Blocks of shape (channels, n_blocks, *sides), less ``offsets`` and divided by ``unit``.

    ``overlap`` is the number of blocks that hold each pixel.
    """

    blocks: np.ndarray
    offsets: np.ndarray
    unit: float
    overlap: float

    def is_clipped(self) -> bool:
        rows = self.blocks.reshape(len(self.blocks), -1)[:, ::7]
        ends = rows.min(axis=1, keepdims=True), rows.max(axis=1, keepdims=True)
        return bool(np.mean((rows == ends[0]) | (rows == ends[1])) > _CLIPPED)

    def span(self) -> float:
        """The widest channel's range, without its rare extremes."""
        rows = self.blocks.reshape(*self.blocks.shape[:2], -1)
        highs, lows = rows.max(axis=2), rows.min(axis=2)
        return float(np.max(np.quantile(highs, 0.99, axis=1) - np.quantile(lows, 0.01, axis=1)))


def draw_sample(pixels: np.ndarray, sides: list[int], overlap: int) -> Sample:
    n_pixels, size = math.prod(pixels.shape[:-1]), math.prod(sides)
    most = min(_MOST_PIXELS, _MOST_VALUES // pixels.shape[-1], overlap * n_pixels)
    blocks = sample_blocks(pixels, sides, max(most // size, LEAST_BLOCKS))
    rows = blocks.reshape(*blocks.shape[:2], -1)
    offsets = np.quantile(rows[..., 0], 0.5, axis=1, method="lower")
    ranges = np.ptp(rows, axis=2)
    unit = float(np.quantile(ranges[ranges > 0], 0.5, method="lower")) if ranges.any() else 1.0
    rows -= offsets[:, None, None]
    with np.errstate(over="ignore"):
        rows /= unit
    rows.clip(-_WILD, _WILD, out=rows)
    shape = *blocks.shape[:2], *(side for side in sides if side > 1)
    return Sample(blocks.reshape(shape), offsets, unit, max(rows[0].size / n_pixels, 1))


def block_sides(shape: tuple[int, ...]) -> list[int] | None:
    """Blocks span as many of the axes as are long enough. None if the image is too small."""
    for rank in range(len(shape), 0, -1):
        longest = np.argsort(shape, kind="stable")[-rank:]
        sides = [SIDES[rank] if axis in longest else 1 for axis in range(len(shape))]
        if np.all(np.greater_equal(shape, sides)):
            return sides if math.prod(shape) >= LEAST_BLOCKS * math.prod(sides) else None
    return None


def shows_noise(blocks: np.ndarray) -> np.ndarray:
    """Which blocks of a plane can show its noise.

    Flat cells mark padding, clipping or drawn shapes, unless what lies between them is isolated
    and white, as sparse counts are.
    """
    varies = np.ptp(blocks.reshape(len(blocks), -1), axis=1) > 0
    broken = varies & holds_flat_cell(blocks)
    ties = (blocks[..., 1:] == blocks[..., :-1])[broken]
    if np.sum(~ties[..., :-2] & ties[..., 2:]) > _ISOLATED * np.sum(~ties[..., :-2]):
        energies = bands_of(blocks.shape[1:]).energies(cosine_codes(blocks[broken])).mean(axis=1)
        if (
            np.median(energies[:, 2:4].mean(axis=1) / (energies[:, 5:].mean(axis=1) + TINY))
            < _WHITE
        ):
            return varies
    unbroken = varies & ~broken
    # Volumes are not drawn, and most blocks of a masked one touch its surface.
    return unbroken & (blocks.ndim == 4 or unbroken.sum() >= _LEAST_UNBROKEN * varies.sum())
