"""Face data sets in the MATLAB files that are passed around."""

import math
import os
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse

from adl._estimator.validation import Seed, as_generator, check_integer
from adl.datasets.split import Split, joined, labelled, read_npz, reading

# Names of samples and labels. A layout of two pairs comes with its split.
_LAYOUTS = (
    (("NewTrain_DAT", "trainlabels"), ("NewTest_DAT", "testlabels")),
    (("Train_DAT", "trainlabels"), ("Test_DAT", "testlabels")),
    (("fea", "gnd"),),
    (("X", "Y"),),
)
_OBLONG_IMAGES = {60 * 43: (60, 43), 192 * 168: (192, 168), 112 * 92: (112, 92)}  # AR, Yale B, ORL


def load_faces(
    path: str | os.PathLike[str],
    *,
    train_per_class: int | None = None,
    image_shape: Sequence[int] | None = None,
    random_state: Seed = 0,
) -> Split:
    """Read your own copy of a face data set, such as AR, Extended Yale B or ORL.

    Parameters
    ----------
    path : str or path-like
        A .mat file that holds ``fea`` and ``gnd``; ``X`` and ``Y``; or ``NewTrain_DAT``,
        ``NewTest_DAT`` (with or without "New"), ``trainlabels`` and ``testlabels``. Or an .npz
        file of the four arrays of a `Split`, which are taken as they are.
    train_per_class : int, optional
        For a file with no split of its own, how many random images of each person to train on.
        By default half of them.
    image_shape : (height, width), optional
        Needed to turn MATLAB's pixel order into NumPy's, unless images are square, 60 x 43,
        112 x 92 or 192 x 168. Features of any other number stay in their order.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    Split
        Pixel values and labels are the file's.

    Raises
    ------
    FileNotFoundError
    ValueError
        If the file is damaged or has none of these layouts.
    """
    file = Path(path).expanduser()
    if not file.is_file():
        raise FileNotFoundError(
            f"{file} is not a file. Face data may not be passed on, so it is never downloaded: "
            "get a copy from its owners, and give the path of the .mat file."
        )
    if file.suffix.lower() == ".npz":
        return read_npz(file)
    with reading(file, "a MATLAB file of faces"):
        parts = [(_row_major(X, image_shape), y) for X, y in _read_mat(file)]
        if len(parts) == 2:
            return joined(*parts)
    return _random_split(*parts[0], train_per_class, as_generator(random_state))


def load_ar(path: str | os.PathLike[str]) -> Split:
    """The AR faces (Martinez and Benavente, 1998) from your ``AR_DAT.mat``; see `load_faces`."""
    return load_faces(path)


def load_yaleb(
    path: str | os.PathLike[str], *, train_per_class: int = 10, random_state: Seed = 0
) -> Split:
    """Extended Yale B (Lee et al., 2005) from your ``YaleB_32x32.mat``; see `load_faces`."""
    return load_faces(path, train_per_class=train_per_class, random_state=random_state)


def _read_mat(file: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    with file.open("rb") as stream:
        if scipy.io.matlab.matfile_version(stream)[0] == 2:
            raise ValueError("it is in the 7.3 format. Save it again in MATLAB with -v7.")
        with warnings.catch_warnings():  # either kind of sparse matrix will do
            warnings.filterwarnings("ignore", "(?s).*spmatrix", DeprecationWarning)
            arrays = scipy.io.loadmat(stream)
    for layout in _LAYOUTS:
        if all(name in arrays for pair in layout for name in pair):
            return [_samples(arrays[X], arrays[y], len(layout) == 2) for X, y in layout]
    held = ", ".join(name for name in arrays if not name.startswith("__")) or "nothing"
    known = "; ".join(", ".join(name for pair in layout for name in pair) for layout in _LAYOUTS)
    raise ValueError(f"it holds {held}, but needs one of these sets: {known}.")


def _samples(X: np.ndarray, y: np.ndarray, in_columns: bool) -> tuple[np.ndarray, np.ndarray]:
    """The labels' number tells rows from columns; ``in_columns`` decides for a square matrix."""
    X, y = (scipy.sparse.csr_array(a).toarray() if scipy.sparse.issparse(a) else a for a in (X, y))
    transposed = X.shape[-1] == y.size and (in_columns or len(X) != y.size)
    return labelled(X.T if transposed else X, y)


def _row_major(X: np.ndarray, image_shape: Sequence[int] | None) -> np.ndarray:
    size = X.shape[1]
    if image_shape is None:
        image_shape = _OBLONG_IMAGES.get(size, (math.isqrt(size),) * 2)
        if math.prod(image_shape) != size:
            return X
    if np.shape(image_shape) != (2,) or np.prod(image_shape) != size:
        raise ValueError(f"its images have {size} pixels, but image_shape is {image_shape!r}.")
    return X.reshape(len(X), *image_shape[::-1]).transpose(0, 2, 1).reshape(X.shape)


def _random_split(
    X: np.ndarray, y: np.ndarray, per_class: int | None, rng: np.random.Generator
) -> Split:
    train = np.zeros(len(y), bool)
    for label in np.unique(y):
        rows = np.flatnonzero(y == label)
        count = (len(rows) + 1) // 2
        if per_class is not None:
            count = check_integer(per_class, "train_per_class")
        train[rng.permutation(rows)[:count]] = True
    if train.all():
        raise ValueError("No image is left to test on; lower train_per_class.")
    return Split(X[train], y[train], X[~train], y[~train])
