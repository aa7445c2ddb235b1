"""Folders of image files, with one sub-folder a class."""

import math
import os
import re
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from adl._core.threads.parallel import for_each
from adl._estimator.progress import progress_bar
from adl._estimator.validation import check_integer, check_memory
from adl._io.pictures.files import read_picture, read_size
from adl._io.pictures.finding import find_images
from adl._io.pictures.picture import Picture
from adl._numeric.resize import resize

_SPLIT_NAME = re.compile(
    r"(.*[\W_])?(train|test|val(id)?|pred)(ing|ation)?([\W_]?(set|data|images))?"
)
_USUAL_PIXELS = 128 * 128
_SIZE_SAMPLES = 25
_DRAFT_MARGIN = 2  # a JPEG is decoded at no less than this many times the final size
_THREADED_BYTES = 2**14  # smaller files are read mostly in Python, which threads slow down
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601


class Folder(NamedTuple):
    """What ``load_folder`` returns."""

    images: np.ndarray
    labels: np.ndarray
    paths: list[Path]


def load_folder(
    path: str | os.PathLike[str],
    *,
    image_shape: Sequence[int] | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Folder:
    """Read the images under a folder, each labelled by the sub-folder that it is in.

    Hidden files and files that are not images are skipped. Images are turned upright, laid on a
    background if transparent, and stretched to one size. A TIFF keeps all its bands or channels.

    Parameters
    ----------
    path : str or path-like
    image_shape : tuple, optional
        (height, width) or (height, width, channels); for new images, pass the model's
        ``image_shape_``. By default the usual size in the folder, shrunk to the area of 128 x 128
        if larger, and colour if any image has some. Only grey and RGB are converted to each other.
    n_jobs : int, optional
        Threads; by default all usable cores.
    verbose : bool
        Show a progress bar.

    Returns
    -------
    images : float32 ndarray of shape (n_images, height, width[, channels])
        White is 255, whatever the files' depth.
    labels : ndarray of str
    paths : list of Path
        Sorted.

    Raises
    ------
    ValueError
        If an image cannot be read, is a stack, has other bands than the rest, or lies in no
        sub-folder; the message names it.
    """
    paths, labels = find_labelled_images(path)
    return Folder(read_images(paths, image_shape, n_jobs, verbose)[0], labels, paths)


def find_labelled_images(path: str | os.PathLike[str]) -> tuple[list[Path], np.ndarray]:
    folder = Path(path).expanduser()
    found = find_images(folder)
    for file in found:
        if not file.folders:
            raise ValueError(
                f"{file.path} has no class: put each image in a sub-folder of {path} "
                "named for its class."
            )
    parts = sorted({file.folders[0] for file in found})
    nested = any(len(file.folders) > 1 for file in found)
    if nested and all(_SPLIT_NAME.fullmatch(name.lower()) for name in parts):
        raise ValueError(
            f"The sub-folders of {path} are parts of a data set, not classes; "
            f"pass one of them, such as {folder / parts[-1]}."
        )
    return [file.path for file in found], np.array([file.label for file in found])


def read_images(
    paths: Sequence[Path], image_shape: Sequence[int] | None, n_jobs: int | None, verbose: bool
) -> tuple[np.ndarray, list[int]]:
    """Decode files into one array, as ``load_folder`` describes, and give each file's white."""
    shape = _usual_size(paths) if image_shape is None else _check_shape(image_shape)
    height, width, *channels = shape
    check_memory((2, len(paths), height, width, *channels), np.float32, "The images")
    images: list[np.ndarray] = []
    whites: list[int] = []
    with progress_bar(len(paths), "Reading", verbose, "image") as bar:

        def keep(read: tuple[np.ndarray, int]) -> None:
            image, white = read
            if not images and image.shape[2] > 3:
                check_memory((2, len(paths), *image.shape), np.float32, "The images")
            whites.append(white)
            images.append(
                image @ _LUMA[:, None] if [image.shape[2], *channels] == [3, 1] else image
            )
            bar.update()

        small = sum(file.stat().st_size - _THREADED_BYTES for file in _sample(paths)) < 0
        threads = 1 if small and n_jobs is None else n_jobs
        for_each(lambda file: _read(file, height, width), paths, threads, keep)
    depth = _common_channels(paths, [image.shape[2] for image in images], channels)
    stack = np.empty((len(paths), height, width, depth), np.float32)
    for place in stack[::-1]:
        place[...] = images.pop()
    return stack if depth > 1 else stack[..., 0], whites


def _common_channels(paths: Sequence[Path], counts: list[int], asked: list[int]) -> int:
    """Grey goes with RGB; other bands only with as many."""
    wanted = asked[0] if asked else counts[0]
    for path, count in zip(paths, counts, strict=True):
        if count != wanted and {count, wanted} != {1, 3}:
            source = "image_shape" if asked else paths[0]
            raise ValueError(f"{path} has {count} channels, but {source} has {wanted}.")
    return max(wanted, *counts)


def _check_shape(image_shape: Sequence[int]) -> list[int]:
    if np.shape(image_shape) not in ((2,), (3,)):
        raise ValueError(
            "image_shape must be (height, width) or (height, width, channels), "
            f"not {image_shape!r}."
        )
    return [check_integer(length, "image_shape") for length in image_shape]


def _sample(paths: Sequence[Path]) -> Sequence[Path]:
    return paths[:: math.ceil(len(paths) / _SIZE_SAMPLES)]


def _usual_size(paths: Sequence[Path]) -> list[int]:
    sizes = [read_size(file) for file in _sample(paths)]
    height, width = map(statistics.median_low, zip(*sizes, strict=True))
    shrink = min(1, math.sqrt(_USUAL_PIXELS / (height * width)))
    return [max(1, round(length * shrink)) for length in (height, width)]


def _read(file: Path, height: int, width: int) -> tuple[np.ndarray, int]:
    """Pixels of shape (height, width, channels) with white at 255, and the file's own white."""
    picture = _flat(read_picture(file, _DRAFT_MARGIN * max(height, width)), file)
    pixels = picture.slices[0]
    if pixels.dtype != np.uint8 or picture.has_alpha:
        pixels = _opaque(picture, file)
    if pixels.shape[:2] != (height, width):
        pixels = resize(pixels.astype(np.float32, copy=False)[None], height, width)[0]
    grey = pixels.shape[2] == 3 and all(
        np.array_equal(pixels[..., 0], pixels[..., i]) for i in (1, 2)
    )
    return np.ascontiguousarray(pixels[..., :1]) if grey else pixels, picture.white


def _flat(picture: Picture, file: Path) -> Picture:
    """One slice, whose bands may be a microscope's channels."""
    n_slices = len(picture.slices)
    if n_slices == 1:
        return picture.in_colour()
    lengths = dict(zip(picture.stack_axes, picture.stack_shape, strict=True))
    if lengths.get("C") != n_slices or picture.n_bands > 1:
        raise ValueError(
            f"{file} is a stack of {n_slices} pictures; save each in a file of its own."
        )
    return Picture(np.moveaxis(picture.slices[..., 0], 0, -1), axes="YXS", bits=picture.bits)


def _opaque(picture: Picture, file: Path) -> np.ndarray:
    samples, white = picture.slices[0], picture.white
    with np.errstate(over="ignore"):
        pixels: np.ndarray = samples.astype(np.float32)
        if white != 255:
            pixels /= white / 255
    if samples.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise ValueError(f"{file} contains NaN or infinity.")
    if picture.has_alpha:
        pixels, opacity = pixels[..., :-1], pixels[..., -1:] / 255
        background = 255 if ((255 - pixels) * opacity).any() else 0  # white marks need black
        pixels = opacity * pixels + (1 - opacity) * background
    return pixels
