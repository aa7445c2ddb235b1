"""What the quietest parts of a plane hold: an upper bound on its noise."""

from typing import NamedTuple

import numpy as np

from adl.image.noise.blocks import (
    TINY,
    bands_of,
    by_quietness,
    cosine_codes,
    cosine_frequencies,
    from_cosine_codes,
    split,
)

_QUIET_SHARE = 1 / 8
_LEAST_QUIET = 12  # blocks that do not overlap
_FLAT = 1.3  # band 3 over the finest two, at most, for white noise
# Cells fit between letters.
_CELLS: dict[int, list] = {1: [(16,)], 2: [(4, 4), (2, 8), (8, 2)], 3: [(2, 3, 3)]}
_CELL_SHARE = 0.02
_INK = 10  # times the median energy
_LEAST_CELLS = 30
_MOST_CELL_BLOCKS = 600


class Survey(NamedTuple):
    """Each band's energy in the quiet blocks and in the next quietest.

    ``excess`` is the quiet blocks' kurtosis over a Gaussian's, less one, in the middle bands, and
    ``fine_excess`` in the finest.
    """

    quiet: np.ndarray
    busier: np.ndarray
    excess: float
    fine_excess: float

    @property
    def looks_white(self) -> bool:
        return bool(self.quiet[3] < _FLAT * self.quiet[5:].mean())

    @property
    def fine(self) -> float:
        """The quiet blocks' variance, if it is white."""
        return float(np.average(self.quiet[4:], weights=[1, 2, 1]))

    def unevenness(self, bands: slice) -> float:
        """Near zero for noise, which is the same everywhere."""
        return float(np.mean(self.busier[bands] / self.quiet[bands]) - 1)


def _excess_kurtosis(codes: np.ndarray, sides: tuple[int, ...], bands: slice) -> float:
    """With each cosine, then each place in a block, then each block brought to unit power."""
    kept = bands_of(sides).members[:, bands].sum(axis=1)
    detail = from_cosine_codes(codes * kept / np.sqrt((codes**2).mean(axis=0) + TINY), sides) ** 2
    detail /= detail.mean(axis=0) + TINY
    detail /= detail.mean(axis=1, keepdims=True) + TINY
    return float((detail**2).mean() * (kept.sum() + 2) / (3 * kept.sum()) - 1)


def survey(blocks: np.ndarray, overlap: float) -> Survey:
    """``overlap`` is the number of blocks that hold each pixel."""
    bands, codes = bands_of(blocks.shape[1:]), cosine_codes(blocks)
    energies = bands.energies(codes)
    weights = np.sqrt(bands.counts) / (np.median(energies, axis=(0, 1)) + TINY)
    ranked, order = by_quietness(energies, weights)
    count = int(min(max(_QUIET_SHARE * len(blocks), _LEAST_QUIET * overlap), len(blocks) / 3))
    quiet, busier = ranked[:count].mean(axis=0), ranked[count : 3 * count].mean(axis=0)
    chosen = codes[np.union1d(*order[:count].T)]
    excesses = (_excess_kurtosis(chosen, blocks.shape[1:], at) for at in (slice(2, 5), slice(5, 7)))
    return Survey(quiet + TINY, busier + TINY, *excesses)


def cut_cells(blocks: np.ndarray) -> list[np.ndarray]:
    """Of (channels, n_blocks, *sides) blocks, cells of each shape, laid out likewise."""
    few = blocks[:, :: blocks.shape[1] // _MOST_CELL_BLOCKS + 1]
    return [np.array([split(own, sides) for own in few]) for sides in _CELLS[blocks.ndim - 2]]


def _least_variance(energies: np.ndarray) -> float:
    """Of (n_cells, 2) mean squares, each ranked by the other."""
    _, order = by_quietness(energies[..., None], np.ones(1))
    chosen = order[: max(round(_CELL_SHARE * len(order)), _LEAST_CELLS)]
    read = np.take_along_axis(energies, chosen, axis=0)
    # A centred stroke leaves one half quiet, so some that are read hold ink.
    return float(read[read <= _INK * np.median(read, axis=0).min()].mean())


def quiet_cells(shapes: list[np.ndarray]) -> tuple[float, np.ndarray]:
    """The variance within the quietest cells, of the shape that finds least; its frequencies.

    Halves of the cosines are independent in Gaussian noise, and halves of the pixels in white
    noise, even if it is clipped. Otherwise each reads too low, so the greater is taken.
    """

    def read(cells: np.ndarray) -> tuple[float, np.ndarray]:
        sides = cells.shape[1:]
        odd = np.indices(sides).sum(axis=0).ravel() % 2
        halves = np.column_stack([1 - odd, odd])
        rows, size = cells.reshape(len(cells), -1), len(odd) / 2
        by_pixels = (rows**2 @ halves - (rows @ halves) ** 2 / size).clip(0) / (size - 1)
        by_cosines = cosine_codes(cells)[:, 1:] ** 2 @ (halves[1:] / halves[1:].sum(axis=0))
        variance = max(_least_variance(by_cosines), _least_variance(by_pixels))
        return variance, np.linalg.norm(cosine_frequencies(sides), axis=1)[1:]

    return min(map(read, shapes), key=lambda reading: reading[0])
