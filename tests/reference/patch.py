"""Plain NumPy twins of the patch kernel and of ``PatchADL.transform``."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from adl._numeric.resize import resize
from adl.analysis.patch.pooling import grid_shape, pyramid, windows
from tests.reference.analysis import top_k


def top_k_without_ties(scores, k):
    """NumPy's quickest selection; it keeps every score that ties with the k-th."""
    sizes = np.abs(scores)
    return scores * (sizes >= np.partition(sizes, -k, axis=1)[:, -k, None])


def pool_codes(images, filters, k, floor, row_weights, column_weights, select=top_k):
    """Sums of shape (image, cell row, cell column, atom, sign)."""
    n_images, height, width, _ = images.shape
    n_atoms, side = filters.shape[:2]
    margin = (side // 2, (side - 1) // 2)
    padded = np.pad(images, ((0, 0), margin, margin, (0, 0)), mode="edge")
    patches = np.moveaxis(sliding_window_view(padded, (side, side), axis=(1, 2)), 3, -1)
    patches = patches.reshape(-1, filters[0].size)
    patches = patches - patches[:, :1]  # filters sum to zero, and flat patches become exact zeros
    codes = select(patches @ filters.reshape(n_atoms, -1).T, k)
    codes /= np.sqrt(patches.var(axis=1, keepdims=True) + codes.dtype.type(floor))
    sums = []
    for part in (np.maximum(codes, 0), np.maximum(-codes, 0)):
        down = row_weights @ part.reshape(n_images, height, -1)
        sums.append(column_weights @ down.reshape(n_images, -1, width, n_atoms))
    return np.stack(sums, axis=-1)


def transform(model, X, select=top_k):
    images = X.reshape(len(X), *model.image_shape_)
    each = {"axis": (1, 2, 3), "keepdims": True}
    images = images - images.min(**each)
    largest = model.views_[:, 0].max()
    atoms = model.components_.reshape(-1, model.n_components, largest, largest, images.shape[3])
    k = model.n_nonzero_coefs or max(1, model.n_components // 3)
    blocks = []
    for (side, height, width), filters, floor in zip(
        model.views_.tolist(), atoms, model.contrast_floors_, strict=True
    ):
        seen = resize(images, height, width)
        if model.intensity == "log":
            seen = np.log(seen + 0.05 * seen.mean(**each))
        seen = seen / seen.std(**each)
        levels = pyramid(*grid_shape(model.grid, height, width), model.n_levels)
        weights = windows(height, levels[0][0], X.dtype), windows(width, levels[0][1], X.dtype)
        sums = pool_codes(seen, filters[:, :side, :side], k, floor, *weights, select)
        for level, (rows, columns) in enumerate(levels):
            if level:
                down = windows(sums.shape[1], rows, X.dtype)
                across = windows(sums.shape[2], columns, X.dtype)
                sums = np.einsum("iy,jx,nyxas->nijas", down, across, sums, optimize=True)
            roots = np.sqrt(sums.reshape(len(X), -1))
            blocks.append(roots / np.linalg.norm(roots, axis=1, keepdims=True))
    return np.hstack(blocks) / len(blocks) ** 0.5
