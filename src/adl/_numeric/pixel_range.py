"""Which values stand for black and white in an array of images."""

import numpy as np


def customary_white(brightest: float) -> int:
    return 1 if brightest < 2 else 255 if brightest < 256 else 65535


def pixel_range(images: np.ndarray) -> tuple[float, float]:
    """Arrays that fill no customary range, as from -1 to 1 or 0 to 16, set their own."""
    darkest, brightest = float(images.min()), float(images.max())
    white = customary_white(brightest)
    customary = images.dtype in (np.uint8, np.uint16) or -darkest < white / 4 <= brightest
    return (0, white) if customary else (darkest, brightest)
