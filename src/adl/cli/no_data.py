"""Restoring a map, whose pixels of one stated value hold no data and must stay so."""

from typing import Any

import numpy as np
from scipy.ndimage import distance_transform_cdt

from adl.image import denoise, estimate_sigma, inpaint

_MUCH = 0.2  # of the pixels; more smooth fill than this would hide the noise
_LEAST_REACH = 12  # from the centre of a square that is large enough to show its noise


def denoise_around(
    no_data: float | None, pixels: np.ndarray, sigma: float | None, **options: Any
) -> np.ndarray:
    """The filter sees a smooth fill in place of that value, so it cannot leak into the data."""
    if no_data is None or not (void := _equal(pixels, no_data)).any():
        return denoise(pixels, sigma, **options)
    known, unknown = _hidden(pixels, void)
    if sigma is None and unknown.mean() > _MUCH:
        sigma = _noise_of_data(known, unknown, options)
    filled = inpaint(known, unknown, n_rounds=0, **options)
    restored = denoise(filled, sigma, **options)
    return np.where(void | _equal(restored, no_data), pixels, restored)


def inpaint_around(
    no_data: float | None, pixels: np.ndarray, missing: np.ndarray, **options: Any
) -> np.ndarray:
    """Pixels without data count as unknown, but are filled only where ``missing``."""
    if no_data is None or not (void := _equal(pixels, no_data)).any():
        return inpaint(pixels, missing, **options)
    known, unknown = _hidden(pixels, void)
    restored = inpaint(known, unknown | missing, **options)
    return np.where(missing & ~void.all(axis=(0, 1)), restored, pixels)


def _noise_of_data(known: np.ndarray, unknown: np.ndarray, options: dict[str, Any]) -> float | None:
    """From the largest square that holds only data, unless that is tiny."""
    reaches = distance_transform_cdt(np.pad(~unknown.any(axis=2), 1), "chessboard")[1:-1, 1:-1]
    y, x = np.unravel_index(reaches.argmax(), reaches.shape)
    if (reach := reaches[y, x]) < _LEAST_REACH:
        return None
    square = known[y - reach + 1 : y + reach, x - reach + 1 : x + reach]
    shared = {name: options[name] for name in ("channel_axis", "has_alpha", "n_jobs")}
    return estimate_sigma(square, **shared)


def _equal(pixels: np.ndarray, no_data: float) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.isnan(pixels) if np.isnan(no_data) else pixels == no_data


def _hidden(pixels: np.ndarray, void: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pixels and those to fill. A band with no data at all becomes a known zero."""
    return np.where(void, 0, pixels), void & ~void.all(axis=(0, 1))
