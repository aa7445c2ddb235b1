"""A labelled data set in two parts, and the checks that all its readers share."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.io.matlab import MatReadError

from adl._estimator.validation import as_matrix

_DAMAGE = (
    *(EOFError, IndexError, OSError, TypeError, ValueError),
    *(MatReadError, zipfile.BadZipFile, zlib.error),
)


class Split(NamedTuple):
    """Samples as float64 rows, with an image's pixels row by row, and their labels."""

    X_train: np.ndarray
    y_train: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


@contextmanager
def reading(file: Path, expected: str) -> Iterator[None]:
    """Turn whatever a reader raises about the content into one error that names the file."""
    try:
        yield
    except PermissionError:
        raise
    except _DAMAGE as error:
        raise ValueError(f"Cannot read {file} as {expected}: {error}") from None


def labelled(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Finite rows, and a whole number or a string for each."""
    X = as_matrix(X, "the sample matrix", np.float64)
    if y.size != len(X) or y.size != max(y.shape, default=1):
        raise ValueError(f"it has {len(X)} samples, but labels of shape {y.shape}.")
    if y.dtype.kind == "U":
        return X, y.ravel()
    if y.dtype.kind not in "fiub" or not (np.isfinite(y) & (y == np.rint(y))).all():
        raise ValueError("its labels are not all whole numbers.")
    return X, y.ravel().astype(np.int64)


def joined(train: tuple[np.ndarray, np.ndarray], test: tuple[np.ndarray, np.ndarray]) -> Split:
    if (sizes := (train[0].shape[1], test[0].shape[1]))[0] != sizes[1]:
        raise ValueError(f"training samples have {sizes[0]} features, test samples {sizes[1]}.")
    return Split(*train, *test)


def read_npz(file: Path) -> Split:
    with reading(file, f"a NumPy archive of {', '.join(Split._fields)}"), file.open("rb") as stream:
        arrays = np.lib.npyio.NpzFile(stream)
        if missing := [name for name in Split._fields if name not in arrays]:
            raise ValueError(f"it lacks {', '.join(missing)}.")
        X_train, y_train, X_test, y_test = (arrays[name] for name in Split._fields)
        return joined(labelled(X_train, y_train), labelled(X_test, y_test))
