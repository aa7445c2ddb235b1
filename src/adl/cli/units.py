"""Keeping new samples in the unit of the images that a model was trained on."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from adl._numeric.pixel_range import customary_white, pixel_range
from adl.cli.samples import Samples

_BRIGHTER = 16  # times white: no longer the same unit
_APART = 8  # times the brightest training pixel, up or down: the same
_MANY = 10  # so many samples are not all dark by chance


def record_range(model: Any, samples: Samples) -> None:
    X, whites = samples.X, samples.whites
    model.black_, model.white_ = pixel_range(X) if whites is None else (0, 255)
    if whites is None or len(set(whites)) == 1:
        model.brightest_ = float(X.max())
        model.stored_white_ = float(model.white_ if whites is None else whites[0])


def to_model_range(model: Any, samples: Samples) -> None:
    """Rescale, in place, images whose white is 255.

    A file need not fill its depth: cameras save 12-bit pixels in 16 bits. So the files of each
    depth either go from their white to the model's, or keep their values, whichever is nearer
    to the training images' brightness.
    """
    images, whites = samples.X, np.asarray(samples.whites)
    black = getattr(model, "black_", 0)
    white = getattr(model, "white_", customary_white(getattr(model, "pixel_unit_", 255)))
    if not hasattr(model, "brightest_") and (black, white) == (0, 255):
        return  # the depth of its training files is unknown
    brightest = getattr(model, "brightest_", white)
    unit = white / getattr(model, "stored_white_", white) if white else 1  # of one stored level
    rows = images.reshape(len(images), -1)
    peaks, lows = rows.max(axis=1), rows.min(axis=1)
    for own_white in np.unique(whites).tolist():
        group = np.flatnonzero(whites == own_white)
        stretch, keep = (white - black) / 255, own_white / 255 * unit
        peak = float(np.median(peaks[group]))
        kept = black < 0 and lows[group].min() < 0
        if not kept and peak > 0 and brightest > max(black, 0):
            ratios = peak * stretch / (brightest - black), peak * keep / brightest
            kept = _keeps_values(*ratios, own_white)
            ratio, same_unit = ratios[kept], math.isclose(keep, stretch)
            may_be_dark = same_unit or own_white == 255 or (kept and own_white > 1)
            if ratio > _APART or (ratio < 1 / _APART and not may_be_dark):
                typical = group[np.abs(peaks[group] - peak).argmin()]
                raise ValueError(
                    f"{samples.names[typical]} has values up to "
                    f"{float(peaks[typical]) * own_white / 255:g} where white is {own_white:g}, "
                    f"but the model was trained on pixels up to {brightest / unit:g}; "
                    "save it in the same unit and depth"
                )
        scale, offset = (keep, 0) if kept else (stretch, black)
        if (scale, offset) != (1, 0):
            for number in group:
                images[number] = images[number] * scale + offset


def _keeps_values(if_stretched: float, if_kept: float, own_white: int) -> bool:
    """Given how bright files would be either way, where the training images are 1."""
    if own_white == 255 and not 1 / 4 <= if_kept <= 1:  # such files nearly always fill their depth
        return False
    return abs(math.log(if_kept)) < abs(math.log(if_stretched))


def check_range(model: Any, X: np.ndarray, path: Path) -> None:
    """Refuse arrays that are plainly in another unit than the training images."""
    if not hasattr(model, "white_"):
        return
    black, white, brightest = getattr(model, "black_", 0), model.white_, float(X.max())
    too_dark = X.dtype.kind == "f" and 0 < brightest <= 1 and white >= 255
    too_bright = brightest - black > _BRIGHTER * (white - black) > 0
    if hasattr(model, "brightest_") and (white := model.brightest_) > black:
        ratio = (brightest - black) / (white - black)
        too_dark = (too_dark and white > _APART) or (0 < ratio < 1 / _APART and len(X) >= _MANY)
        too_bright = ratio > _APART
    if too_dark or too_bright:
        raise ValueError(
            f"{path} has values up to {brightest:g}, but the model was trained on pixels from "
            f"{black:g} to {white:g}; scale them to that range"
        )
