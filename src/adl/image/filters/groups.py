"""Groups of similar patches, and filtering an image through them."""

from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from adl._core import kernels
from adl._core.threads.parallel import for_each, map_tasks
from adl.image.grid import grid_starts

_TILE_SIDE = 128  # a task is a square of groups, whose pixels stay in cache
_STRIP_TILES = 2
_TAPER = 1.5  # Kaiser's beta for the window that weights a patch's pixels


class Search(NamedTuple):
    """A patch every ``stride`` pixels leads ``size``, found among ``reach`` squared around it."""

    size: int
    stride: int
    reach: int


class Groups(NamedTuple):
    """Patch i of group g lies at ``corners[g, i]``; the class is ``labels[g]``."""

    corners: np.ndarray
    labels: np.ndarray


class Transforms(NamedTuple):
    """A dictionary for each class and its inverse, as the group filter's kernel takes them."""

    analysis: np.ndarray
    synthesis: np.ndarray


@cache
def _window(patch_shape: tuple[int, int]) -> np.ndarray:
    return np.outer(*(np.kaiser(side, _TAPER) for side in patch_shape)).astype(np.float32)


def _spans(length: int) -> list[tuple[int, int]]:
    count = -(-length // _TILE_SIDE)
    return list(pairwise(length * i // count for i in range(count + 1)))


class Tiling:
    """A plane's patches, or those that hold a ``wanted`` pixel, in tiles: one task each."""

    def __init__(
        self,
        shape: tuple[int, ...],
        patch_shape: tuple[int, int],
        wanted: np.ndarray | None,
        n_jobs: int | None,
    ) -> None:
        self.shape, self.patch_shape, self.n_jobs = shape, patch_shape, n_jobs
        self.wanted = None if wanted is None else wanted.view(np.uint8)
        self.totals = np.zeros((2, *shape), np.float32)
        self.n_corners = [n - side + 1 for n, side in zip(shape, patch_shape, strict=True)]
        down, across = map(_spans, self.n_corners)
        height, width = patch_shape
        # Down the columns of a strip, so that a run of tiles is a compact region.
        self.tiles = [
            (rows, columns)
            for first in range(0, len(down), _STRIP_TILES)
            for columns in across
            for rows in down[first : first + _STRIP_TILES]
            if wanted is None
            or wanted[rows[0] : rows[1] + height, columns[0] : columns[1] + width].any()
        ]

    def find_groups(
        self,
        guide: np.ndarray,
        search: Search,
        shift: list[int],
        teacher: np.ndarray,
        n_classes: int,
    ) -> list[Groups]:
        """Each tile's groups: matched in ``guide``, and classed by direction in ``teacher``."""
        patch = self.patch_shape
        starts = [
            grid_starts(length, side, min(search.stride, side), offset)
            for length, side, offset in zip(self.shape, patch, shift, strict=True)
        ]
        candidates = min(self.n_corners[0], search.reach) * min(self.n_corners[1], search.reach)
        size = min(search.size, 1 << candidates.bit_length() - 1)

        def find(tile: tuple) -> Groups:
            tops, lefts = (
                s[slice(*s.searchsorted(ends))] for s, ends in zip(starts, tile, strict=True)
            )
            corners = kernels.patch_matching.lay_out(tops, lefts, self.wanted, *patch, size)
            kernels.patch_matching.match(guide, *patch, search.reach, corners)
            labels = np.zeros(len(corners), np.uint8)
            if n_classes > 1:
                kernels.group_filter.classify(teacher, corners, *patch, n_classes, labels)
            return Groups(corners, labels)

        return map_tasks(find, self.tiles, self.n_jobs)

    def filter(
        self,
        plane: np.ndarray,
        groups: list[Groups],
        transforms: list[Transforms],
        level: float,
        out: np.ndarray,
        pilot: np.ndarray | None,
        favour_sparse: bool,
    ) -> None:
        """Shrink each group at ``level`` and average them into ``out``, which may be an input.

        Shrinkage is Wiener's if given a ``pilot``. Pixels in no group are those of ``plane``.
        """
        options = _window(self.patch_shape), level, favour_sparse

        def shrink(tile: int) -> tuple[int, int, np.ndarray]:
            return kernels.group_filter.shrink(
                plane, pilot, *groups[tile], *transforms[tile], *options
            )

        def add(result: tuple[int, int, np.ndarray]) -> None:
            top, left, part = result
            self.totals[:, top : top + part.shape[1], left : left + part.shape[2]] += part

        tiles = [tile for tile, each in enumerate(groups) if len(each.labels)]
        for_each(shrink, tiles, self.n_jobs, add)
        kernels.group_filter.average(self.totals, plane, out)
