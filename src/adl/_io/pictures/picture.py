"""A decoded picture: pixels with named axes, and what is needed to write them back."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_PIXELS = 80_000_000  # in one slice
SIDEWAYS = (5, 6, 7, 8)  # EXIF orientations


@dataclass(frozen=True)
class TiffForm:
    """How a TIFF stored a picture. Reading undoes these choices, and writing makes them again."""

    options: dict[str, Any] = field(default_factory=dict)  # of tifffile.TiffWriter.write
    axis_order: tuple[int, ...] | None = None  # the stored axis behind each of the picture's
    orientation: int = 1
    inverted: bool = False  # 0 was white
    premultiplied: bool = False
    alpha_band: int = -1
    from_booleans: bool = False  # tifffile's way to save them, in which True shows as black
    byteorder: Any = None
    bigtiff: bool = False
    ome: str | None = None  # XML with one Image for each picture of the file
    masks: tuple[NDArray[np.bool_], ...] = ()  # pages that say which pixels hold data


@dataclass(frozen=True)
class Picture:
    """Upright pixels of shape (..., height, width) or (..., height, width, bands).

    ``axes`` names each axis by tifffile's letter: first any of a stack (T time, Z depth, C channel,
    I or Q unknown), then Y and X, then S if a pixel has several bands. If it is not given, there is
    no stack and the last of two or four bands is opacity.
    """

    pixels: NDArray[Any]
    profile: bytes | None = None  # ICC
    dpi: tuple[float, float] | None = None  # across, down
    axes: str = ""
    has_alpha: bool = False  # the last band is opacity
    bits: int | None = None  # if fewer than the dtype has
    colormap: NDArray[np.uint16] | None = None  # (3, levels): the colours that show intensities
    no_data: float | None = None  # the value that a map has where nothing was measured
    exif: bytes = b""  # as in a JPEG, and true of the upright pixels
    tiff: TiffForm = field(default_factory=TiffForm)

    def __post_init__(self) -> None:
        if not self.axes:
            object.__setattr__(self, "axes", "YXS"[: self.pixels.ndim])
            object.__setattr__(self, "has_alpha", self.pixels.shape[2:] in ((2,), (4,)))

    @property
    def stack_axes(self) -> str:
        return self.axes[: self.axes.index("Y")]

    @property
    def stack_shape(self) -> tuple[int, ...]:
        return self.pixels.shape[: len(self.stack_axes)]

    @property
    def size(self) -> tuple[int, ...]:
        """Height and width."""
        return self.pixels.shape[len(self.stack_axes) :][:2]

    @property
    def n_bands(self) -> int:
        return self.pixels.shape[-1] if self.axes.endswith("S") else 1

    @property
    def slices(self) -> NDArray[Any]:
        """The pixels as (slices, height, width, bands)."""
        return self.pixels.reshape(-1, *self.size, self.n_bands)

    @property
    def white(self) -> int:
        if self.pixels.dtype.kind == "f":
            return 1
        return 2**self.bits - 1 if self.bits else int(np.iinfo(self.pixels.dtype).max)

    def within_depth(self) -> "Picture":
        return replace(self, pixels=np.minimum(self.pixels, self.white)) if self.bits else self

    def in_stored_order(self, pixels: NDArray[Any]) -> NDArray[Any]:
        order = self.tiff.axis_order
        return pixels if order is None else pixels.transpose(np.argsort(order))

    def in_colour(self) -> "Picture":
        """With the colormap applied, if there is one."""
        if self.colormap is None:
            return self
        pixels = look_up(self.slices[..., 0], self.colormap)
        pixels = pixels.reshape(*self.stack_shape, *self.size, 3)
        return Picture(pixels, self.profile, self.dpi, self.stack_axes + "YXS", exif=self.exif)


def look_up(indices: NDArray[Any], colormap: NDArray[np.uint16]) -> NDArray[np.uint8]:
    """8-bit RGB on a new last axis. Some programs fill a 16-bit colormap with 8-bit values."""
    return (colormap >> 8 * int(colormap.max() > 255)).astype(np.uint8).T[indices]


def turn(pixels: NDArray[Any], y_axis: int, orientation: object) -> NDArray[Any]:
    """Apply an EXIF orientation, 1 to 8; any other value leaves the pixels as they are."""
    if orientation in SIDEWAYS:
        pixels = pixels.swapaxes(y_axis, y_axis + 1)
    if orientation in (2, 3, 6, 7):
        pixels = np.flip(pixels, y_axis + 1)
    if orientation in (3, 4, 7, 8):
        pixels = np.flip(pixels, y_axis)
    return pixels


def upright_dpi(dpi: Any, orientation: object) -> tuple[float, float] | None:
    """A resolution of 1 is the usual way to state none."""
    if not dpi or not all(1 < dots < np.inf for dots in dpi):
        return None
    across, down = map(float, dpi)
    return (down, across) if orientation in SIDEWAYS else (across, down)


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width}x{height} is past the limit of {MAX_PIXELS:,} pixels")
