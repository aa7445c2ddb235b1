"""Applying a fitted estimator's method to a Dask array without computing it."""

import copy
import sys
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import numpy as np
import scipy.sparse

from adl._core.threads.parallel import on_one_thread


def is_dask_array(X: object) -> bool:
    """Never imports Dask: whoever holds such an array already has."""
    module = sys.modules.get("dask.array")
    return module is not None and isinstance(X, module.Array)


def whole_rows(X: Any) -> Any:
    """The array in blocks of complete samples."""
    return X.rechunk(dict.fromkeys(range(1, X.ndim), -1))


def boxed(value: object) -> np.ndarray:
    """Any value as the one entry of a block, which is what Dask arrays can pass along."""
    box = np.empty(1, object)
    box[0] = value
    return box


def _call(box: np.ndarray, *blocks: Any) -> Any:
    return box[0](*blocks)


def map_blocks(work: Callable, arrays: list, index: tuple, meta: Any, **options: Any) -> Any:
    """``blockwise`` over whole rows. ``work`` goes once to a worker, not with each task."""
    import dask.array

    axes = ("rows", *(f"feature{axis}" for axis in range(1, arrays[0].ndim)))
    indexed = (part for array in arrays for part in (array, axes[-array.ndim :]))
    return dask.array.blockwise(
        _call, index,
        dask.array.from_array(boxed(work), chunks=1), ("work",),
        *indexed,
        align_arrays=False, concatenate=True, meta=meta, dtype=meta.dtype, **options,
    )  # fmt: skip


def _apply(method: Callable, empty: Any, block: Any, *masks: np.ndarray) -> Any:
    return on_one_thread(method, block, *masks) if block.shape[0] else empty


def _mask_blocks(mask: Any, X: Any) -> Any:
    """A mask of X's shape in the same blocks, or of a sample's shape in one."""
    import dask.array

    if scipy.sparse.issparse(mask):
        mask = dask.array.from_array(mask.tocsr(), chunks=-1, asarray=False)
    mask = dask.array.asarray(mask)
    if mask.shape == X.shape[1:]:
        return mask.rechunk(-1)
    if np.isnan(X.shape + mask.shape).any():
        if mask.numblocks[0] != X.numblocks[0]:
            raise ValueError("mask must have X's blocks while their sizes are unknown.")
        return whole_rows(mask)
    if mask.shape != X.shape:
        raise ValueError(f"mask has shape {mask.shape}; expected {X.shape} or {X.shape[1:]}.")
    return mask.rechunk(X.chunks)


def map_rows(method: Callable, X: Any, mask: Any = None) -> Any:
    """A lazy array of ``method`` applied to each block of rows, by its model as it is now.

    If there is a ``mask``, ``method`` is also given the block's part of it.
    """
    X, method = whole_rows(X), copy.deepcopy(method)
    masks = [] if mask is None else [_mask_blocks(mask, X)]
    row = np.zeros((1, *X.shape[1:]), X.dtype)
    probe = method(row, *(row == 0 for _ in masks))
    empty = probe[:0] if scipy.sparse.issparse(probe) else np.asarray(probe)[:0]
    axes = {f"output{axis}": empty.shape[axis] for axis in range(1, empty.ndim)}
    work = partial(_apply, method, empty)
    return map_blocks(work, [X, *masks], ("rows", *axes), new_axes=axes, meta=empty)


def lazy_on_dask(method: Callable) -> Callable:
    """Make a method that maps rows to rows lazy on Dask arrays."""

    @wraps(method)
    def apply(self: Any, X: Any) -> Any:
        return map_rows(partial(apply, self), X) if is_dask_array(X) else method(self, X)

    return apply


class LazyOutput:
    """Keeps ``set_output`` from computing a Dask array to make a data frame of it.

    It must precede scikit-learn's ``TransformerMixin``, which wraps each subclass's methods.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        plain = {name: vars(cls).get(name) for name in ("transform", "fit_transform")}
        super().__init_subclass__(**options)
        for name, method in plain.items():
            if method:
                setattr(cls, name, _plain_on_dask(method, getattr(cls, name)))


def _plain_on_dask(plain: Callable, wrapped: Callable) -> Callable:
    @wraps(wrapped)
    def method(self: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        return (plain if is_dask_array(X) else wrapped)(self, X, *arguments, **options)

    return method
