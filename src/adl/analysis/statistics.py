"""What ADL needs from the data: X'X once, and Z'X and the misfit at each iteration."""

from functools import partial
from typing import NamedTuple

import numpy as np

from adl._core import kernels
from adl._core.threads import interruptible
from adl._linalg import matmul
from adl._normal_equations import lower_gram
from adl._row_sums import RowSums
from adl._validation import check_finite, check_memory, read_rows
from adl.coding.analysis import SELECTION_COST, Threshold


class Spectrum(NamedTuple):
    """X'X = axes diag(energies) axes', strongest first, on a space that holds the dictionary."""

    energies: np.ndarray
    axes: np.ndarray


def _moments(block: np.ndarray, with_covariance: bool) -> tuple:
    with np.errstate(all="ignore"):
        energy = np.vecdot(block, block).sum(dtype=np.float64)
        if not energy < np.finfo(block.dtype).max / 4:
            check_finite(block)
            raise ValueError(f"X is too large: its squares overflow {block.dtype}. Scale it down.")
        covariance = block.T @ block if with_covariance else 0
    return len(block), energy, bool(energy or block.any()), covariance


def second_moments(sums: RowSums, dtype: np.dtype, with_covariance: bool = True) -> tuple:
    """Check the data; return the number of samples and X'X."""
    d = sums.X.shape[1]
    if with_covariance:
        check_memory((3, d, d), np.float64, "The covariance of X's features")
    totals = sums(partial(_moments, with_covariance=with_covariance), d * (d / 2 + 16))
    if not totals:
        raise ValueError("X has no samples.")
    n_samples, energy, any_signal, covariance = totals
    if any_signal and energy < n_samples * d * 1e3 * float(np.finfo(dtype).tiny):
        raise ValueError(f"X is too small: its squares underflow {dtype}. Scale it up.")
    return int(n_samples), covariance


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
        rows = read_rows(X, slice(None), np.float64, None)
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
