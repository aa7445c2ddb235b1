"""Plain NumPy twins of the image kernels."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def starts(length, patch, stride):
    return sorted({*range(0, length - patch + 1, stride), length - patch})


def areas(shape, size, stride):
    return [
        np.s_[top : top + size[0], left : left + size[1]]
        for top in starts(shape[0], size[0], stride[0])
        for left in starts(shape[1], size[1], stride[1])
    ]


def extract(image, size, stride):
    return np.array([image[area] for area in areas(image.shape, size, stride)])


def average(patches, shape, stride):
    sums, counts = np.zeros(shape), np.zeros(shape)
    for patch, area in zip(patches, areas(shape, patches.shape[1:3], stride), strict=True):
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


def shrink(box, pilot, levels, corners, labels, analysis, synthesis, deviations, window, *options):
    """The weighted sums of shrunken patches, and of their weights."""
    totals, across, (sigma, rule) = np.zeros((2, *box.shape)), haar(corners.shape[1]), options
    analysis, synthesis = unfolded(analysis.mT), unfolded(synthesis)
    for group, label in zip(corners, labels, strict=True):
        places, scales = np.unravel_index(group, box.shape), deviations[label].ravel()
        stacks = (
            sliding_window_view(a, window.shape)[places] for a in (box, pilot) if a is not None
        )
        codes = [across @ a.reshape(len(a), -1) @ analysis[label].T / scales for a in stacks]
        centres = np.transpose(places) + np.array(window.shape) // 2
        variance = 1 if levels is None else np.mean(levels[*centres.T] ** 2)
        codes, gains = shrink_codes(codes[0], codes[-1], sigma * variance**0.5, rule)
        weights = window / (variance * np.square(gains).sum()) if rule.favour_sparse else window
        patches = across.T @ (scales * codes) @ synthesis[label]
        for corner, patch in zip(np.transpose(places), patches, strict=True):
            area = totals[:, *map(slice, corner, corner + window.shape)]
            area += weights * patch.reshape(window.shape), weights
    return totals


def thin_plate(plane, missing, tension):
    """The fill of least |Laplacian|^2 + tension |gradient|^2, with mirrored borders."""
    down, across = (np.diff(np.eye(n), axis=0) for n in plane.shape)
    laplacian = np.kron(down.T @ down, np.eye(plane.shape[1]))
    laplacian += np.kron(np.eye(plane.shape[0]), across.T @ across)
    filled = np.where(missing, 0.0, plane)
    equations = (laplacian @ laplacian + tension * laplacian)[missing.ravel()]
    filled[missing] = np.linalg.solve(equations[:, missing.ravel()], -equations @ filled.ravel())
    return filled
