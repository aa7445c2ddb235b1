"""A first guess at missing pixels: a thin plate under tension, solved from coarse to fine."""

import numpy as np

from adl._core import kernels
from adl._core.threads.parallel import for_each
from adl.image.layout import in_three_axes

TENSION = 0.005  # keeps the fill from overshooting in wide holes
_MOST_SWEEPS = 400  # coarser grids are cheaper, and get more sweeps up to this
_UPDATES_AT_ONCE = 2**24  # between chances for Ctrl-C


def _as_volume(plane: np.ndarray) -> np.ndarray:
    return plane.reshape(in_three_axes(plane.shape))


def halve(plane: np.ndarray, missing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A plane that is zero where missing, and its mask, at half the size."""
    halves = kernels.missing_pixels.halve(_as_volume(plane), _as_volume(missing).view(np.uint8))
    means, empty = (each.reshape(each.shape[-plane.ndim :]) for each in halves)
    return means, empty.view(bool)


def fill_from_halved(plane: np.ndarray, missing: np.ndarray, halved: np.ndarray) -> np.ndarray:
    """Interpolate the missing pixels in place, and return the plane's Laplacian."""
    places = np.flatnonzero(missing)
    return kernels.missing_pixels.interpolate(_as_volume(plane), places, _as_volume(halved))


def fill_smoothly(
    plane: np.ndarray, missing: np.ndarray, sweeps: int, tension: float = TENSION
) -> None:
    """Lower |Laplacian|^2 + tension |gradient|^2 in place. The plane must be zero where missing."""
    steps, places = kernels.missing_pixels, np.flatnonzero(missing)
    if not len(places):
        return
    plane, missing = _as_volume(plane), _as_volume(missing)
    coarse, empty = halve(plane, missing)
    fill_smoothly(coarse, empty, min(2 * sweeps, _MOST_SWEEPS), 4 * tension)
    laplacian = fill_from_halved(plane, missing, coarse)
    run = max(1, _UPDATES_AT_ONCE // len(places))
    runs = [min(run, sweeps - done) for done in range(0, sweeps, run)]
    for_each(lambda count: steps.relax(plane, places, laplacian, tension, count), runs, n_jobs=1)
