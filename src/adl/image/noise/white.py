"""The variance of white noise, from the small eigenvalues of patches' covariance."""

import numpy as np

PATCH_SIDES = {1: 32, 2: 8, 3: 4}  # by the number of axes
PATCHES_PER_PIXEL = 20  # of a patch; fewer would scatter the eigenvalues


def _least_variance(patches: np.ndarray) -> float:
    """Noise eigenvalues lie evenly about their mean: drop the largest until the rest do.

    Chen, Zhu and Heng (2015). The patches have no mean, so the least eigenvalue is zero.
    """
    values = np.linalg.eigvalsh(patches.T @ patches)[1:]
    values = values[-len(patches) :] / max(len(patches), len(values))
    counts = np.arange(1, len(values) + 1)
    means = values.cumsum() / counts
    medians = (values[(counts - 1) // 2] + values[counts // 2]) / 2
    return max(float(means[means <= medians][-1]), 0.0)


def white_variance(blocks: np.ndarray) -> float:
    patches = blocks.reshape(len(blocks), -1)
    patches = patches - patches.mean(axis=1, keepdims=True)
    variance, n_pixels = _least_variance(patches), patches.shape[1]
    # Texture inflates the estimate, so repeat it on patches that hold little else than noise.
    quiet = np.vecdot(patches, patches) < 3 * variance * n_pixels
    if PATCHES_PER_PIXEL * n_pixels <= np.count_nonzero(quiet) < len(quiet):
        variance = _least_variance(patches[quiet])
    return variance
