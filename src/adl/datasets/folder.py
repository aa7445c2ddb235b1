"""Folders of image files, with one sub-folder a class."""

import math
import os
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from adl._core.threads import for_each
from adl._image_files import read_picture
from adl._progress import progress_bar
from adl._resize import resize
from adl._validation import check_integer, check_memory

# Such a file must be readable. Any other is skipped, unless it proves to hold an image.
_IMAGE_SUFFIXES = {
    *(".avif", ".bmp", ".dcm", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jpeg", ".jpg"),
    *(".jxl", ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tga", ".tif", ".tiff", ".webp"),
}
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
_SPLIT_NAMES = {"train", "training", "test", "testing", "val", "valid", "validation"}
_USUAL_PIXELS = 128 * 128
_SIZE_SAMPLES = 25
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
    background if transparent, and stretched to one size.

    Parameters
    ----------
    path : str or path-like
    image_shape : tuple, optional
        (height, width) or (height, width, channels), with 1 or 3 channels; for new images, pass
        the model's ``image_shape_``. By default the usual size in the folder, shrunk to the area
        of 128 x 128 if larger, and colour if any image has some.
    n_jobs : int, optional
        Threads; by default all usable cores.
    verbose : bool
        Show a progress bar.

    Returns
    -------
    images : float32 ndarray of shape (n_images, height, width[, 3])
        White is 255, whatever the files' depth.
    labels : ndarray of str
    paths : list of Path
        Sorted.

    Raises
    ------
    ValueError
        If an image cannot be read, or lies in no sub-folder; the message names it.
    """
    paths = find_images(path)
    labels = [class_of(file, path) for file in paths]
    if None in labels:
        raise ValueError(
            f"{paths[labels.index(None)]} has no class: put each image in a sub-folder of {path} "
            "named for its class."
        )
    nested = all(len(file.relative_to(path).parts) > 2 for file in paths)
    if nested and {str(label).lower() for label in labels} <= _SPLIT_NAMES:
        raise ValueError(
            f"The sub-folders of {path} are parts of a data set, not classes; "
            f"pass one of them, such as {Path(path, str(labels[-1]))}."
        )
    return Folder(read_images(paths, image_shape, n_jobs, verbose), np.array(labels), paths)


def find_images(folder: str | os.PathLike[str]) -> list[Path]:
    paths = list(_walk(Path(folder), frozenset()))
    if not paths:
        raise ValueError(f"{folder} holds no images.")
    return paths


def class_of(file: Path, folder: str | os.PathLike[str]) -> str | None:
    """The first sub-folder's name, composed, since macOS stores accents apart."""
    parts = file.relative_to(folder).parts
    return unicodedata.normalize("NFC", parts[0]) if len(parts) > 1 else None


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    if (place := folder.resolve()) in ancestors:  # a link back up the tree
        return
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS:
            continue
        if entry.is_dir():
            yield from _walk(entry, ancestors | {place})
        elif entry.suffix.lower() in _IMAGE_SUFFIXES or _holds_image(entry):
            yield entry


def _holds_image(file: Path) -> bool:
    try:
        return file.is_file() and bool(read_picture(file))
    except ValueError:
        return False


def read_images(
    paths: Sequence[Path], image_shape: Sequence[int] | None, n_jobs: int | None, verbose: bool
) -> np.ndarray:
    """Decode files into one array, as ``load_folder`` describes."""
    shape = _usual_size(paths) if image_shape is None else _check_shape(image_shape)
    height, width, *channels = shape
    check_memory((2, len(paths), height, width, *channels), np.float32, "The images")
    images: list[np.ndarray] = []
    with progress_bar(len(paths), "Reading", verbose, "image") as bar:

        def keep(image: np.ndarray) -> None:
            images.append(
                image @ _LUMA[:, None] if [image.shape[2], *channels] == [3, 1] else image
            )
            bar.update()

        for_each(lambda file: resize(_read(file)[None], height, width)[0], paths, n_jobs, keep)
    depth = max(*channels, 1, *(image.shape[2] for image in images))
    stack = np.stack([np.broadcast_to(image, (height, width, depth)) for image in images])
    return stack if depth == 3 else stack[..., 0]


def _check_shape(image_shape: Sequence[int]) -> list[int]:
    if np.shape(image_shape) not in ((2,), (3,)) or list(image_shape[2:]) not in ([], [1], [3]):
        raise ValueError(
            "For image files, image_shape must be (height, width) or (height, width, channels) "
            f"with 1 or 3 channels, not {image_shape!r}."
        )
    return [check_integer(length, "image_shape") for length in image_shape]


def _usual_size(paths: Sequence[Path]) -> list[int]:
    sample = paths[:: math.ceil(len(paths) / _SIZE_SAMPLES)]
    sizes = [read_picture(file).pixels.shape[:2] for file in sample]
    height, width = np.quantile(sizes, 0.5, axis=0, method="lower").tolist()
    shrink = min(1, math.sqrt(_USUAL_PIXELS / (height * width)))
    return [max(1, round(length * shrink)) for length in (height, width)]


def _read(file: Path) -> np.ndarray:
    """Opaque pixels of shape (height, width, 1 or 3), with white at 255."""
    picture = read_picture(file)
    samples = np.atleast_3d(picture.pixels)
    white = np.iinfo(samples.dtype).max if samples.dtype.kind in "iu" else 1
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
    grey = all(np.array_equal(pixels[..., 0], pixels[..., i]) for i in range(1, pixels.shape[2]))
    return np.ascontiguousarray(pixels[..., :1]) if grey else pixels
