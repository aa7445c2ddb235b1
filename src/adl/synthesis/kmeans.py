"""K-SVD's K-means case: each sample takes one atom, with a coefficient of one."""

from collections.abc import Callable

import numpy as np

from adl._core import kernels
from adl._core.threads.parallel import for_each, row_chunks
from adl._estimator.validation import raise_not_finite, read_rows
from adl._numeric.linalg import row_norms
from adl.coding.collect import Plan
from adl.synthesis.approximation import sum_of_squares
from adl.synthesis.replacement import worst_samples


def _labeller(centres: np.ndarray) -> Callable[[np.ndarray, np.ndarray], None]:
    """A function that writes, for each row of a block, the index of its nearest centre."""
    # With m amid the centres and c = m + e, the nearest has the largest x.e - (m + e/2).e.
    middle = np.sort(few := centres[:: -(-len(centres) // 9)], axis=0)[len(few) // 2]
    directions = centres - middle
    reaches = row_norms(directions)
    unit = float(reaches.max()) or 1.0
    directions /= unit
    offsets = -(directions @ middle) - np.vecdot(directions, directions) * (unit / 2)
    doubts = (
        4 * np.finfo(centres.dtype).eps * (reaches / unit) * (row_norms(middle[None]) + reaches)
    )

    def label(block: np.ndarray, labels: np.ndarray) -> None:
        if not kernels.ksvd.nearest(block, centres, directions, offsets, doubts, labels):
            raise_not_finite(block, centres)

    return label


def _row_cost(centres: np.ndarray) -> int:
    return (len(centres) + 16) * (centres.shape[1] + 16)


def nearest_coder(X: np.ndarray, centres: np.ndarray) -> Plan:
    """Code each row by its nearest centre."""
    label = _labeller(centres)

    def encode(rows: slice, values: np.ndarray, indices: np.ndarray, counts: np.ndarray) -> None:
        label(read_rows(X, rows, centres.dtype, None), indices)
        values[:], counts[:] = 1, 1

    shape = len(X), len(centres)
    return Plan(encode, shape, centres.dtype, 1, True, _row_cost(centres), centres[0].nbytes)


def lloyd_pass(
    X: np.ndarray, centres: np.ndarray, refill: bool, n_jobs: int | None
) -> tuple[float, int]:
    """Move each centre, in place, to the mean of its samples, or if it has none to a far one.

    Returns the squared error, and the number of centres that had none.
    """
    label, sums = _labeller(centres), np.zeros_like(centres)
    labels, distances = np.empty(len(X), np.intc), np.empty(len(X))

    def pull(rows: slice) -> np.ndarray:
        block = read_rows(X, rows, centres.dtype, None)
        label(block, labels[rows])
        return kernels.ksvd.pull(block, centres, labels[rows], distances[rows])

    chunks = row_chunks(len(X), _row_cost(centres), 16 * centres[0].nbytes)
    for_each(pull, chunks, n_jobs, sums.__iadd__)
    sizes = np.bincount(labels, minlength=len(centres))
    # Moving a centre by s lowers its samples' squared distances by |s|^2 each.
    error = sum_of_squares(distances) - sum_of_squares(row_norms(sums) / sizes.clip(1) ** 0.5)
    sums /= sizes.clip(1).astype(sums.dtype)[:, None]
    centres += sums
    empty = np.flatnonzero((sizes == 0) & refill)
    samples = worst_samples(X, None, distances, len(empty)) if len(empty) else centres[:0]
    centres[empty[: len(samples)]] = samples
    return max(error, 0.0), len(samples)
