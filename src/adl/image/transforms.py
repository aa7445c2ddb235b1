"""Analysis dictionaries for groups of patches: learned from the image, or given."""

import numpy as np
import scipy.fft
import scipy.linalg

from adl._core import kernels
from adl._core.threads import for_each
from adl._linalg import unit_rows
from adl.image.grid import spread
from adl.image.groups import Groups, Transforms

_N_CLASSES = 8
_REGION_GROUPS = 4096
_MOST_SAMPLES = 2048  # a class
_WEAKEST_DIRECTION = 1e-3  # of a given dictionary, relative to its strongest


def cosine_basis(patch_shape: tuple[int, int]) -> np.ndarray:
    """The orthonormal two-dimensional DCT; row 0 is constant."""
    return np.kron(*(scipy.fft.dct(np.eye(side), axis=0, norm="ortho") for side in patch_shape))


def complete(atoms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The atoms without their means and completed to span all patches, and their inverse.

    They are moved to the nearest tight frame: an ill-conditioned inverse would amplify what
    shrinkage changes.
    """
    n_pixels = atoms.shape[1]
    constant = np.full((1, n_pixels), n_pixels**-0.5)
    atoms = unit_rows(atoms)
    atoms = atoms - atoms.mean(axis=1, keepdims=True)
    atoms = unit_rows(atoms[np.linalg.norm(atoms, axis=1) > _WEAKEST_DIRECTION])
    spanned = np.vstack([constant, atoms])
    rest = scipy.linalg.null_space(spanned.T @ spanned, _WEAKEST_DIRECTION**2).T
    tight = scipy.linalg.polar(np.vstack([spanned, rest]))[0]
    lengths = np.linalg.norm(tight, axis=1, keepdims=True)
    analysis, synthesis = tight / lengths, tight * lengths
    return np.array([analysis], np.float32), np.array([synthesis], np.float32)


def _learn_rotation(samples: np.ndarray, threshold: float) -> np.ndarray:
    """One alternation on |Y W' - X|^2 + threshold^2 |X|_0, W orthogonal, from the principal axes.

    The ridge keeps the coordinate axes wherever the samples have no say.
    """
    ridge = np.diag(threshold**2 / np.arange(1, samples.shape[1] + 1))
    W = np.linalg.eigh(samples.T @ samples + ridge)[1].T
    codes = samples @ W.T.astype(np.float32)
    codes *= np.abs(codes) > threshold
    left, _, right = np.linalg.svd(codes.T @ samples + threshold**2 * W)
    return left @ right


def learn_transforms(
    plane: np.ndarray, groups: Groups, threshold: float, n_jobs: int | None
) -> list[Transforms]:
    """Class the groups by direction, and learn a dictionary for each class in each region."""
    corners, patch_shape, tiles = groups
    cosines = cosine_basis(patch_shape).astype(np.float32)
    labels = np.empty(len(corners), np.uint8)

    def classify(tile: slice) -> None:
        kernels.group_filter.classify(plane, corners[tile], *patch_shape, _N_CLASSES, labels[tile])

    n_regions = max(1, round(len(corners) / _REGION_GROUPS))
    region_of = [tile.start * n_regions // len(corners) for tile in tiles]
    firsts = np.searchsorted(region_of, range(n_regions))
    bounds = [*(tiles[first].start for first in firsts), len(corners)]
    analysis = np.empty((n_regions, _N_CLASSES, *cosines.shape), np.float32)

    def learn(task: tuple[int, ...]) -> None:
        region, label = task
        start, stop = bounds[region : region + 2]
        members = start + np.flatnonzero(labels[start:stop] == label)
        members = members[spread(len(members), _MOST_SAMPLES // corners.shape[1])]
        samples = kernels.group_filter.read(plane, corners[members], *patch_shape)
        rotation = _learn_rotation(samples @ cosines[1:].T, threshold)
        analysis[task] = np.vstack([cosines[0], rotation @ cosines[1:]])

    for_each(classify, tiles, n_jobs)
    for_each(learn, list(np.ndindex(n_regions, _N_CLASSES)), n_jobs)
    return [
        Transforms(analysis[region], analysis[region], labels[tile])
        for region, tile in zip(region_of, tiles, strict=True)
    ]
