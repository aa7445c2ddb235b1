"""Applying a fitted estimator's method to a Dask array without computing it."""

import copy
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

from adl._core.threads import on_one_thread


def is_dask_array(X: object) -> bool:
    """Never imports Dask: whoever holds such an array already has."""
    module = sys.modules.get("dask.array")
    return module is not None and isinstance(X, module.Array)


def whole_rows(X: Any) -> Any:
    """The array in blocks of complete samples."""
    return X.rechunk(dict.fromkeys(range(1, X.ndim), -1))


def _apply(block: np.ndarray, method: Callable, empty: Any) -> Any:
    return on_one_thread(method, block) if len(block) else empty


def map_rows(method: Callable, X: Any) -> Any:
    """A lazy array of ``method`` applied to each block of rows, by its model as it is now."""
    import dask
    import dask.array

    X, method = whole_rows(X), copy.deepcopy(method)
    probe = method(np.zeros((1, *X.shape[1:]), X.dtype))
    empty = probe[:0] if scipy.sparse.issparse(probe) else np.asarray(probe)[:0]
    axes = {f"output{axis}": empty.shape[axis] for axis in range(1, empty.ndim)}
    return dask.array.blockwise(
        _apply, ("rows", *axes),
        X, ("rows", *(f"feature{axis}" for axis in range(1, X.ndim))),
        dask.delayed(method), None,
        empty=empty, new_axes=axes,
        concatenate=True, meta=empty,
    )  # fmt: skip
