"""Analysis coding: multiply by the dictionary, then threshold."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from adl._core import kernels, tuning
from adl._core.threads.parallel import for_each, row_chunks
from adl._estimator.validation import (
    as_rows,
    check_integer,
    check_number,
    check_same_features,
    raise_not_finite,
    read_rows,
    working_dtype,
)
from adl._numeric.linalg import row_norms
from adl.coding.collect import Plan, collect_codes

_THIN = 32  # a product with no more rows on one side may not reach BLAS


class Threshold(NamedTuple):
    """Keep the ``k`` largest scores or, if ``k`` is 0, shrink all by ``alpha``."""

    k: int
    alpha: float


def check_threshold(n_nonzero_coefs: int | None, alpha: float | None, n_atoms: int) -> Threshold:
    """With neither given, keep a tenth of the atoms."""
    if alpha is not None and n_nonzero_coefs is not None:
        raise ValueError("Give n_nonzero_coefs or alpha, not both.")
    if alpha is not None:
        return Threshold(0, check_number(alpha, "alpha"))
    if n_nonzero_coefs is None:
        return Threshold(max(1, n_atoms // 10), 0.0)
    return Threshold(check_integer(n_nonzero_coefs, "n_nonzero_coefs", high=n_atoms), 0.0)


def _shortlist_dtype(W: np.ndarray, n_rows: int, k: int) -> type | None:
    """The lower precision in which to shortlist the atoms, if that is faster."""
    n_atoms, n_features = W.shape
    if k == 0 or n_rows < tuning.FEW_ROWS:
        return None
    # Rounding grows with the features, and with it the shortlist.
    usable: dict[type, bool] = {
        np.int16: n_features <= 2048 and kernels.screened_top_k.integers_are_fast(),
        np.float32: n_features <= 32768,
    }
    for dtype, atoms_per_kept, least_features in tuning.SHORTLISTS[W.itemsize]:
        if usable[dtype] and n_atoms >= atoms_per_kept * (k + 4) and n_features >= least_features:
            return dtype
    return None


def _by_atoms(
    block: np.ndarray, W: np.ndarray, threshold: Threshold, n_jobs: int | None, *code: np.ndarray
) -> bool:
    """Code rows that are too few to share among threads, by sharing the atoms."""
    scores = np.empty((len(block), len(W)), W.dtype)
    for_each(
        lambda atoms: kernels.analysis.score_atoms(block, W, atoms.start, atoms.stop, scores),
        row_chunks(len(W), (len(block) + tuning.READING_COST) * W.shape[1]),
        n_jobs,
    )
    return kernels.analysis.encode_scores(scores, *threshold, *code)


def _suits_blas_by_columns(X: np.ndarray, rows: slice, W: np.ndarray) -> bool:
    """Whether rows stored by columns need no copy.

    BLAS repacks both sides of a large product, so it rounds the same in either layout.
    """
    if not isinstance(X, np.ndarray):
        return False
    row_step, column_step = X.strides
    if row_step != W.itemsize or X.dtype != W.dtype or not X.flags.aligned:
        return False
    n_rows = min(rows.stop - rows.start, 256)
    large = n_rows * W.size > 2**20 and min(n_rows, len(W)) > _THIN
    return large and len(X) <= column_step // row_step < 2**31


def threshold_codes(
    X: np.ndarray,
    W: np.ndarray,
    threshold: Threshold,
    *,
    sparse: bool,
    n_jobs: int | None,
    verbose: bool = False,
) -> Any:
    """Code rows that ``as_rows`` has passed."""
    dtype = working_dtype(X)
    W = read_rows(W, slice(None), dtype, None)
    n_atoms, n_features = W.shape
    cost = (len(X) + tuning.READING_COST) * W.size
    by_atoms = len(X) < tuning.FEW_ROWS and cost > 2 * tuning.THREAD_COST
    rough, rough_dtype = None, _shortlist_dtype(W, len(X), threshold.k)
    if rough_dtype and 0 < (longest := row_norms(W).max()) < np.inf:
        rough = kernels.screened_top_k.rough_atoms(W, longest, rough_dtype)

    def encode(rows: slice, *code: np.ndarray) -> None:
        as_it_lies = not by_atoms and rough is None and _suits_blas_by_columns(X, rows, W)
        block = X[rows] if as_it_lies else read_rows(X, rows, dtype, None)
        if by_atoms:
            finite = _by_atoms(block, W, threshold, n_jobs, *code)
        elif rough is not None:
            finite = kernels.screened_top_k.encode(block, W, rough, threshold.k, *code)
        else:
            finite = kernels.analysis.encode(block, W, *threshold, *code, as_it_lies)
        if not finite:
            raise_not_finite(block, W)

    thin = n_atoms <= _THIN  # then a copy of the rows had better stay in cache
    plan = Plan(
        encode,
        (len(X), n_atoms),
        dtype,
        row_limit=threshold.k or n_atoms,
        usually_full=threshold.k > 0,
        row_cost=(n_atoms + _THIN) * (n_features + tuning.SELECTION_COST),
        row_bytes=(n_atoms + n_features * (4 if thin else 1)) * dtype.itemsize,
        least_rows=64 if thin else 512,
    )
    return collect_codes(plan, sparse=sparse, n_jobs=n_jobs, verbose=verbose)


def analysis_encode(
    X: ArrayLike,
    W: ArrayLike,
    *,
    n_nonzero_coefs: int | None = None,
    alpha: float | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> csr_array:
    """Code each row x of X by thresholding ``W @ x``.

    The code z minimises ``|Wx - z|^2`` with at most ``n_nonzero_coefs`` non-zeros, or
    ``|Wx - z|^2 + 2 alpha |z|_1`` (Shekhar, Patel and Chellappa, 2014).

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        Read a chunk at a time, so a memmap of any numeric dtype is never copied whole.
    W : array-like of shape (n_atoms, n_features)
        The analysis dictionary, used as given: rows are not rescaled.
    n_nonzero_coefs : int, optional
        Keep this many scores of largest magnitude; ties go to the lowest index.
        By default a tenth of the atoms.
    alpha : float, optional
        Instead, move every score towards zero by this much.
    n_jobs : int, optional
        Threads; by default all usable cores.
    verbose : bool
        Show a progress bar.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_samples, n_atoms)
        float32 if X is, else float64.
    """
    X, W = as_rows(X), as_rows(W, "W")
    check_same_features(X, W, "W")
    threshold = check_threshold(n_nonzero_coefs, alpha, len(W))
    return threshold_codes(X, W, threshold, sparse=True, n_jobs=n_jobs, verbose=verbose)
