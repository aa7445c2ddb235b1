"""The USPS handwritten digits."""

import os
from http.client import HTTPException
from pathlib import Path

import numpy as np
from sklearn.datasets import fetch_openml, load_svmlight_file

from adl.datasets.split import Split, joined, labelled, read_npz, reading

_OPENML_ID = 41082
_PIXELS = 256
# How many of each digit the standard parts hold.
_TRAIN_COUNTS = [1194, 1005, 731, 658, 652, 556, 664, 645, 542, 644]
_TEST_COUNTS = [359, 264, 198, 166, 200, 160, 170, 147, 166, 177]
_TRAIN_NAMES = ("zip.train.gz", "zip.train", "usps.bz2", "usps")
_TEST_NAMES = ("zip.test.gz", "zip.test", "usps.t.bz2", "usps.t")
_ADVICE = (
    "Get zip.train.gz and zip.test.gz (the ZIP code data of 'The Elements of Statistical "
    "Learning'), or LIBSVM's usps.bz2 and usps.t.bz2, and pass their folder to load_usps."
)


def load_usps(
    path: str | os.PathLike[str] | None = None, *, data_home: str | os.PathLike[str] | None = None
) -> Split:
    """The USPS digits (Hull, 1994) in the standard split: 7,291 to train on and 2,007 to test.

    Parameters
    ----------
    path : str or path-like, optional
        A folder that holds ``zip.train`` and ``zip.test`` (plain or .gz), LIBSVM's ``usps`` and
        ``usps.t`` (plain or .bz2), or ``usps.npz``; or one of those files. By default the data is
        downloaded from OpenML, once.
    data_home : str or path-like, optional
        Where scikit-learn keeps the download; by default ``~/scikit_learn_data``.

    Returns
    -------
    Split
        16 x 16 pixels a row, from -1 to 1, and the digits 0 to 9.

    Raises
    ------
    OSError
        If the files are missing, or the download fails.
    ValueError
        If a file is not USPS data.
    """
    if path is None:
        return _download(data_home)
    given = Path(path).expanduser()
    if not given.exists():
        raise FileNotFoundError(f"{given} does not exist. {_ADVICE}")
    folder = given if given.is_dir() else given.parent
    train, test = _find(folder, _TRAIN_NAMES, given), _find(folder, _TEST_NAMES, given)
    if train and test and given in (folder, train, test):
        return joined(_read_text(train), _read_text(test))
    archive = folder / "usps.npz" if given.is_dir() else given
    if archive.suffix.lower() != ".npz" or not archive.is_file():
        raise FileNotFoundError(f"Found no pair of USPS files at {given}. {_ADVICE}")
    split = read_npz(archive)
    with reading(archive, "USPS digits"):
        return joined(_digits(*split[:2]), _digits(*split[2:]))


def _find(folder: Path, names: tuple[str, ...], given: Path) -> Path | None:
    files = [folder / name for name in names if (folder / name).is_file()]
    return given if given in files else next(iter(files), None)


def _read_text(file: Path) -> tuple[np.ndarray, np.ndarray]:
    if file.name.startswith("usps"):
        with reading(file, "USPS digits in LIBSVM's format"):
            X, y = load_svmlight_file(file, n_features=_PIXELS, zero_based=False)
            return _digits(X.toarray(), y - 1)
    with reading(file, f"lines of a digit and {_PIXELS} pixels, separated by spaces"):
        table = np.loadtxt(file, ndmin=2, encoding="utf-8-sig")
        return _digits(table[:, 1:], table[:, 0])


def _digits(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    X, y = labelled(X, y)
    if X.shape[1] != _PIXELS:
        raise ValueError(f"its samples have {X.shape[1]} pixels, not {_PIXELS}.")
    if not np.isin(y, range(10)).all():
        raise ValueError("its labels are not the digits 0 to 9.")
    return X, y


def _download(data_home: str | os.PathLike[str] | None) -> Split:
    try:
        X, labels = fetch_openml(
            data_id=_OPENML_ID,
            data_home=data_home,
            return_X_y=True,
            as_frame=False,
            parser="liac-arff",  # the other parser needs pandas
        )
    except (OSError, HTTPException, ValueError) as error:
        raise OSError(f"Could not download USPS from OpenML ({error}). {_ADVICE}") from error
    y, cut = labels.astype(np.int64) - 1, sum(_TRAIN_COUNTS)  # OpenML counts classes from 1
    counts = [[(part == digit).sum() for digit in range(10)] for part in (y[:cut], y[cut:])]
    if counts != [_TRAIN_COUNTS, _TEST_COUNTS]:
        raise OSError(f"OpenML's copy of USPS is not in the standard order. {_ADVICE}")
    return joined(_digits(X[:cut], y[:cut]), _digits(X[cut:], y[cut:]))
