"""K-SVD's K-means case: each sample takes one atom, with a coefficient of one."""

from collections.abc import Iterator

import numpy as np

from adl._core import kernels
from adl._validation import read_rows
from adl.coding.analysis import raise_not_finite
from adl.coding.collect import ChunkCoder
from adl.synthesis.approximation import Approximation
from adl.synthesis.replacement import worst_samples


def nearest_coder(X: np.ndarray, centres: np.ndarray) -> ChunkCoder:
    """Code each row by its nearest centre."""
    # With m the centres' mean and c = m + e, the nearest has the largest x.e - (m + e/2).e.
    middle = centres.mean(axis=0)
    spread = centres - middle
    directions = spread / (abs(spread).max() or 1)
    offsets = -np.vecdot(middle + spread / 2, directions)

    def encode(rows: slice, values: np.ndarray, indices: np.ndarray, counts: np.ndarray) -> None:
        block = read_rows(X, rows, centres.dtype)
        if not kernels.ksvd.nearest(block, directions, offsets, indices):
            raise_not_finite(block, centres)
        values[:], counts[:] = 1, 1

    n_centres, n_features = centres.shape
    cost, row_bytes = (n_centres + 32) * (n_features + 16), centres[0].nbytes
    return ChunkCoder(encode, (len(X), n_centres), centres.dtype, 1, True, cost, row_bytes)


def _move_centres(fit: Approximation) -> None:
    """Move each centre to the mean of its samples."""
    shifts = fit.codes.T @ fit.residuals / fit.n_users.clip(1)[:, None]
    fit.atoms += shifts
    labels = np.empty(len(fit.X), np.int32)
    labels[fit.rows] = np.repeat(np.arange(len(shifts)), fit.n_users)
    ones = np.ones(len(labels), np.int32)
    code = fit.codes.data, labels, ones
    kernels.ksvd.residuals(
        fit.residuals, None, shifts.astype(fit.atoms.dtype), *code, fit.residuals
    )
    fit.measure()


def lloyd_passes(fit: Approximation, centres: np.ndarray, refill: bool) -> Iterator[int]:
    """Lloyd's algorithm. Each pass yields how many empty centres it moved to far samples."""
    while True:
        fit.code(nearest_coder(fit.X, centres), centres)
        _move_centres(fit)
        empty = np.flatnonzero(fit.n_users == 0)
        samples = worst_samples(fit, len(empty)) if refill and len(empty) else centres[:0]
        centres[empty[: len(samples)]] = samples
        yield len(samples)
