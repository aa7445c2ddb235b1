"""Running the solvers that both add and drop atoms: the lasso, basis and Bayesian pursuit."""

import warnings
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from adl._core.tuning import STREAMING_COST
from adl._estimator.validation import check_finite, raise_not_finite, read_rows, working_dtype
from adl.coding.collect import Plan
from adl.coding.dictionary import Dictionary


def search_gram(D: Dictionary, n_rows: int, steps: int, n_jobs: int | None) -> np.ndarray | None:
    """The Gram matrix, if that many steps repay it."""
    return D.gram(STREAMING_COST * n_rows * steps * D.atoms.size, n_jobs)


def warn_unfinished(n_rows: int, dtype: np.dtype) -> None:
    """Report the rows on which a solver did not converge, if there are any."""
    if n_rows:
        from sklearn.exceptions import ConvergenceWarning

        cause = f"the atoms are too nearly dependent for {dtype}"
        warnings.warn(f"Some codes are not optimal: {cause}.", ConvergenceWarning, stacklevel=3)


def observed_part(
    block: np.ndarray, mask: np.ndarray | None, rows: slice
) -> tuple[np.ndarray, np.ndarray | None]:
    """Some rows with zeros where they are masked, and their mask as the kernels take it."""
    if mask is None:
        return block, None
    seen = read_rows(mask, rows, bool, None)
    return np.where(seen, block, 0), seen.view(np.uint8)


def narrow(exact: np.ndarray, values: np.ndarray, counts: np.ndarray) -> None:
    """Round packed float64 codes into float32 ``values``."""
    size = counts.sum()
    with np.errstate(over="ignore"):
        values[:size] = exact[:size]
    check_finite(values[:size], "The code of X")


def search_plan(
    solve: Callable[..., int],
    X: np.ndarray,
    precision: DTypeLike,
    shape: tuple[int, ...],
    steps: int,
    gram: np.ndarray | None,
    mask: np.ndarray | None = None,
) -> Plan:
    """Plan ``solve(rows, block, values, indices, counts)``, which computes in ``precision``.

    It returns how many rows did not converge, or -1 if it met a NaN or infinity.
    ``shape`` is the dictionary's, and ``steps`` the number expected for a row.
    """
    n_atoms, n_features = shape

    def encode(rows: slice, values: np.ndarray, indices: np.ndarray, counts: np.ndarray) -> None:
        block = read_rows(X, rows, precision, None)
        exact = values if values.dtype == precision else np.empty(len(values), precision)
        unfinished = solve(rows, block, exact, indices, counts)
        if unfinished < 0:
            raise_not_finite(observed_part(block, mask, rows)[0], block[:0])
        warn_unfinished(unfinished, block.dtype)
        if exact is not values:
            narrow(exact, values, counts)

    step_cost = STREAMING_COST * (n_atoms + 64) * (n_features if gram is None else 8 + steps // 2)
    return Plan(
        encode,
        (len(X), n_atoms),
        working_dtype(X),
        row_limit=min(shape),
        usually_full=False,
        row_cost=n_atoms * n_features + steps * step_cost,
        row_bytes=8 * (n_features + min(shape)),
        least_rows=2 if gram is None else 32,
    )
