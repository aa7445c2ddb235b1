"""Estimating the level of noise in a plane."""

import numpy as np

from adl.image.grid import sample_patches

_MOST_PATCHES = 12_000
_PATCHES_PER_PIXEL = 20  # of a patch; fewer would scatter the eigenvalues
# Neighbours are often equal in a drawing; under noise clipped at white, a quarter of the time.
_MOST_TIES = 0.3
_LEAST_SIDE = 48  # of a plane in which smeared noise is looked for
_RISE = 1.7  # of the level, from neighbours to every second pixel
_PLATEAU = 0.95, 1.18  # and from there to every fourth
_CALM_SHARE = 0.65  # of the mean energy of patches of noise; one in twenty has less
_SMEARED = 1.2  # its strongest frequencies exceed the mean over all


def _noise_variance(patches: np.ndarray) -> float:
    """Noise eigenvalues lie evenly about their mean: drop the largest until the rest do.

    Chen, Zhu and Heng (2015). The patches have no mean, so the least eigenvalue is zero.
    """
    values = np.linalg.eigvalsh(patches.T @ patches)[1:]
    values = values[-len(patches) :] / max(len(patches), len(values))
    counts = np.arange(1, len(values) + 1)
    means = values.cumsum() / counts
    medians = (values[(counts - 1) // 2] + values[counts // 2]) / 2
    return max(float(means[means <= medians][-1]), 0.0)


def _white_level(plane: np.ndarray, spacing: int) -> float:
    """The deviation of what is white between pixels this far apart, outside flat areas."""
    side = min(max(int((plane.size / _PATCHES_PER_PIXEL) ** 0.5 / 2), 2), 7)
    shape = [min(side, -(-length // spacing)) for length in plane.shape]
    count = min(plane.size, _MOST_PATCHES) // (1 if spacing == 1 else 3)
    patches = sample_patches(plane, shape, count, spacing).astype(np.float64)
    n_pixels = patches.shape[1]
    patches -= (patches @ np.ones(n_pixels) / n_pixels)[:, None]
    energies = np.vecdot(patches, patches)
    if not energies.all():
        patches, energies = patches[energies > 0], energies[energies > 0]
    if np.count_nonzero(patches[:, 1:] == patches[:, :-1]) >= _MOST_TIES * patches[:, 1:].size:
        return 0.0
    variance = _noise_variance(patches)
    # Texture inflates the estimate, so repeat it on patches that hold little else than noise.
    quiet = energies < 3 * variance * n_pixels
    if _PATCHES_PER_PIXEL * n_pixels <= np.count_nonzero(quiet) < len(quiet):
        variance = _noise_variance(patches[quiet])
    if spacing > 1:  # texture may look white too, but unlike noise it is not everywhere
        rank = len(energies) // 20
        variance = min(variance, np.partition(energies, rank)[rank] / (_CALM_SHARE * n_pixels))
    return variance**0.5


def noise_level(plane: np.ndarray) -> float:
    """The noise's standard deviation, or for smeared noise that of white noise as strong.

    Smeared noise is nearly white between every second pixel, and no stronger between every
    fourth. A picture's own detail keeps changing with the distance.
    """
    near = _white_level(plane, 1)
    if not near or min(plane.shape) < _LEAST_SIDE:
        return near
    middle = _white_level(plane, 2)
    if middle > _RISE * near and _PLATEAU[0] < _white_level(plane, 4) / middle < _PLATEAU[1]:
        return _SMEARED * middle
    return near
