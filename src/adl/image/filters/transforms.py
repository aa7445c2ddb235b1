"""Analysis dictionaries for groups of patches: learned from the image, or given.

A patch turned by half a circle is as likely as the patch itself. So learned atoms are even or odd
under that turn, and come in two halves that act on the two halves of a folded patch.
"""

from functools import cache, reduce

import numpy as np
import scipy.fft
import scipy.linalg

from adl._core import kernels
from adl._core.threads.parallel import map_tasks
from adl._numeric.linalg import unit_rows
from adl.image.filters.groups import Groups, Shape, Tiling, Transforms, cut
from adl.image.grid import spread

_N_CLASSES = {1: 1, 2: 16, 3: 24}  # by the number of a patch's axes
_CORRELATION_LENGTH = 3  # pixels, across a class's direction
_ELONGATION = 3  # times as far along it
_PRIOR_SAMPLES = 32  # what the expected moments count for, at the samples' mean energy
_PRIOR_THRESHOLDS = 10  # and at the threshold's
_REGION_GROUPS = 2048
_MOST_SAMPLES = 2**14  # a region, shared among the classes
_WEAKEST_DIRECTION = 1e-3  # of a given dictionary, relative to its strongest
_LEAST_VARIANCE = 1e-6  # of an atom's noise, relative to a pixel's


def cosine_basis(patch_shape: Shape) -> np.ndarray:
    """The orthonormal DCT of a patch; row 0 is constant."""
    return reduce(np.kron, (scipy.fft.dct(np.eye(n), axis=0, norm="ortho") for n in patch_shape))


def _as_transforms(atoms: np.ndarray, inverse: np.ndarray) -> Transforms:
    return Transforms(*(np.ascontiguousarray(a, np.float32) for a in (atoms.mT, inverse)))


def complete(atoms: np.ndarray) -> Transforms:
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
    return _as_transforms(analysis[None, None], synthesis[None, None])


@cache
def class_normals(patch_shape: Shape) -> np.ndarray:
    """For each class, the direction across its edges: spread over a half circle or sphere."""
    axes = np.flatnonzero(np.array(patch_shape) > 1)
    count = _N_CLASSES[len(axes)]
    steps, normals = np.arange(count), np.zeros((count, len(patch_shape)), np.float32)
    if len(axes) == 3:  # Fibonacci's spiral
        heights, turns = (steps + 0.5) / count, np.exp(1j * np.pi * (3 - 5**0.5) * steps)
        turns *= np.sqrt(1 - heights**2)
        normals[:] = np.column_stack([heights, turns.imag, turns.real])
    else:
        turns = np.exp(1j * np.pi * steps / count)
        normals[:, axes] = np.column_stack([turns.real, turns.imag])[:, : len(axes)]
    return normals


def pixel_offsets(patch_shape: Shape) -> np.ndarray:
    """From each of a patch's pixels to each other: (axes, pixels, pixels)."""
    places = np.indices(patch_shape).reshape(len(patch_shape), -1)
    return places[:, :, None] - places[:, None]


def _folded(covariance: np.ndarray) -> np.ndarray:
    """A stationary covariance of pixels, within each half of a folded patch."""
    half = covariance.shape[-1] // 2
    direct, opposite = covariance[..., :half, :half], covariance[..., :half, : half - 1 : -1]
    return np.stack([direct + opposite, (direct - opposite)[..., ::-1, ::-1]], axis=-3)


def atom_deviations(analysis: np.ndarray, covariance: np.ndarray | None) -> np.ndarray:
    """Each atom's response to noise of this covariance between pixels, or to white noise."""
    if covariance is None:
        return np.ones_like(analysis[:, :, 0])
    covariance = _folded(covariance) if analysis.shape[1] == 2 else covariance
    variances = np.einsum("cpij,cpij->cpj", analysis, covariance.astype(np.float32) @ analysis)
    return np.sqrt(np.maximum(variances, _LEAST_VARIANCE))


@cache
def _expected_moments(patch_shape: Shape) -> np.ndarray:
    """Each class's covariance in the two halves of a folded patch, if nothing else is known."""
    offsets = pixel_offsets(patch_shape)
    across = np.tensordot(class_normals(patch_shape), offsets, 1) ** 2
    along = np.square(offsets).sum(axis=0) - across
    moments = _folded(np.exp(-np.sqrt(across + along / _ELONGATION**2) / _CORRELATION_LENGTH))
    for axis in (1, 2):  # patches lose their means, which lie in the first half
        moments[:, 0] -= moments[:, 0].mean(axis, keepdims=True)
    return moments / _energy(moments)


def _energy(moments: np.ndarray) -> np.ndarray:
    return np.einsum("cpii->c", moments)[:, None, None, None]


def _principal_axes(moments: np.ndarray) -> np.ndarray:
    """The eigenvectors of centred moments as rows, the constant one first."""
    moments = moments / _energy(moments)
    moments[:, 0] -= 1
    return np.linalg.eigh(moments)[1].mT


@cache
def directional_transforms(patch_shape: Shape) -> Transforms:
    """Dictionaries to start from, for patches of an even number of pixels."""
    W = _principal_axes(_expected_moments(patch_shape))
    return _as_transforms(W, W)


def _learn(samples: list[np.ndarray], expected: np.ndarray, threshold: float) -> Transforms:
    """One alternation on |Y W' - X|^2 + threshold^2 |X|_0, W orthogonal, from the principal axes.

    ``samples`` has each class's Y, of shape (2 halves, rows, pixels).
    """
    moments = np.array([Y.mT @ Y for Y in samples], float)
    counts = np.array([max(Y.shape[1], 1) for Y in samples]).reshape(-1, 1, 1, 1)
    weights = _PRIOR_SAMPLES * _energy(moments) / counts + _PRIOR_THRESHOLDS * threshold**2
    W = _principal_axes(moments + weights * expected)
    products = np.empty_like(W)  # X'Y W'
    for Y, atoms, product in zip(samples, W.astype(np.float32), products, strict=True):
        responses = Y @ atoms.mT
        product[:] = (responses * (abs(responses) > threshold)).mT @ responses
    # The best rotation is the polar factor of the products. They are nearly diagonal, so Newton's
    # step finds it, and Cayley's transform keeps it orthogonal.
    products[:, 0, 0] = products[:, 0, :, 0] = 0  # the constant atom stays
    sizes = products.diagonal(axis1=2, axis2=3) + threshold**2
    turn = (products - products.mT) / (2 * (sizes[..., None] + sizes[..., None, :]))
    W = np.linalg.solve(np.eye(W.shape[-1]) - turn, W + turn @ W)
    return _as_transforms(W, W)


def learn_transforms(
    plane: np.ndarray, tiling: Tiling, groups: list[Groups], threshold: float
) -> list[Transforms]:
    """For each tile, the dictionaries learned from the region that it lies in."""
    counts = np.array([len(each.labels) for each in groups])
    n_regions = max(1, round(counts.sum() / _REGION_GROUPS))
    middles = (counts.cumsum() - counts / 2) * n_regions // (counts.sum() + 1)
    regions, region_of = np.unique(middles, return_inverse=True)
    expected = _expected_moments(tiling.patch_shape)
    most_groups = _MOST_SAMPLES // len(expected) // groups[0].corners.shape[1]

    def learn(region: int) -> Transforms:
        tiles = [groups[tile] for tile in np.flatnonzero(region_of == region)]
        labels = np.concatenate([each.labels for each in tiles])
        chosen = np.zeros(len(labels), bool)
        for label in range(len(expected)):
            members = np.flatnonzero(labels == label)
            chosen[members[spread(len(members), most_groups)]] = True
        ends = np.cumsum([len(each.labels) for each in tiles])
        stacks = [
            kernels.group_filter.read(cut(plane, each.box), each.corners[picks], tiling.patch_shape)
            for each, picks in zip(tiles, np.split(chosen, ends[:-1]), strict=True)
        ]
        rows, labels, half = np.concatenate(stacks), labels[chosen], expected.shape[-1]
        samples = [
            rows[labels == label].reshape(-1, 2, half).swapaxes(0, 1)
            for label in range(len(expected))
        ]
        return _learn(samples, expected, threshold)

    learned = map_tasks(learn, range(len(regions)), tiling.n_jobs)
    return [learned[region] for region in region_of]
