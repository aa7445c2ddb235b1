"""Groups of similar patches, and filtering an image through them."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter

from adl._core import kernels
from adl._core.threads import for_each
from adl.image.grid import grid_starts

_TILE_SIDE = 24  # a task is a square of groups, whose pixels stay in cache
_STRIP_TILES = 3
_TAPER = 1.5  # Kaiser's beta for the window that weights a patch's pixels


class Groups(NamedTuple):
    """``corners[g, i]`` is the (row, column) of patch i of group g; tiles are runs of groups."""

    corners: np.ndarray
    patch_shape: tuple[int, int]
    tiles: list[slice]


class Transforms(NamedTuple):
    """Dictionaries of shape (n_classes, n_atoms, patch pixels), and a tile's groups' classes."""

    analysis: np.ndarray
    synthesis: np.ndarray
    labels: np.ndarray


def patches_touching(mask: np.ndarray, patch_shape: tuple[int, int]) -> np.ndarray:
    """True at the corner of each patch that holds a True pixel."""
    origin = [-(side // 2) for side in patch_shape]
    return maximum_filter(mask, patch_shape, origin=origin, mode="constant")


def find_groups(
    guide: np.ndarray,
    patch_shape: tuple[int, int],
    size: int,
    stride: int,
    shift: tuple[int, int],
    wanted: np.ndarray | None,
    n_jobs: int | None,
) -> Groups:
    """Group each patch of a grid, if its corner is ``wanted``, with its nearest in ``guide``."""
    starts, candidates = [], 1
    for length, side, offset in zip(guide.shape, patch_shape, shift, strict=True):
        starts.append(grid_starts(length, side, min(stride, side), offset))
        candidates *= min(length - side + 1, kernels.patch_matching.SEARCH_SIDE)
    size = min(size, 1 << candidates.bit_length() - 1)

    chosen = np.ones([len(s) for s in starts], bool) if wanted is None else wanted[np.ix_(*starts)]
    rows, columns = np.nonzero(chosen)
    down, across = (np.arange(n) * -(-n // _TILE_SIDE) // n for n in chosen.shape)
    # Tiles are numbered down the columns of a strip, so that a run of them is a compact region.
    strip, within = np.divmod(down[rows], _STRIP_TILES)
    tile_of = (strip * (across[-1] + 1) + across[columns]) * _STRIP_TILES + within
    order = np.argsort(tile_of, kind="stable")
    ends = np.unique(np.r_[0, np.bincount(tile_of).cumsum()]).tolist()
    tiles = list(map(slice, ends[:-1], ends[1:]))

    corners = np.empty((len(order), size, 2), np.intc)
    corners[:, 0, 0], corners[:, 0, 1] = starts[0][rows[order]], starts[1][columns[order]]
    match = kernels.patch_matching.match
    for_each(lambda tile: match(guide, *patch_shape, corners[tile]), tiles, n_jobs)
    return Groups(corners, patch_shape, tiles)


def filter_groups(
    plane: np.ndarray,
    groups: Groups,
    transforms: list[Transforms],
    level: float,
    out: np.ndarray,
    *,
    pilot: np.ndarray | None = None,
    favour_sparse: bool,
    n_jobs: int | None,
) -> None:
    """Shrink every group at ``level`` and average the patches into ``out``, which may be an input.

    Shrinkage is Wiener's if given a ``pilot``. Pixels in no group are those of ``plane``.
    """
    window = np.outer(*(np.kaiser(side, _TAPER) for side in groups.patch_shape)).astype(np.float32)
    totals = np.zeros((2, *plane.shape), np.float32)

    def shrink(tile: int) -> tuple[int, int, np.ndarray]:
        analysis, synthesis, labels = transforms[tile]
        return kernels.group_filter.shrink(
            plane, pilot, groups.corners[groups.tiles[tile]], labels, analysis, synthesis,
            window, level, favour_sparse,
        )  # fmt: skip

    def add(result: tuple[int, int, np.ndarray]) -> None:
        top, left, part = result
        totals[:, top : top + part.shape[1], left : left + part.shape[2]] += part

    for_each(shrink, range(len(transforms)), n_jobs, add)
    sums, weights = totals
    if not weights.all():
        untouched = weights == 0
        np.copyto(sums, plane, where=untouched)
        weights += untouched
    np.divide(sums, weights, out=out)
