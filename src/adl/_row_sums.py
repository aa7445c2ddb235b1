"""Sums over samples, by one code path for arrays, memmaps and Dask arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np

from adl._core.threads import for_each, on_one_thread, row_chunks
from adl._lazy import is_dask_array, whole_rows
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


def _sum_block(block: np.ndarray, terms: Terms, row_cost: float) -> list:
    return on_one_thread(_sum_in_memory, np.asarray(block), terms, row_cost, 1)


def _add(*partials: list) -> list:
    return [sum(parts) for parts in zip(*filter(None, partials), strict=True)]


class RowSums:
    """Sums functions of the rows of X in float64, in an order that threads do not change."""

    def __init__(self, X: Any, n_jobs: int | None) -> None:
        self.X, self.n_jobs = X, n_jobs
        self.blocks = whole_rows(X).to_delayed().ravel() if is_dask_array(X) else None

    def __call__(self, terms: Terms, row_cost: float) -> list:
        if self.blocks is None:
            return _sum_in_memory(self.X, terms, row_cost, self.n_jobs)
        from dask import delayed

        shared = delayed(terms)  # one copy in the graph, not one a block
        sums = [delayed(_sum_block)(block, shared, row_cost) for block in self.blocks]
        while len(sums) > 1:
            sums = [delayed(_add)(*sums[i : i + _FAN_IN]) for i in range(0, len(sums), _FAN_IN)]
        return sums[0].compute()
