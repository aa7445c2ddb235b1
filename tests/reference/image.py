"""Plain NumPy twins of the image kernels."""

from functools import reduce
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def starts(length, patch, stride):
    return sorted({*range(0, length - patch + 1, stride), length - patch})


def areas(shape, size, stride):
    return [
        tuple(map(slice, corner, np.add(corner, size)))
        for corner in product(*map(starts, shape, size, stride))
    ]


def extract(image, size, stride):
    return np.array([image[area] for area in areas(image.shape, size, stride)])


def average(patches, shape, stride):
    sums, counts = np.zeros(shape), np.zeros(shape)
    for patch, area in zip(
        patches, areas(shape, patches.shape[1 : len(stride) + 1], stride), strict=True
    ):
        sums[area] += patch
        counts[area] += 1
    return sums / counts


def nearest(box, shape, leader, size, window, penalties):
    """The leader, then the nearest patches in its window, as flat corners; ties in order."""
    patches = sliding_window_view(box.astype(float), shape)
    corner = np.unravel_index(leader, box.shape)
    ranges = [
        np.arange(width) + np.clip(at - width // 2, 0, n - width)
        for at, n, width in zip(corner, patches.shape, window, strict=False)
    ]
    corners = np.stack(np.meshgrid(*ranges, indexing="ij"), axis=-1).reshape(-1, 3)
    distances = np.square(patches[*corners.T] - patches[corner]).sum(axis=(1, 2, 3))
    distances += penalties[*(corners - corner + window).T]
    distances[(corners == corner).all(axis=1)] = -1
    return np.ravel_multi_index(corners[np.argsort(distances, kind="stable")[:size]].T, box.shape)


def haar(size):
    """Orthonormal; row 0 is constant."""
    if size == 1:
        return np.ones((1, 1))
    return (
        np.vstack([np.kron(haar(size // 2), [1, 1]), np.kron(np.eye(size // 2), [1, -1])]) / 2**0.5
    )


def unfolded(parts):
    """Atoms as rows over a patch's pixels, from one part, or two over its folded halves."""
    if parts.shape[1] == 1:
        return parts[:, 0]
    even, odd = parts[:, 0], parts[:, 1]
    return np.block([[even, even[..., ::-1]], [odd[..., ::-1], -odd]]) / 2**0.5


def shrink_codes(codes, pilot, sigma, rule):
    """The shrunken codes, and their gains."""
    mean = codes[0, 0]
    busy = np.square(pilot[:, 1:]).sum() / (pilot.size * sigma**2)
    sigma *= min(0.05 + busy, 100) ** rule.activity
    codes[0, 0] = pilot[0, 0] = 0
    energy = ((pilot + rule.overshoot * (pilot - codes)) / (rule.level * sigma)) ** 2
    energy[0] *= rule.mean_energy
    if len(codes) > 1:
        pooled = np.mean((pilot[1:] / (rule.level * sigma)) ** 2, axis=0)
        energy[1:] += rule.pooling * (pooled - energy[1:])
    gains, fit = 1 - 1 / (energy**2 + rule.slope * energy + 1), codes
    if rule.ridge:
        ridge = rule.ridge * codes.shape[1] * sigma**2 * np.eye(len(codes))
        fit = pilot @ pilot.T @ np.linalg.solve(pilot @ pilot.T + ridge, codes)
    result = gains * (codes + rule.refitted * (fit - codes)) + rule.restored * (1 - gains) * fit
    result[0, 0], gains[0, 0] = mean, 1
    return result, gains


def shrink(box, pilot, lead, levels, corners, labels, analysis, synthesis, deviations, *options):
    """The weighted sums of shrunken patches, and of their weights."""
    totals, across = np.zeros((2, *box.shape)), haar(corners.shape[1])
    analysis, synthesis = unfolded(analysis.mT), unfolded(synthesis)
    window, sigma, rule = options

    def codes_of(source):
        patches = sliding_window_view(source, window.shape)[places].reshape(len(across), -1)
        return across @ patches @ analysis[label].T / scales

    for group, label in zip(corners, labels, strict=True):
        places, scales = np.unravel_index(group, box.shape), deviations[label].ravel()
        centres = np.transpose(places) + np.array(window.shape) // 2
        variance = 1 if levels is None else np.mean(levels[*centres.T] ** 2)
        codes, guess, led = codes_of(box), codes_of(box if pilot is None else pilot), 0
        if lead is not None:
            led = codes_of(lead)
            led[0, 0] = 0
            led *= np.vdot(led, codes) / (np.vdot(led, led) + rule.lead_ridge * variance * sigma**2)
        codes, gains = shrink_codes(codes - led, guess - led, sigma * variance**0.5, rule)
        codes += led
        weights = window / (variance * np.square(gains).sum()) if rule.favour_sparse else window
        patches = across.T @ (scales * codes) @ synthesis[label]
        for corner, patch in zip(np.transpose(places), patches, strict=True):
            area = totals[:, *map(slice, corner, corner + window.shape)]
            area += weights * patch.reshape(window.shape), weights
    return totals


def thin_plate(plane, missing, tension):
    """The fill of least |Laplacian|^2 + tension |gradient|^2, with mirrored borders."""
    identities, laplacian = [np.eye(n) for n in plane.shape], 0
    for axis, identity in enumerate(identities):
        step = np.diff(identity, axis=0)
        laplacian += reduce(np.kron, [*identities[:axis], step.T @ step, *identities[axis + 1 :]])
    filled = np.where(missing, 0.0, plane)
    equations = (laplacian @ laplacian + tension * laplacian)[missing.ravel()]
    filled[missing] = np.linalg.solve(equations[:, missing.ravel()], -equations @ filled.ravel())
    return filled
