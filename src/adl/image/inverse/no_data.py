"""Values such as -3.4e38, which stand for no data and would swamp all others."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from adl.image.inverse.smooth_fill import fill_smoothly
from adl.image.planes import ColourSpace

_LEAST_MARK = 9999  # the smallest in common use
_GAP = 10  # powers of two without a value, between the data and the marks
_MOST_MARKS = 4  # distinct values, unless they are rare
_RARE = 0.001
_BAND_VALUES = 2**18
_LEAST_EXPONENT, _N_EXPONENTS = -1074, 2100  # of float64
_SWEEPS = 10


def find_no_data(pixels: np.ndarray, missing: np.ndarray | None = None) -> np.ndarray | None:
    """Where (*spatial, channels) holds a few huge values, a thousand times all others; or None.

    Values that are ``missing`` or not finite have no say.
    """
    counts, rows = np.zeros(_N_EXPONENTS, int), max(_BAND_VALUES // pixels[0].size, 1)
    bands = [slice(top, top + rows) for top in range(0, len(pixels), rows)]

    def sizes(band: slice) -> np.ndarray:
        values = np.abs(pixels[band], dtype=float)
        known = np.isfinite(values) if missing is None else np.isfinite(values) & ~missing[band]
        return np.where(known, values, 0)

    if np.fmax.reduce(pixels, None) < _LEAST_MARK and np.fmin.reduce(pixels, None) > -_LEAST_MARK:
        return None
    for values in map(sizes, bands):
        exponents = np.frexp(values[values > 0])[1]
        counts += np.bincount(exponents - _LEAST_EXPONENT, minlength=_N_EXPONENTS)
    present = np.flatnonzero(counts) + _LEAST_EXPONENT
    for exponent in present[1:][np.diff(present) > _GAP].tolist():
        least = 2.0 ** (exponent - 1)
        if 2 * least <= _LEAST_MARK:
            continue
        marked = np.concatenate([sizes(band) >= least for band in bands])
        if marked.mean() < _RARE or len(np.unique(pixels[marked])) <= _MOST_MARKS:
            return marked
    return None


def flatten_no_data(pixels: np.ndarray) -> np.ndarray:
    """The pixels, or a copy with an ordinary value in place of any such values."""
    marked = find_no_data(pixels)
    if marked is None:
        return pixels
    flattened = np.array(pixels)
    for channel, void in zip(flattened.T, marked.T, strict=True):
        channel[void] = 0 if void.all() else np.median(channel[~void])
    return flattened


@contextmanager
def bridge_no_data(pixels: np.ndarray) -> Iterator[bool]:
    """Within the block, (*spatial, channels) holds a smooth fill in place of any such values."""
    marked = find_no_data(pixels)
    if marked is None:
        yield False
        return
    marks = pixels[marked]
    for index in range(pixels.shape[-1]):
        channel, void = pixels[..., index : index + 1], np.ascontiguousarray(marked[..., index])
        if void.all():
            channel[:] = 0
        elif void.any():
            space = ColourSpace(channel, void)
            for plane in (planes := space.planes()):
                fill_smoothly(plane, void, _SWEEPS)
            space.write(planes, channel)
    yield True
    pixels[marked] = marks
