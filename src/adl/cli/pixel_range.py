"""Which values stand for black and white in the samples that a model was trained on."""

from pathlib import Path
from typing import Any

import numpy as np

_BRIGHTER = 16  # times white: no longer the same unit


def record_range(model: Any, images: np.ndarray, from_files: bool) -> None:
    """Arrays that fill no customary range, as from -1 to 1 or 0 to 16, set their own."""
    darkest, brightest = (0, 255) if from_files else (float(images.min()), float(images.max()))
    white = _customary_white(brightest)
    customary = images.dtype in (np.uint8, np.uint16) or -darkest < white / 4 <= brightest
    model.black_, model.white_ = (0, white) if customary else (darkest, brightest)


def to_model_range(model: Any, images: np.ndarray) -> None:
    """Rescale, in place, images whose white is 255."""
    black = getattr(model, "black_", 0)
    white = getattr(model, "white_", _customary_white(getattr(model, "pixel_unit_", 255)))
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


def _customary_white(brightest: float) -> int:
    return 1 if brightest < 2 else 255 if brightest < 256 else 65535
