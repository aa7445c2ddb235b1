"""Orthogonal matching pursuit."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from adl._core import kernels
from adl._estimator.validation import (
    as_rows,
    check_integer,
    check_number,
    check_option,
    raise_not_finite,
    read_rows,
    unmasked,
    working_dtype,
)
from adl.coding.collect import ChunkCoder, collect_codes
from adl.coding.dictionary import Dictionary

SELECTIONS = ("omp", "ols")


class Pursuit(NamedTuple):
    """Add atoms until there are ``limit``, or the residual's norm is within ``bound``."""

    limit: int
    bound: float
    least_squares: bool


def check_pursuit(
    n_nonzero_coefs: int | None, max_residual: float | None, selection: str, shape: tuple[int, ...]
) -> Pursuit:
    """``shape`` is the dictionary's. With neither limit given, take a tenth of the features."""
    check_option(selection, "selection", SELECTIONS)
    n_atoms, n_features = shape
    bound = 0.0 if max_residual is None else check_number(max_residual, "max_residual")
    if n_nonzero_coefs is not None:
        limit = check_integer(n_nonzero_coefs, "n_nonzero_coefs", high=n_atoms)
    else:
        limit = max(1, n_features // 10) if max_residual is None else n_atoms
    return Pursuit(min(limit, n_atoms, n_features), bound, selection == "ols")


def check_mask(mask: ArrayLike | None, X: np.ndarray) -> np.ndarray | None:
    """A boolean array of X's shape, which may be a broadcast view."""
    if mask is None:
        return None
    observed = np.asarray(unmasked(mask, "mask"))
    if observed.shape not in (X.shape, X.shape[1:]):
        raise ValueError(f"mask has shape {observed.shape}; expected {X.shape} or {X.shape[1:]}.")
    if observed.dtype != bool:
        if observed.dtype.kind not in "fiu" or ((observed != 0) & (observed != 1)).any():
            raise ValueError("mask must be boolean, or hold only 0 and 1; True is observed.")
        observed = observed != 0
    return np.broadcast_to(observed, X.shape)


def _costs(D: Dictionary, steps: int, least_squares: bool) -> tuple[float, float, float]:
    """A signal's cost with a Gram matrix and without, and a call's for rereading the atoms.

    In float32 multiply-adds, as fitted to timings of random shapes.
    """
    m, d, words = D.n_atoms, D.n_features, D.dtype.itemsize // 4
    product, choice = (m * d * words, 1.8 * m) if least_squares else (m * d, m)
    with_gram = 0.8 * m * d * words + steps * (1900 + choice * (7 + 0.4 * steps) + 2 * steps**2)
    without = steps * (3200 + 0.9 * product + 11 * choice + (d * words + 80) * (14 + 2 * steps))
    return with_gram, without, steps * product


def omp_coder(
    X: np.ndarray,
    D: Dictionary,
    pursuit: Pursuit,
    mask: np.ndarray | None,
    n_jobs: int | None,
    handicaps: np.ndarray | None = None,
) -> ChunkCoder:
    """The coder of checked arguments.

    Under a mask, each atom competes as if its handicap were added to the square of each entry.
    """
    unit = D.unit
    atoms, least_squares = unit.atoms, pursuit.least_squares
    steps = pursuit.limit if pursuit.bound == 0 else min(pursuit.limit, 4 + D.n_features // 16)
    gram_cost, direct_cost, reading = _costs(D, steps, least_squares)
    saving = len(X) * (direct_cost - gram_cost) + reading
    gram = unit.gram(saving, n_jobs) if mask is None else None
    coarse = singles = None
    if gram is None:
        singles = None if least_squares else unit.singles
    elif kernels.omp.screens(D.n_atoms, steps, least_squares, atoms.itemsize == 4):
        coarse = unit.coarse_gram
    squares = None
    if mask is not None:
        squares = np.square(atoms if singles is None else singles)
        if handicaps is not None:
            squares += handicaps[:, None]
        squares = squares.view(np.uint8)

    def encode(rows: slice, *code: np.ndarray) -> None:
        block = read_rows(X, rows, D.dtype, None)
        observed = None if mask is None else read_rows(mask, rows, bool, None).view(np.uint8)
        if gram is None:
            code[2][:], unfinished = ~0, len(block)
        else:
            unfinished = kernels.omp.with_gram(block, atoms, gram, coarse, *pursuit, *code)
        if unfinished > 0:
            unfinished = kernels.omp.without_gram(
                block, atoms, D.precision, singles, observed, squares, *pursuit, *code
            )
        if unfinished < 0:
            raise_not_finite(block if mask is None else block[mask[rows]], atoms)
        D.from_unit(*code)

    return ChunkCoder(
        encode,
        (len(X), D.n_atoms),
        D.dtype,
        row_limit=pursuit.limit,
        usually_full=pursuit.bound == 0 and pursuit.limit < D.n_features,
        row_cost=direct_cost if gram is None else gram_cost,
        row_bytes=D.n_features * D.dtype.itemsize,
        least_rows=min(max(len(X) // 8, 12), 128) if gram is None else 512,
        n_features=D.n_features,
    )


def omp(
    X: ArrayLike,
    D: ArrayLike,
    *,
    n_nonzero_coefs: int | None = None,
    max_residual: float | None = None,
    selection: str = "omp",
    mask: ArrayLike | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> csr_array:
    """Code each row x of X by orthogonal matching pursuit.

    Atoms are added one at a time, and the code z refitted to minimise ``|x - zD|``, until either
    limit is reached or no atom helps (Batch OMP: Rubinstein, Zibulevsky and Elad, 2008).

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        Read a chunk at a time, so a memmap of any numeric dtype is never copied whole.
    D : array-like of shape (n_atoms, n_features)
        Atoms of any length: they compete at length one, and the codes apply to D as given.
    n_nonzero_coefs : int, optional
        The most atoms in a code. With neither limit given, a tenth of the features.
    max_residual : float, optional
        Stop once ``|x - zD|``, a norm and not its square, is within this.
    selection : {"omp", "ols"}
        Take the atom most correlated with the residual, or the one that lowers it most
        (orthogonal least squares).
    mask : array-like of bool, shape (n_samples, n_features) or (n_features,), optional
        True where an entry is observed. The others are ignored and may be NaN. Atoms compete at
        length one over each signal's observed entries, where its residual is measured too.
    n_jobs : int, optional
        Threads; by default all usable cores.
    verbose : bool
        Show a progress bar.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_samples, n_atoms)
        float32 if X is, else float64.
    """
    X = as_rows(X)
    dictionary = Dictionary.for_signals(D, X, working_dtype(X))
    pursuit = check_pursuit(n_nonzero_coefs, max_residual, selection, dictionary.atoms.shape)
    coder = omp_coder(X, dictionary, pursuit, check_mask(mask, X), n_jobs)
    return collect_codes(coder, n_jobs=n_jobs, verbose=verbose)
