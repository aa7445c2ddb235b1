"""Volumes whose slices lie far apart, as in a microscope's stack or a film."""

import numpy as np

from adl.image.filters.plane_noise import PlaneNoise, correlation

_ROUGHER = 2.7  # times the next axis; from there on flat patches beat cubes
_LEAST_ROUGHNESS = 0.1  # in variances of the noise, whose level is not known exactly


def slice_axis(volume: np.ndarray, noise: PlaneNoise) -> int | None:
    """The axis along which neighbours differ far more than along the others, if there is one."""
    variance = noise.sigma**2 * (1 if noise.levels is None else np.mean(np.square(noise.levels)))
    shared = (
        0 if noise.spectrum is None else correlation(noise.spectrum, list(np.eye(3, dtype=int)))
    )
    steps = np.array([np.mean(np.square(np.diff(volume, axis=axis))) for axis in range(3)])
    roughness = np.maximum(steps - 2 * variance * (1 - shared), 0) + _LEAST_ROUGHNESS * variance
    return int(roughness.argmax()) if roughness.max() > _ROUGHER * np.median(roughness) else None


def swapped_noise(noise: PlaneNoise, axis: int) -> PlaneNoise:
    """The noise of a volume in which that axis has changed places with the first."""
    spectrum, levels = (
        None if each is None else np.ascontiguousarray(each.swapaxes(0, axis))
        for each in (noise.spectrum, noise.levels)
    )
    return PlaneNoise(noise.sigma, spectrum, levels)
