"""Restoring a large array in overlapping pieces, so that the working memory is bounded."""

import math
from collections.abc import Callable
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from adl._estimator.progress import progress_bar
from adl._estimator.validation import check_finite
from adl.image.layout import count_axes
from adl.image.settings import Settings

# By the number of axes. A margin holds half a search window and a patch, at the coarsest scale.
_MOST_PIXELS = {1: 2**21, 2: 2**24, 3: 2**23}
_MARGINS = {1: 17_000, 2: 48, 3: 12}
_MOST_VALUES = 2**26  # over all channels


class Span(NamedTuple):
    """A piece along one axis."""

    read: slice
    kept: slice  # of the array
    inner: slice  # the same, of the piece


def _spans(length: int, count: int, margin: int) -> list[Span]:
    spans = []
    for start, stop in pairwise(length * i // count for i in range(count + 1)):
        first = max(start - margin, 0)
        read = slice(first, stop + margin)
        spans.append(Span(read, slice(start, stop), slice(start - first, stop - first)))
    return spans


def cut_into_pieces(shape: tuple[int, ...]) -> list[tuple[Span, ...]]:
    """Of (*spatial, channels). The longest side is cut until a piece is small enough."""
    lengths, n_axes = np.array(shape[:-1]), count_axes(shape[:-1])
    most, margin = min(_MOST_PIXELS[n_axes], _MOST_VALUES // shape[-1]), _MARGINS[n_axes]
    counts = np.ones_like(lengths)
    while math.prod(sides := lengths / counts) > most and sides.max() > 4 * margin:
        counts[sides.argmax()] += 1
    return list(product(*map(_spans, shape, counts.tolist(), [margin] * len(counts))))


def restore_in_pieces(
    restore: Callable[[np.ndarray, Settings, np.ndarray], None],
    pixels: np.ndarray,
    settings: Settings,
    out: np.ndarray,
    label: str,
) -> None:
    """Call ``restore(pixels, settings, out)`` on each piece. ``out`` holds a copy of the pixels."""
    pieces = cut_into_pieces(pixels.shape)
    if len(pieces) == 1:
        restore(pixels, settings, out)
        return
    check_finite(np.array([pixels.min(), pixels.max()]), "image")  # before hours of work
    with progress_bar(len(pieces), label, settings.verbose, "piece") as bar:
        for piece in pieces:
            read, kept, inner = zip(*piece, strict=True)
            restored = np.array(pixels[read])
            restore(pixels[read], settings._replace(verbose=False), restored)
            out[kept] = restored[inner]
            bar.update()
