"""Keeping new samples in the unit of the images that a model was trained on."""

from pathlib import Path
from typing import Any

import numpy as np

from adl._pixel_range import customary_white

_BRIGHTER = 16  # times white: no longer the same unit


def to_model_range(model: Any, images: np.ndarray) -> None:
    """Rescale, in place, images whose white is 255."""
    black = getattr(model, "black_", 0)
    white = getattr(model, "white_", customary_white(getattr(model, "pixel_unit_", 255)))
    if (black, white) != (0, 255):
        images *= (white - black) / 255
        images += black


def check_range(model: Any, X: np.ndarray, path: Path) -> None:
    """Refuse arrays that are plainly in another unit than the training images."""
    if not hasattr(model, "white_"):
        return
    black, white, brightest = getattr(model, "black_", 0), model.white_, float(X.max())
    too_dark = X.dtype.kind == "f" and 0 < brightest <= 1 and white >= 255
    if too_dark or brightest - black > _BRIGHTER * (white - black) > 0:
        raise ValueError(
            f"{path} has values up to {brightest:g}, but the model was trained on pixels from "
            f"{black:g} to {white:g}; scale them to that range"
        )
