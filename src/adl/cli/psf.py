"""The point-spread function of ``adl deblur``: reading it, and giving it the image's axes."""

from pathlib import Path

import numpy as np

from adl._io.pictures.editing import Source, check_same_order, is_nifti, read_sources
from adl._io.pictures.layout import SPACE, Layout
from adl._io.pictures.picture import Picture


def read_psf(path: Path) -> tuple[Source, np.ndarray]:
    """The file, and its weights without an axis of bands."""
    source, *others = read_sources(path)
    weights = np.array(source.pixels, float)
    if isinstance(source, Picture):
        bands = weights.reshape(*source.stack_shape, *source.size, -1)
        if source.has_alpha:
            bands = bands[..., :-1] * bands[..., -1:]
        weights = bands[..., 0]
        if not np.array_equal(bands.min(axis=-1), bands.max(axis=-1), equal_nan=True):
            weights = source.in_stored_order(source.pixels).astype(float)
            if source.tiff.options.get("planarconfig") != 2:  # tifffile's 3 or 4 slices
                raise ValueError(f"{path} is in colour; a point-spread function must be grey")
    if others or weights.squeeze().ndim > 3:
        raise ValueError(f"{path} holds several point-spread functions; give one")
    if not np.isfinite(weights).all():
        raise ValueError(f"{path}: the point-spread function is not finite: it has NaN or infinity")
    if not weights.any():
        raise ValueError(f"{path}: the point-spread function is empty: every value is 0")
    return source, weights


def fit_psf(psf: Source, weights: np.ndarray, source: Source, layout: Layout) -> np.ndarray:
    """With one axis for each of space. A flat one blurs each slice of a volume."""
    check_same_order(psf, source, "point-spread function")
    space, shape = layout.lengths(SPACE), weights.shape
    if weights.squeeze().ndim == len(space) or weights.size == 1:
        weights = weights.reshape(weights.squeeze().shape or (1,) * len(space))
    elif len(space) == 3 and weights.ndim == 2:
        weights = np.expand_dims(weights, -1 if is_nifti(source) else 0)
    if weights.ndim != len(space):
        raise ValueError(
            f"the point-spread function has shape {shape}, but the image's space has shape "
            f"{space}; they need as many axes, and --axes says which of the image's are space"
        )
    if np.greater(weights.shape, space).any():
        raise ValueError(
            f"the point-spread function, of shape {shape}, is larger than the image, {space}; "
            "give the image first, then its point-spread function"
        )
    return weights
