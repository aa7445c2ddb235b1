"""A first guess at missing pixels: nearly biharmonic, solved from coarse to fine."""

import numpy as np
import scipy.ndimage

from adl._core import kernels
from adl._core.threads import for_each

_MOST_SWEEPS = 400  # coarser grids are cheaper, and get more sweeps up to this


def _halve(plane: np.ndarray) -> np.ndarray:
    """Sums of 2x2 blocks."""
    sums = plane[::2, ::2].astype(np.float32)
    for part in (plane[1::2, ::2], plane[::2, 1::2], plane[1::2, 1::2]):
        sums[: part.shape[0], : part.shape[1]] += part
    return sums


def _double_rows(plane: np.ndarray) -> np.ndarray:
    edged = np.pad(plane / 4, [(1, 1), (0, 0)], mode="edge")
    doubled = np.repeat(3 * edged[1:-1], 2, axis=0)
    doubled[::2] += edged[:-2]
    doubled[1::2] += edged[2:]
    return doubled


def fill_smoothly(plane: np.ndarray, missing: np.ndarray, sweeps: int) -> None:
    """Fill in place. The plane must be zero where it is missing."""
    if not missing.any():
        return
    counts = _halve(~missing)
    coarse = _halve(plane) / np.maximum(counts, 1)
    fill_smoothly(coarse, counts == 0, min(2 * sweeps, _MOST_SWEEPS))
    guess = _double_rows(_double_rows(coarse.T).T)
    np.copyto(plane, guess[: plane.shape[0], : plane.shape[1]], where=missing)
    laplacian = scipy.ndimage.laplace(plane)
    relax, flags = kernels.smooth_fill.relax, missing.view(np.uint8)
    # Through the driver, so that Ctrl-C reaches a worker between sweeps.
    for_each(lambda _: relax(plane, flags, laplacian), range(sweeps), n_jobs=1)
