"""The restorers for a map or scan, whose pixels of one stated value hold no data and stay so.

Pixels are (*space, channels), and options are the library's.
"""

from typing import Any

import numpy as np
from scipy.ndimage import distance_transform_cdt

from adl import image

_MUCH = 0.2  # of the pixels; more smooth fill than this would hide the noise
_LEAST_PIXELS = 23**2  # of a square or cube that is large enough to show its noise


def estimate_noise(pixels: np.ndarray, no_data: float | None, **options: Any) -> Any:
    """If much is void, from the largest square or cube of data, unless that is tiny."""
    options = _shared(options)
    if (void := _void(pixels, no_data)) is None:
        return image.estimate_noise(pixels, **options)
    known, unknown = _hidden(pixels, void)
    if unknown.mean() > _MUCH:
        reaches = distance_transform_cdt(np.pad(~unknown.any(axis=-1), 1), "chessboard")
        centre, reach = np.unravel_index(reaches.argmax(), reaches.shape), int(reaches.max())
        if max(2 * reach - 1, 0) ** reaches.ndim >= _LEAST_PIXELS:
            box = tuple(slice(place - reach, place + reach - 1) for place in centre)
            return image.estimate_noise(known[box], **options)
    return image.estimate_noise(_filled(pixels, void, options), **options)


def denoise(pixels: np.ndarray, sigma: Any, no_data: float | None, **options: Any) -> np.ndarray:
    """The filter sees a smooth fill in place of that value, so it cannot leak into the data."""
    if (void := _void(pixels, no_data)) is None:
        return image.denoise(pixels, sigma, **options)
    restored = image.denoise(_filled(pixels, void, options), sigma, **options)
    return np.where(void | (restored == no_data), pixels, restored)


def deblur(
    pixels: np.ndarray, psf: np.ndarray, sigma: Any, no_data: float | None, **options: Any
) -> np.ndarray:
    if (void := _void(pixels, no_data)) is None:
        return image.deblur(pixels, psf, sigma, **options)
    if sigma is None:
        sigma = float(estimate_noise(pixels, no_data, **options).sigma.max())
    restored = image.deblur(_filled(pixels, void, options), psf, sigma, **options)
    return np.where(void | (restored == no_data), pixels, restored)


def bad_pixels(pixels: np.ndarray, no_data: float | None, **options: Any) -> np.ndarray:
    """Hot, dead or not finite. The stated value is none of these."""
    void = _void(pixels, no_data)
    seen = pixels if void is None else _filled(pixels, void, options)
    bad = image.bad_pixels(seen, channel_axis=-1, has_alpha=options["has_alpha"])
    return bad if void is None else bad & ~void


def inpaint(
    pixels: np.ndarray, missing: np.ndarray, no_data: float | None, **options: Any
) -> np.ndarray:
    """Pixels without data count as unknown, but are filled only where ``missing``."""
    if (void := _void(pixels, no_data)) is None:
        return image.inpaint(pixels, missing, **options)
    known, unknown = _hidden(pixels, void)
    restored = image.inpaint(known, unknown | missing, **options)
    return np.where(missing & (unknown | ~void), restored, pixels)


def _void(pixels: np.ndarray, no_data: float | None) -> np.ndarray | None:
    if no_data is None:
        return None
    with np.errstate(over="ignore"):
        void = np.isnan(pixels) if np.isnan(no_data) else pixels == no_data
    return void if void.any() else None


def _hidden(pixels: np.ndarray, void: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pixels and those to fill. A band with no data at all becomes a known zero."""
    return np.where(void, 0, pixels), void & ~void.all(axis=tuple(range(void.ndim - 1)))


def _filled(pixels: np.ndarray, void: np.ndarray, options: dict[str, Any]) -> np.ndarray:
    return image.inpaint(*_hidden(pixels, void), n_rounds=0, **_shared(options))


def _shared(options: dict[str, Any]) -> dict[str, Any]:
    return {name: options[name] for name in ("channel_axis", "has_alpha", "n_jobs")}
