"""Groups of similar patches, and filtering a plane through them.

Planes and patches have three axes here, of which the first two may have length one.
"""

from collections.abc import Callable
from functools import cache, reduce
from itertools import pairwise, product
from math import prod
from typing import NamedTuple

import numpy as np

from adl._core import kernels
from adl._core.threads.parallel import for_each, map_tasks
from adl.image.grid import grid_starts
from adl.image.layout import count_axes

Shape = tuple[int, ...]
Box = tuple[slice, ...]

_TILE_SIDES = {1: 4096, 2: 128, 3: 32}  # by the number of axes; a task's pixels stay in cache
_STRIP_TILES = 2
_WIDEST_VECTOR = 16


class Search(NamedTuple):
    """A patch every ``stride`` pixels leads ``size``, from a ``window`` of corners around it."""

    size: int
    stride: int
    window: Shape


class Groups(NamedTuple):
    """Patch i of group g starts at the flat index ``corners[g, i]`` of the box."""

    box: Box
    corners: np.ndarray
    labels: np.ndarray  # each group's class


class Transforms(NamedTuple):
    """A dictionary for each class and its inverse, as the group filter's kernel takes them."""

    analysis: np.ndarray
    synthesis: np.ndarray


@cache
def taper(patch_shape: Shape, beta: float) -> np.ndarray:
    """Kaiser's window, which weights a patch's pixels."""
    return reduce(np.multiply.outer, (np.kaiser(n, beta) for n in patch_shape)).astype(np.float32)


def cut(plane: np.ndarray, box: Box) -> np.ndarray:
    return np.ascontiguousarray(plane[box])


def window_offsets(window: Shape) -> tuple[np.ndarray, ...]:
    """The offsets from a leader that a table of penalties covers, as an open grid."""
    depth, height, width = window
    return np.ogrid[-depth:depth, -height:height, -width : width + _WIDEST_VECTOR]


def _spans(length: int, most: int) -> list[tuple[int, int]]:
    count = -(-length // most)
    return list(pairwise(length * i // count for i in range(count + 1)))


class Tiling:
    """A plane's patches, or those that hold a ``wanted`` pixel, in tiles: one task each."""

    def __init__(
        self, shape: Shape, patch_shape: Shape, wanted: np.ndarray | None, n_jobs: int | None
    ) -> None:
        self.shape, self.patch_shape, self.n_jobs = shape, patch_shape, n_jobs
        self.wanted = None if wanted is None else wanted.view(np.uint8)
        self.totals = np.zeros((2, *shape), np.float32)
        self.n_corners = [n - side + 1 for n, side in zip(shape, patch_shape, strict=True)]
        side = _TILE_SIDES[count_axes(shape)]
        if max(self.n_corners) <= side and wanted is None:  # so that threads can share it
            side //= 2
        deep, down, across = (_spans(n, side) for n in self.n_corners)
        # Down the columns of a strip, so that a run of tiles is a compact region.
        self.tiles = [
            (layers, rows, columns)
            for layers, first, columns in product(deep, range(0, len(down), _STRIP_TILES), across)
            for rows in down[first : first + _STRIP_TILES]
            if wanted is None or wanted[self._box((layers, rows, columns), (1, 1, 1))].any()
        ]

    def _box(self, tile: tuple, window: Shape) -> Box:
        """The pixels of all patches in the windows around a tile's corners."""
        box = []
        for (start, stop), width, n, side in zip(
            tile, window, self.n_corners, self.patch_shape, strict=True
        ):
            first, last = (min(max(at - width // 2, 0), n - width) for at in (start, stop - 1))
            box.append(slice(first, last + width + side - 1))
        return tuple(box)

    def fitted(self, search: Search) -> Search:
        """The search, cut down to what the plane holds."""
        window = tuple(map(min, search.window, self.n_corners))
        return Search(min(search.size, 1 << prod(window).bit_length() - 1), search.stride, window)

    def find_groups(
        self,
        guide: np.ndarray,
        search: Search,
        shift: list[int],
        penalties: np.ndarray,
        teacher: np.ndarray,
        normals: np.ndarray,
    ) -> list[Groups]:
        """Each tile's groups: matched in ``guide``, and classed by direction in ``teacher``.

        The search must be ``fitted``. ``penalties`` are added to distances, by ``window_offsets``.
        """
        patch = self.patch_shape
        starts = [
            grid_starts(length, side, min(search.stride, side), offset)
            for length, side, offset in zip(self.shape, patch, shift, strict=True)
        ]

        def find(tile: tuple) -> Groups:
            box = self._box(tile, search.window)
            pixels = cut(guide, box)
            z, y, x = (
                each[slice(*each.searchsorted(ends))] - side.start
                for each, ends, side in zip(starts, tile, box, strict=True)
            )
            rows = np.add.outer(z * pixels.shape[1], y)
            leaders = np.add.outer(rows * pixels.shape[2], x).astype(np.intc).ravel()
            if self.wanted is not None:
                held = kernels.patch_matching.holding(cut(self.wanted, box), leaders, patch)
                leaders = leaders[held]
            corners = kernels.patch_matching.match(
                pixels, leaders, patch, search.window, search.size, penalties
            )
            if len(normals) == 1:
                return Groups(box, corners, np.zeros(len(corners), np.uint8))
            pixels = pixels if teacher is guide else cut(teacher, box)
            return Groups(
                box, corners, kernels.group_filter.classify(pixels, corners, patch, normals)
            )

        return map_tasks(find, self.tiles, self.n_jobs)

    def average(
        self,
        groups: list[Groups],
        shrink: Callable[[int], np.ndarray],
        plane: np.ndarray,
        out: np.ndarray,
    ) -> None:
        """Average the tiles' shrunken patches into ``out``, which may be an input.

        ``shrink`` gives a tile's sums and weights. Pixels in no group are those of ``plane``.
        """

        def add(result: tuple[Box, np.ndarray]) -> None:
            self.totals[:, *result[0]] += result[1]

        tiles = [tile for tile, each in enumerate(groups) if len(each.labels)]
        for_each(lambda tile: (groups[tile].box, shrink(tile)), tiles, self.n_jobs, add)
        kernels.group_filter.average(self.totals.reshape(2, -1), plane.ravel(), out.ravel())
