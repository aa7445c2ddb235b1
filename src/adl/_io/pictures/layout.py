"""Which axes of a file are space, which channels, and which are taken one by one."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adl._io.pictures.arrays import Array
from adl._io.pictures.picture import Picture, TiffForm

SERIES, SPACE, CHANNELS = "T", "X", "C"

_MOST_IMPLIED_CHANNELS = 4
_UNNAMED = "IQ"
_BANDS = "SEC"  # samples, wavelengths, channels: the first that a file has are restored together


class Layout(NamedTuple):
    roles: str  # SERIES, SPACE or CHANNELS for each axis; SERIES if its length is 1
    shape: tuple[int, ...]
    has_alpha: bool | None  # None if the file cannot say

    def lengths(self, role: str) -> tuple[int, ...]:
        return tuple(n for n, own in zip(self.shape, self.roles, strict=True) if own == role)

    def arranged(self, values: NDArray[Any]) -> NDArray[Any]:
        """A view of shape (*series, *space, channels)."""
        ranks = [(SERIES, SPACE, CHANNELS).index(role) for role in self.roles]
        values = values.transpose(np.argsort(ranks, kind="stable"))
        return values if CHANNELS in self.roles else values[..., None]

    def parts(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        """Views of shape (*space, channels), each restored by itself."""
        values = self.arranged(values)
        return [values[index] for index in np.ndindex(self.lengths(SERIES))]


def find_layout(source: Picture | Array, axes: str | None, is_volume: bool = False) -> Layout:
    """From ``axes``, in the file's order, or else from what the file says.

    ``is_volume`` settles a stack of one unnamed axis.
    """
    shape = source.pixels.shape
    order = isinstance(source, Picture) and source.tiff.axis_order
    order = order or tuple(range(len(shape)))
    stored = tuple(shape[axis] for axis in np.argsort(order))
    if axes:
        axes = _padded(axes, stored)
        names = "".join(axes[axis] for axis in order)
    else:
        names = source.axes or _implied_axes(shape)
    names = "".join(name if n > 1 else "T" for name, n in zip(names, shape, strict=True))
    unnamed = [name for name in names if name in _UNNAMED]
    if is_volume and len(unnamed) == 1 and "Z" not in names:
        names = names.replace(unnamed.pop(), "Z")
    if unnamed:
        raise ValueError(
            f"the axes are ambiguous: the shape is {stored}, and the file does not say which are "
            f"space (Z, Y, X), channels (C) or time (T); {_suggestion(stored)}"
        )
    bands = next((names.rfind(name) for name in _BANDS if name in names), -1)
    roles = [SPACE if name in "ZYX" else SERIES for name in names]
    if bands >= 0:
        roles[bands] = CHANNELS
    if SPACE not in roles:  # a single pixel
        roles[shape.index(1)] = SPACE
    if isinstance(source, Picture):
        return Layout("".join(roles), shape, source.has_alpha and roles[-1] == CHANNELS)
    return Layout("".join(roles), shape, False if axes or source.axes else None)


def as_picture(array: Array, layout: Layout) -> Picture:
    """A view of an array of two or three spatial axes, for the picture formats."""
    pixels = layout.arranged(array.pixels)
    names = "T" * layout.roles.count(SERIES) + "ZYX"[-layout.roles.count(SPACE) :] + "S"
    axes = "".join(name for name, n in zip(names, pixels.shape, strict=True) if n > 1)
    n_bands = pixels.shape[-1]
    has_alpha = n_bands == 4 and layout.has_alpha is None and pixels.dtype == np.uint8
    options = {
        "photometric": "rgb" if n_bands - has_alpha == 3 else "minisblack",
        "planarconfig": "contig" if n_bands > 1 else None,
        "metadata": {"axes": axes},
    }
    return Picture(pixels.squeeze(), axes=axes, has_alpha=has_alpha, tiff=TiffForm(options))


def _padded(axes: str, shape: tuple[int, ...]) -> str:
    """Axes of length 1 need no letter."""
    if len(axes) == len(shape):
        return axes
    if len(axes) != sum(n > 1 for n in shape):
        raise ValueError(f"--axes {axes} names {len(axes)} axes, but the shape is {shape}")
    letters = iter(axes)
    return "".join(next(letters) if n > 1 else "T" for n in shape)


def _implied_axes(shape: tuple[int, ...]) -> str:
    """A signal, picture or volume if all axes are long; a colour picture if the third is not."""
    short = [n <= _MOST_IMPLIED_CHANNELS for n in shape if n > 1]
    if short == [False, False, True]:
        return _padded("YXC", shape)
    if not short:
        return "T" * len(shape)
    if len(short) == 1 or (len(short) <= 3 and not any(short)):
        return _padded("ZYX"[-len(short) :], shape)
    return "Q" * len(shape)


def _suggestion(shape: tuple[int, ...]) -> str:
    long = [n for n in shape if n > 1]
    colour = long[-1] <= _MOST_IMPLIED_CHANNELS
    if len(long) == 2:
        signals = "XC" if colour else "CX"
        return f"give --axes {signals} for a signal in several channels, or YX for a picture"
    last = "YXC" if colour else "YX"
    volume, apart = (f"{depth}{last}".rjust(len(long), "T") for depth in ("Z", ""))
    if len(volume) > len(long):
        return "name them with --axes"
    bands = "" if colour else f", {'CYX'.rjust(len(long), 'T')} for bands"
    return f"give --axes {volume} for a volume{bands}, or {apart} for separate pictures"
