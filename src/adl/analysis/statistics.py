"""What ADL needs from the data: X'X once, and Z'X and the misfit at each iteration."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from adl._core import kernels
from adl._core.threads.parallel import interruptible
from adl._core.tuning import SELECTION_COST
from adl._estimator.validation import check_finite, check_memory
from adl._numeric.gross_rows import length_limit
from adl._numeric.linalg import matmul
from adl._numeric.normal_equations import lower_gram
from adl._numeric.row_sums import RowSums
from adl.coding.analysis import Threshold

_LEAST_SPREAD = 1e-3  # the share of the energy beside the mean's, below which float32 loses it
_SAMPLED_ROWS, _LONGEST_ROWS = 2**15, 256  # whose lengths are kept, to tell the gross ones


class Spectrum(NamedTuple):
    """X'X = axes diag(energies) axes', strongest first, on a space that holds the dictionary."""

    energies: np.ndarray
    axes: np.ndarray


def _moments(block: np.ndarray, with_covariance: bool, stride: int) -> tuple:
    with np.errstate(all="ignore"):
        squares = np.vecdot(block, block)
        energy = squares.sum(dtype=np.float64)
        if not energy < np.finfo(block.dtype).max / 4:
            check_finite(block)
            raise ValueError(f"X is too large: its squares overflow {block.dtype}. Scale it down.")
        covariance = block.T @ block if with_covariance else 0
        total = np.ones(len(block), block.dtype) @ block if block.dtype == np.float32 else 0
    signal = bool(energy or block.any())
    sampled, longest = [squares[::stride].copy()], [squares.max()]
    return len(block), sampled, longest, energy, signal, total, covariance


def second_moments(
    sums: RowSums, with_covariance: bool = True, earlier_lengths: ArrayLike = ()
) -> tuple:
    """Check the data; return the number of samples, the lengths of some, and X'X.

    From here on, ``sums`` shortens any gross rows, and reads a large offset in float64.
    """
    d = sums.X.shape[1]
    if with_covariance:
        check_memory((3, d, d), np.float64, "The covariance of X's features")
    stride = 1 + int(np.nan_to_num(sums.X.shape[0])) // _SAMPLED_ROWS  # Dask may not know it
    terms = partial(_moments, with_covariance=with_covariance, stride=stride)
    measure = partial(sums, terms, d * (d / 2 + 16))
    if not (totals := measure()):
        raise ValueError("X has no samples.")
    n_samples, squares, peaks = int(totals[0]), np.concatenate(totals[1]), np.sort(totals[2])
    lengths = np.sqrt(np.append(squares, peaks[peaks > squares.max()][-_LONGEST_ROWS:]))
    sums.limit = length_limit(np.concatenate([earlier_lengths, lengths]))
    *_, energy, any_signal, total, covariance = measure() if sums.limit < lengths.max() else totals
    if any_signal and energy < n_samples * d * 1e3 * float(np.finfo(sums.dtype).tiny):
        raise ValueError(f"X is too small: its squares underflow {sums.dtype}. Scale it up.")
    if np.vdot(total, total) > (1 - _LEAST_SPREAD) * n_samples * energy:
        sums.dtype = np.dtype(np.float64)
        covariance = measure()[-1]
    return n_samples, lengths, covariance


def covariance_spectrum(covariance: np.ndarray) -> Spectrum:
    """Reads only the lower triangle."""
    energies, axes = interruptible(np.linalg.eigh, covariance)
    return Spectrum(np.maximum(energies[::-1], 0), np.ascontiguousarray(axes[:, ::-1]))


def span_spectrum(
    X: np.ndarray, atoms: np.ndarray, principal: bool, n_jobs: int | None
) -> Spectrum:
    """For wide data: no gradient leaves the span of the samples and the starting atoms.

    If ``principal``, only as many leading axes as there are atoms are needed.
    """
    if principal and len(atoms) <= len(X):
        rows = X.astype(np.float64, copy=False)
        energies, mixes = covariance_spectrum(lower_gram(rows.T, n_jobs))
        energies = energies[: len(atoms)]
        if energies[-1] > 1e-6 * energies[0]:  # else these axes would not be orthogonal
            mixes = mixes[:, : len(atoms)] / np.sqrt(energies)
            return Spectrum(energies, matmul(rows.T, mixes, n_jobs))
    basis, triangle = interruptible(np.linalg.qr, np.vstack([X, atoms], dtype=np.float64).T)
    coordinates = triangle[:, : len(X)]
    energies, axes = covariance_spectrum(lower_gram(coordinates.T, n_jobs))
    return Spectrum(energies, matmul(basis, axes, n_jobs))


def _coding_terms(block: np.ndarray, W: np.ndarray, threshold: Threshold) -> tuple:
    cross = np.zeros_like(W)
    return cross, kernels.analysis_statistics.accumulate(block, W, *threshold, cross)


def coding_statistics(
    sums: RowSums, W: np.ndarray, threshold: Threshold
) -> tuple[np.ndarray, float]:
    """Code X with W; return Z'X and the data term of the objective."""
    row_cost = len(W) * (W.shape[1] + SELECTION_COST) + 2 * threshold.k * W.shape[1]
    cross, misfit = sums(partial(_coding_terms, W=W, threshold=threshold), row_cost)
    if not np.isfinite(misfit + cross.sum()):
        raise ValueError(f"X is too large: its squares overflow {W.dtype}. Scale it down.")
    return cross, float(misfit)
