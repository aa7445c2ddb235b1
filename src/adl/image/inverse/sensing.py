"""Block compressive sensing."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from adl._core.threads.budget import single_threaded_blas
from adl._core.threads.parallel import for_each, interruptible, row_chunks
from adl._estimator.validation import (
    Seed,
    as_generator,
    as_matrix,
    check_finite,
    check_integer,
    check_number,
    working_dtype,
)
from adl._numeric.linalg import matmul, unit_rows
from adl.coding.basis_pursuit import basis_pursuit
from adl.coding.decode import decode
from adl.coding.omp import omp
from adl.image.filters.transforms import cosine_basis
from adl.image.inverse.damage import MOMENTUM, Damage, plan_for
from adl.image.inverse.loop import refine
from adl.image.layout import as_real_array, channels_last, pad_to, picture_channel_axis, to_dtype
from adl.image.planes import ColourSpace
from adl.image.settings import METHODS, Settings, check_settings

_PURSUITS = ("bp", "omp")
_FEEDBACK = 1.8  # what the filter took from the measurements goes back so often; 2 would diverge
_LARGEST_BLOCK = 64
_NEIGHBOUR_CORRELATION = 0.95
_MEAN_VARIANCE = 1e6  # over a pixel's: the first guess assumes nothing about a block's mean


class Measurements(NamedTuple):
    """What :func:`sense` returns and :func:`recover` takes.

    Attributes
    ----------
    values : ndarray of shape (n_channels, n_blocks, n_measurements)
        ``matrix @ block`` for each block, in reading order and in the image's units.
    matrix : ndarray of shape (n_measurements, block_size**2)
    shape, dtype, channel_axis
        Those of the image.
    """

    values: np.ndarray
    matrix: np.ndarray
    shape: tuple[int, ...]
    dtype: np.dtype
    channel_axis: int | None = None


def _whole_blocks(shape: tuple[int, ...], side: int) -> tuple[int, int]:
    return shape[0] + -shape[0] % side, shape[1] + -shape[1] % side


def _to_blocks(plane: np.ndarray, side: int) -> np.ndarray:
    return plane.reshape(len(plane) // side, side, -1, side).swapaxes(1, 2).reshape(-1, side**2)


def _from_blocks(blocks: np.ndarray, side: int, width: int) -> np.ndarray:
    return blocks.reshape(-1, width // side, side, side).swapaxes(1, 2).reshape(-1, width)


def sense(
    image: ArrayLike,
    ratio: float,
    *,
    block_size: int = 16,
    channel_axis: int | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> Measurements:
    """Measure each square block of each channel through one random matrix.

    The matrix has orthonormal rows; the first is constant and the others Gaussian. Blocks that
    cross the border are completed by mirroring (block compressive sensing: Gan, 2007).

    Parameters
    ----------
    image : array-like of shape (height, width), or with a third axis of channels
    ratio : float
        Measurements per pixel, above 0 and at most 1. A block gets at least one.
    block_size : int
        The side of a block, from 2 to 64.
    channel_axis, n_jobs
        As for :func:`inpaint`.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    Measurements
    """
    image = as_real_array(image, "image")
    axis = picture_channel_axis(image.shape, channel_axis)
    ratio = check_number(ratio, "ratio", positive=True, high=1)
    side = check_integer(block_size, "block_size", 2, _LARGEST_BLOCK)
    check_finite(image, "image")
    draws = as_generator(random_state).standard_normal((max(1, round(ratio * side**2)), side**2))
    draws[0] = -1
    dtype = working_dtype(image)
    with single_threaded_blas():
        factorise = partial(scipy.linalg.qr, mode="economic", overwrite_a=True, check_finite=False)
        matrix = np.ascontiguousarray(interruptible(factorise, draws.T)[0].T)
    values = []
    for plane in np.moveaxis(channels_last(image, axis), 2, 0):
        blocks = _to_blocks(pad_to(plane, *_whole_blocks(plane.shape, side)), side)
        values.append(matmul(np.ascontiguousarray(blocks, np.float64), matrix.T, n_jobs))
    with np.errstate(over="ignore"):
        stacked = np.array(values, dtype)
    check_finite(stacked, "The measurement of image")
    return Measurements(stacked, matrix, image.shape, image.dtype, axis)


def _orthonormal_form(
    values: np.ndarray, matrix: np.ndarray, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The same measurements, through a matrix with orthonormal rows."""
    if abs(matmul(matrix, matrix.T, n_jobs) - np.eye(len(matrix))).max() < 1e-12:
        return values, matrix
    left, sizes, right = interruptible(partial(np.linalg.svd, full_matrices=False), matrix)
    kept = sizes > sizes[0] * max(matrix.shape) * np.finfo(float).eps
    return matmul(values, left[:, kept] / sizes[kept], n_jobs), right[kept]


def _pursue(values: np.ndarray, matrix: np.ndarray, side: int, settings: Settings) -> np.ndarray:
    """Code each block's measurements over the measured atoms, and return the blocks."""
    atoms = cosine_basis((side, side))
    if settings.atoms is not None:
        if settings.side != side:
            raise ValueError(f"dictionary has patches of side {settings.side}; blocks have {side}.")
        atoms = np.vstack([atoms[0], unit_rows(settings.atoms)])
    options: dict[str, Any] = {"n_jobs": settings.n_jobs, "verbose": settings.verbose}
    measured = matmul(atoms, matrix.T, settings.n_jobs)
    # OMP would take the rounding error of an atom that the matrix misses for a direction.
    measured[np.linalg.norm(measured, axis=1) < 1e-9 * np.linalg.norm(measured)] = 0
    if settings.method == "bp":
        codes = basis_pursuit(values, measured, **options)
    else:
        limit = min(max(len(matrix) // 4, 1), len(atoms))
        codes = omp(values, measured, n_nonzero_coefs=limit, **options)
    blocks = decode(codes, atoms, settings.n_jobs)
    # What the code leaves of the measurements goes back with the least change.
    errors = values - matmul(blocks, matrix.T, settings.n_jobs)
    blocks += matmul(errors, matrix, settings.n_jobs)
    return blocks


def _likeliest(values: np.ndarray, matrix: np.ndarray, side: int, settings: Settings) -> np.ndarray:
    """The likeliest blocks with these measurements, if correlation falls with distance."""
    steps, n_jobs = np.arange(1 - side, side), settings.n_jobs
    by_offset = _NEIGHBOUR_CORRELATION ** np.hypot(steps, steps[:, None]) + _MEAN_VARIANCE
    prior = sliding_window_view(by_offset, (side, side))[::-1, ::-1].reshape(side**2, -1)
    spread = matmul(matrix, prior, n_jobs)
    inverse = interruptible(partial(np.linalg.solve, matmul(spread, matrix.T, n_jobs)), spread)
    return matmul(values, inverse, n_jobs)


class _Blocks:
    """The operator of sensing: ``known`` has the measurements, which are through ``rows``."""

    def __init__(
        self, known: np.ndarray, rows: np.ndarray, shape: tuple[int, ...], n_jobs: int | None
    ) -> None:
        self.known, self.rows, self.n_jobs = known, rows.astype(np.float32), n_jobs
        self.side, self.width = round(rows.shape[1] ** 0.5), shape[1]
        cost = 2 * self.width // self.side * rows.size
        self.bands = row_chunks(shape[0] // self.side, cost, least_rows=1)

    def _step(self, index: int, step: np.ndarray, now: np.ndarray, feedback: float) -> None:
        """Replace the measured part of ``step`` by ``feedback`` times the error of ``now``."""

        def correct(band: slice) -> None:
            area = slice(band.start * self.side, band.stop * self.side), slice(self.width)
            errors = feedback * (self.known[index][area] - now[area]) - step[area]
            change = _to_blocks(errors, self.side) @ self.rows.T @ self.rows
            step[area] += _from_blocks(change, self.side, self.width)

        for_each(correct, self.bands, self.n_jobs)

    def advance(self, index: int, previous: np.ndarray, now: np.ndarray, level: float) -> None:
        previous -= now
        previous *= -MOMENTUM
        self._step(index, previous, now, _FEEDBACK)
        previous += now

    def finish(self, index: int, estimate: np.ndarray) -> None:
        step = np.zeros_like(estimate)
        self._step(index, step, estimate, 1)
        estimate += step


def _refine_blocks(pixels: np.ndarray, matrix: np.ndarray, settings: Settings) -> None:
    space, unknown = ColourSpace(pixels), 1 - len(matrix) / matrix.shape[1]
    if not unknown or not len(space.basis):
        return
    planes = space.planes(settings.least_side)
    operator = _Blocks(planes, matrix, pixels.shape, settings.n_jobs)
    refine(planes, operator, plan_for(Damage(unknown, unknown), planes[0]), settings, "Recovering")
    space.write(planes, pixels, clip=False)


def recover(
    measurements: Measurements,
    *,
    method: str = "adl",
    dictionary: Any = None,
    n_rounds: int | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> np.ndarray:
    """Rebuild an image from its block measurements, as in Wu and Kamata's Fig. 3.

    Parameters
    ----------
    measurements : Measurements
        From :func:`sense`, or built from one's own values and matrix.
    method : {"adl", "ksvd", "bayesian-ksvd", "bp", "omp"}
        The first three seek an image that has these measurements and sparse overlapping patches,
        learning the dictionary as they go. "bp" and "omp" code each block alone, over the DCT.
    dictionary, n_rounds, n_jobs, verbose
        As for :func:`inpaint`. For "bp" and "omp" the atoms must be the size of a block.

    Returns
    -------
    ndarray
        Of the sensed image's shape and dtype.
    """
    settings = check_settings(method, dictionary, n_jobs, verbose, n_rounds, METHODS + _PURSUITS)
    if not isinstance(measurements, Measurements):
        raise ValueError(f"measurements must be Measurements, not {type(measurements).__name__}.")
    values = as_real_array(measurements.values, "measurements.values")
    check_finite(values, "measurements.values")
    matrix = as_matrix(measurements.matrix, "measurements.matrix", np.float64)
    axis = picture_channel_axis(measurements.shape, measurements.channel_axis)
    result = np.empty(measurements.shape, measurements.dtype)
    out = channels_last(result, axis)
    side = round(matrix.shape[1] ** 0.5)
    height, width = _whole_blocks(out.shape, side)
    expected = out.shape[2], height * width // side**2, len(matrix)
    if side**2 != matrix.shape[1] or side > _LARGEST_BLOCK or not matrix.any():
        raise ValueError(
            f"measurements.matrix must measure square blocks of side at most {_LARGEST_BLOCK}."
        )
    if values.shape != expected:
        raise ValueError(f"measurements.values has shape {values.shape}; expected {expected}.")

    with single_threaded_blas():
        flat = np.ascontiguousarray(values, np.float64).reshape(-1, len(matrix))
        flat, matrix = _orthonormal_form(flat, matrix, n_jobs)
        solve = _pursue if method in _PURSUITS else _likeliest
        planes = _from_blocks(solve(flat, matrix, side, settings), side, width)
        planes = planes.reshape(-1, height, width)
        if method not in _PURSUITS:
            _refine_blocks(np.moveaxis(planes, 0, 2), matrix, settings)
    for channel in range(len(planes)):
        out[..., channel] = to_dtype(planes[channel, : len(out), : out.shape[1]], out.dtype)
    return result
