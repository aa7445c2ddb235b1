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


def nearest(plane, shape, corner, size, reach):
    """The corner, then those of the nearest patches in its search window; ties in reading order."""
    windows = sliding_window_view(plane.astype(float), shape)
    ranges = [
        np.arange(min(n, reach)) + np.clip(at - reach // 2, 0, max(n - reach, 0))
        for at, n in zip(corner, windows.shape, strict=False)
    ]
    corners = np.stack(np.meshgrid(*ranges, indexing="ij"), axis=-1).reshape(-1, 2)
    distances = np.square(windows[*corners.T] - windows[*corner]).sum(axis=(1, 2))
    distances[(corners == corner).all(axis=1)] = -1
    return corners[np.argsort(distances, kind="stable")[:size]]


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


def shrink(plane, pilot, corners, labels, analysis, synthesis, window, level, favour_sparse):
    """The weighted sums of shrunken patches, and of their weights, over the whole plane."""
    totals, across = np.zeros((2, *plane.shape)), haar(corners.shape[1])
    analysis, synthesis = unfolded(analysis.mT), unfolded(synthesis)

    def codes_of(source, group, label):
        patches = sliding_window_view(source, window.shape)[*group.T]
        return across @ patches.reshape(len(group), -1) @ analysis[label].T

    for group, label in zip(corners, labels, strict=True):
        codes = codes_of(plane, group, label)
        if pilot is not None:
            energy = (codes_of(pilot, group, label) / level) ** 2
            gains = energy / (energy + 1)
        else:
            energy = (codes / level) ** 2
            if len(group) > 1:
                energy[1:] = (energy[1:] + energy[1:].mean(axis=0)) / 2
            gains = energy**2 / (energy**2 + 1)
        gains[0, 0] = 1
        weights = window / np.square(gains).sum() if favour_sparse else window
        patches = across.T @ (gains * codes) @ synthesis[label]
        for (top, left), patch in zip(group, patches, strict=True):
            area = totals[:, top : top + window.shape[0], left : left + window.shape[1]]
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
