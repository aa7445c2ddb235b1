"""The picture files under a folder."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from adl._io.pictures.files import read_pictures

# Such a file must be readable. Any other is skipped, unless it proves to hold an image.
IMAGE_SUFFIXES = {
    *(".avif", ".bmp", ".dcm", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jpeg", ".jpg"),
    *(".jxl", ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tga", ".tif", ".tiff", ".webp"),
}
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


class ImageFile(NamedTuple):
    path: Path
    folders: tuple[str, ...] = ()  # those that lead to it from the folder searched

    @property
    def label(self) -> str | None:
        """The first sub-folder's name, composed, since macOS stores accents apart."""
        return unicodedata.normalize("NFC", self.folders[0]) if self.folders else None


def find_images(folder: Path, other_endings: tuple[str, ...] = ()) -> list[ImageFile]:
    found = list(_walk(folder, (), frozenset(), (*IMAGE_SUFFIXES, *other_endings)))
    if not found:
        raise ValueError(f"{folder} holds no images.")
    return found


def _walk(
    folder: Path, names: tuple[str, ...], ancestors: frozenset[Path], endings: tuple[str, ...]
) -> Iterator[ImageFile]:
    if (place := Path(os.path.realpath(folder))) in ancestors:  # a link back up the tree
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS:
            continue
        path = folder / entry.name
        if path.is_dir() if entry.is_symlink() else entry.is_dir():  # the link may be a loop
            yield from _walk(path, (*names, entry.name), ancestors | {place}, endings)
        elif entry.name.lower().endswith(endings) or _holds_image(path):
            yield ImageFile(path, names)


def _holds_image(file: Path) -> bool:
    try:
        return file.is_file() and bool(read_pictures(file, 1))
    except ValueError:
        return False
