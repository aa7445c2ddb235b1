"""Blocks drawn from all over an image, and their energy in bands of frequency.

Arrays of blocks have the shape (n_blocks, *sides). Frequencies are in cycles a pixel.
"""

import math
from collections.abc import Sequence
from functools import cache, reduce
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from adl.image.grid import spread

TINY = 1e-30  # an energy that stands for none, among values of order one
SIDES = {1: 64, 2: 16, 3: 12}  # of a block, by the number of axes
_FLAT_SIDES = {1: (16,), 2: (4, 4), 3: (2, 3, 3)}  # of a cell that noise never leaves constant
_GRID_SIDES = {1: 256, 2: 64, 3: 24}
_EDGES = {  # about half an octave apart; the last band is open
    1: (0, 0.07, 0.11, 0.16, 0.22, 0.3, 0.4),
    2: (0, 0.09, 0.13, 0.18, 0.25, 0.355, 0.5),
    3: (0, 0.11, 0.15, 0.2, 0.27, 0.375, 0.54),
}


class Bands(NamedTuple):
    """``members[i, b]`` is 1 if a flattened block's cosine i lies in band b.

    ``odd[i]`` says whether a half turn negates that cosine.
    """

    members: np.ndarray
    frequencies: np.ndarray
    odd: np.ndarray

    @property
    def counts(self) -> np.ndarray:
        return self.members.sum(axis=0)

    def energies(self, codes: np.ndarray) -> np.ndarray:
        """Mean squares of the even and of the odd codes: shape (n_blocks, 2, n_bands)."""
        halves = np.hstack([self.members * (self.odd == side)[:, None] for side in (0, 1)])
        return (codes**2 @ (halves / halves.sum(axis=0))).reshape(len(codes), 2, -1)


def frequency_grid(rank: int) -> np.ndarray:
    """The distance from zero of each frequency of a small FFT."""
    along = np.fft.fftfreq(_GRID_SIDES[rank])
    return np.sqrt(sum(np.ix_(*[along**2] * rank)))


def cosine_frequencies(sides: tuple[int, ...]) -> np.ndarray:
    """Along each axis, for each cosine of a flattened block."""
    return np.indices(sides).reshape(len(sides), -1).T / (2 * np.array(sides))


@cache
def bands_of(sides: tuple[int, ...], edges: tuple[float, ...] | None = None) -> Bands:
    """Cosines that are constant along an axis are left out: ramps and upright edges lie there."""
    along = cosine_frequencies(sides)
    radii = np.linalg.norm(along, axis=1)
    bounds = edges or _EDGES[len(sides)]
    band = np.where(along.all(axis=1), np.digitize(radii, bounds) - 1, -1)
    members = (band[:, None] == np.arange(len(bounds))).astype(np.float64)
    odd = np.indices(sides).sum(axis=0).ravel() % 2
    return Bands(members, radii @ members / members.sum(axis=0), odd)


def by_quietness(energies: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rank the blocks by one half of their cosines, and read the other half, both ways round.

    Even and odd cosines of noise are independent, so a choice by rank avoids detail without
    favouring weak noise. Returns (n_blocks, n_bands) energies and the (n_blocks, 2) blocks read.
    """
    order = np.argsort(energies[:, ::-1] @ weights, axis=0, kind="stable")
    return (energies[order[:, 0], 0] + energies[order[:, 1], 1]) / 2, order


def sample_blocks(pixels: np.ndarray, sides: list[int], most: int, stride: int = 1) -> np.ndarray:
    """Of (*spatial, channels) pixels, as (channels, n_blocks, *sides)."""
    windows = sliding_window_view(pixels, (*sides, pixels.shape[-1]))
    windows = windows[(slice(None, None, stride),) * len(sides)]
    grid = windows.shape[: len(sides)]
    corners = np.unravel_index(spread(math.prod(grid), most), grid)
    return np.array(np.moveaxis(windows[*corners, 0], -1, 0), np.float64, order="C")


def split(blocks: np.ndarray, sides: Sequence[int]) -> np.ndarray:
    """Cut each block into smaller ones."""
    pairs = [(length // side, side) for length, side in zip(blocks.shape[1:], sides, strict=True)]
    parts = blocks.reshape(len(blocks), *np.ravel(pairs))
    order = 0, *range(1, parts.ndim, 2), *range(2, parts.ndim, 2)
    return parts.transpose(order).reshape(-1, *sides)


def cosine_codes(blocks: np.ndarray) -> np.ndarray:
    """Each block's orthonormal cosine transform, as a row."""
    codes = scipy.fft.dctn(blocks, axes=range(1, blocks.ndim), norm="ortho")
    return codes.reshape(len(blocks), math.prod(blocks.shape[1:]))


def from_cosine_codes(codes: np.ndarray, sides: tuple[int, ...]) -> np.ndarray:
    blocks = codes.reshape(-1, *sides)
    return scipy.fft.idctn(blocks, axes=range(1, blocks.ndim), norm="ortho").reshape(codes.shape)


def holds_flat_cell(blocks: np.ndarray) -> np.ndarray:
    """For each block, whether a cell anywhere in it has only one value."""
    same = np.ones(blocks.shape, bool)
    for axis, side in enumerate(_FLAT_SIDES[blocks.ndim - 1], 1):
        blocks, same = np.moveaxis(blocks, axis, 0), np.moveaxis(same, axis, 0)
        steps = same[1:] & same[:-1] & (blocks[1:] == blocks[:-1])
        count = len(blocks) - side + 1
        same = reduce(np.logical_and, (steps[start : start + count] for start in range(side - 1)))
        blocks, same = np.moveaxis(blocks[:count], 0, axis), np.moveaxis(same, 0, axis)
    return np.asarray(same.any(axis=tuple(range(1, same.ndim))))
