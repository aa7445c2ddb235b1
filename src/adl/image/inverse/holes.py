"""Finding the wide holes among missing pixels."""

import math
from typing import NamedTuple

import numpy as np

from adl.image.layout import count_axes

Box = tuple[slice, ...]

_LEAST_DEPTHS = {1: 2, 2: 4, 3: 3}  # by the number of axes
_CHANCE = 1e-5  # that random loss leaves a hole at a given place
# How far from a hole its matches are sought: at least so many pixels, and so many depths.
_LEAST_REACH, _REACH = {1: 20_000, 2: 64, 3: 16}, {1: 20, 2: 4, 3: 3}


class Hole(NamedTuple):
    box: Box
    label: int
    depth: int  # of its deepest pixel
    reach: int


class Holes(NamedTuple):
    """Each pixel's hole, or 0, and its distance from the nearest pixel that lies in none."""

    labels: np.ndarray
    depths: np.ndarray
    each: list[Hole]


def grown(box: Box, margin: int) -> Box:
    return tuple(slice(max(each.start - margin, 0), each.stop + margin) for each in box)


def find_holes(missing: np.ndarray, share: float) -> Holes | None:
    """The parts of ``missing`` that are wider than a random loss of this ``share`` would leave."""
    from scipy import ndimage

    n_axes = count_axes(missing.shape)
    by_chance = (math.log(_CHANCE) / math.log(share)) ** (1 / n_axes)
    width = max(2 * _LEAST_DEPTHS[n_axes] - 1, math.ceil(by_chance) | 1)
    sides = [min(width, n - 1 + n % 2) for n in missing.shape]  # odd, so that they are centred
    cores = ndimage.minimum_filter(missing, sides, mode="constant")
    if not cores.any():
        return None
    wide = ndimage.maximum_filter(cores, sides)
    labels, depths = ndimage.label(wide)[0], ndimage.distance_transform_cdt(wide)
    each = []
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        depth = int(depths[box][labels[box] == label].max())
        each.append(Hole(box, label, depth, max(_LEAST_REACH[n_axes], _REACH[n_axes] * depth)))
    return Holes(labels, depths, each)
