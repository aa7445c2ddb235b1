"""Sums over samples, by one code path for arrays, memmaps and Dask arrays."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from adl._core.threads import for_each, on_one_thread, row_chunks
from adl._lazy import boxed, is_dask_array, map_blocks, whole_rows
from adl._validation import read_rows, working_dtype

Terms = Callable[[np.ndarray], tuple]  # a block of rows -> arrays and numbers to be summed
_FAN_IN = 8


def _sum_in_memory(X: np.ndarray, terms: Terms, row_cost: float, n_jobs: int | None) -> list:
    dtype = working_dtype(X)
    totals: list[np.ndarray] = []

    def add(parts: tuple) -> None:
        if not totals:
            totals.extend(np.zeros(np.shape(part)) for part in parts)
        for total, part in zip(totals, parts, strict=True):
            total += part

    if len(X):
        chunks = row_chunks(len(X), row_cost, X.shape[1] * dtype.itemsize, least_rows=512)
        for_each(lambda rows: terms(read_rows(X, rows, dtype, None)), chunks, n_jobs, add)
    return totals


def _sum_block(terms: Terms, row_cost: float, block: np.ndarray) -> np.ndarray:
    return boxed(on_one_thread(_sum_in_memory, np.asarray(block), terms, row_cost, 1))


def _add(boxes: np.ndarray) -> np.ndarray:
    return boxed([sum(parts) for parts in zip(*filter(None, boxes), strict=True)])


class RowSums:
    """Sums functions of the rows of X in float64, in an order that threads do not change."""

    def __init__(self, X: Any, n_jobs: int | None) -> None:
        self.X, self.n_jobs = X, n_jobs
        self.blocks = whole_rows(X) if is_dask_array(X) else None

    def __call__(self, terms: Terms, row_cost: float) -> list:
        if self.blocks is None:
            return _sum_in_memory(self.X, terms, row_cost, self.n_jobs)
        one_box = {"adjust_chunks": {"rows": 1}, "meta": np.empty(0, object)}
        sums = map_blocks(partial(_sum_block, terms, row_cost), [self.blocks], ("rows",), **one_box)
        while len(sums) > 1:
            sums = map_blocks(_add, [sums.rechunk(_FAN_IN, method="tasks")], ("rows",), **one_box)
        return sums.compute()[0]
