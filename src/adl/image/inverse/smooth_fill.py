"""A first guess at missing pixels: a thin plate under tension, solved from coarse to fine."""

import numpy as np

from adl._core import kernels
from adl._core.threads.parallel import for_each
from adl.image.layout import in_three_axes

_TENSION = 0.005  # keeps the fill from overshooting in wide holes
_MOST_SWEEPS = 400  # coarser grids are cheaper, and get more sweeps up to this
_UPDATES_AT_ONCE = 2**24  # between chances for Ctrl-C


def fill_smoothly(
    plane: np.ndarray, missing: np.ndarray, sweeps: int, tension: float = _TENSION
) -> None:
    """Lower |Laplacian|^2 + tension |gradient|^2 in place. The plane must be zero where missing."""
    steps, places = kernels.missing_pixels, np.flatnonzero(missing)
    if not len(places):
        return
    plane, missing = (each.reshape(in_three_axes(plane.shape)) for each in (plane, missing))
    coarse, empty = steps.halve(plane, missing.view(np.uint8))
    fill_smoothly(coarse, empty, min(2 * sweeps, _MOST_SWEEPS), 4 * tension)
    laplacian = steps.interpolate(plane, places, coarse)
    run = max(1, _UPDATES_AT_ONCE // len(places))
    runs = [min(run, sweeps - done) for done in range(0, sweeps, run)]
    for_each(lambda count: steps.relax(plane, places, laplacian, tension, count), runs, n_jobs=1)
