"""Estimating the level of white noise in a plane."""

import numpy as np

from adl.image.grid import sample_patches

_MOST_PATCHES = 30_000
_PATCHES_PER_PIXEL = 20  # fewer would scatter the eigenvalues
# Neighbours are often equal in a drawing; under noise clipped at white, a quarter of the time.
_MOST_TIES = 0.3


def _noise_variance(patches: np.ndarray) -> float:
    """Noise eigenvalues lie evenly about their mean: drop the largest until the rest do.

    Chen, Zhu and Heng (2015). The patches have no mean, so the least eigenvalue is zero.
    """
    values = np.linalg.eigvalsh(patches.T @ patches / len(patches))[1:]
    values = values[-len(patches) :] * min(1, len(patches) / len(values))
    counts = np.arange(1, len(values) + 1)
    means = values.cumsum() / counts
    medians = (values[(counts - 1) // 2] + values[counts // 2]) / 2
    return max(float(means[means <= medians][-1]), 0.0)


def noise_level(plane: np.ndarray) -> float:
    """The noise's standard deviation, leaving out areas that are exactly flat."""
    side = int(np.clip((plane.size / _PATCHES_PER_PIXEL) ** 0.5 / 2, 2, 7))
    shape = min(side, plane.shape[0]), min(side, plane.shape[1])
    patches = sample_patches(plane, shape, _MOST_PATCHES)
    patches = patches[(patches != patches[:, :1]).any(axis=1)].astype(np.float64)
    if not len(patches) or np.mean(patches[:, 1:] == patches[:, :-1]) > _MOST_TIES:
        return 0.0
    patches -= patches.mean(axis=1, keepdims=True)
    variance = _noise_variance(patches)
    # Texture inflates the estimate, so repeat it on patches that hold little else than noise.
    quiet = patches[np.vecdot(patches, patches) < 3 * variance * patches.shape[1]]
    if len(quiet) >= _PATCHES_PER_PIXEL * patches.shape[1]:
        variance = _noise_variance(quiet)
    return variance**0.5
