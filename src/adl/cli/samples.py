"""The samples that a command's arguments name: image files, folders, or an array file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from adl._io.pictures.finding import ImageFile, find_images
from adl.datasets.folder import find_labelled_images, read_images
from adl.datasets.split import reading

# Names of samples and of their labels, in lower case; "{}" is "train" or "test".
_ARRAY_NAMES = [
    ("x_{}", "y_{}"),
    ("{}_images", "{}_labels"),
    ("x", "y"),
    ("images", "labels"),
    ("data", "target"),
    ("arr_0", "arr_1"),
]


class Samples(NamedTuple):
    X: np.ndarray
    labels: np.ndarray | None
    names: list[str] | range  # paths, or row numbers
    whites: list[int] | None = None  # of image files: the stored value that became 255


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() in (".npz", ".npy") and not path.is_dir()


def read_files(
    inputs: Sequence[Path], image_shape: Sequence[int] | None, n_jobs: int | None, verbose: bool
) -> Samples:
    """There are labels if every image is in a sub-folder of an input."""
    found = [
        file
        for source in inputs
        for file in (find_images(source) if source.is_dir() else [ImageFile(source)])
    ]
    paths, labels = [file.path for file in found], [file.label for file in found]
    images, whites = read_images(paths, image_shape, n_jobs, verbose)
    known = None if None in labels else np.array(labels)
    return Samples(images, known, list(map(str, paths)), whites)


def read_classes(
    folder: Path, image_shape: Sequence[int] | None, n_jobs: int | None, verbose: bool
) -> Samples:
    paths, labels = find_labelled_images(folder)
    images, whites = read_images(paths, image_shape, n_jobs, verbose)
    return Samples(images, labels, list(map(str, paths)), whites)


def read_arrays(path: Path, split: str) -> Samples:
    X: Any
    with path.open("rb") as file, reading(path, "a NumPy file of plain arrays"):
        if path.suffix.lower() == ".npy":
            X, labels = np.lib.format.open_memmap(path, "r"), None
        else:
            arrays = np.lib.npyio.NpzFile(file)
            keys = _choose_keys(arrays.files, split)
            X, labels = (None if key is None else np.asarray(arrays[key]) for key in keys)
    if X is None or X.ndim < 2 or not X.size or X.dtype.kind not in "fiub":
        raise ValueError(f"{path}: the samples must be numbers, in rows or as images")
    if labels is not None:
        if labels.shape not in ((len(X),), (len(X), 1)):
            raise ValueError(f"{path} has {len(X)} samples but labels of shape {labels.shape}")
        labels = np.strings.decode(labels, "utf-8") if labels.dtype.kind == "S" else labels
        labels = labels.ravel()
    return Samples(X, labels, range(len(X)))


def _choose_keys(keys: list[str], split: str) -> tuple[str, str | None]:
    spelled = {key.lower(): key for key in keys}
    for samples, labels in _ARRAY_NAMES:
        if samples.format(split) in spelled:
            return spelled[samples.format(split)], spelled.get(labels.format(split))
    if len(keys) == 1:
        return keys[0], None
    raise ValueError(
        f"it holds {', '.join(keys) or 'nothing'}; expected X and y, or X_{split} and y_{split}"
    )
