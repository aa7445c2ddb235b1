"""Sums over samples, by one code path for arrays, memmaps and Dask arrays."""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from adl._core.threads.parallel import for_each, on_one_thread, row_chunks
from adl._estimator.lazy import boxed, is_dask_array, map_blocks, whole_rows
from adl._estimator.validation import as_rows, read_rows, working_dtype
from adl._numeric.gross_rows import shortened

Terms = Callable[[np.ndarray], tuple]  # a block of rows -> arrays and numbers to sum, lists to join
_FAN_IN = 8


def _sum_in_memory(X: np.ndarray, terms: Terms, row_cost: float, n_jobs: int | None) -> list:
    totals: list[Any] = []

    def add(parts: tuple) -> None:
        if not totals:
            totals.extend([] if type(part) is list else np.zeros(np.shape(part)) for part in parts)
        for total, part in zip(totals, parts, strict=True):
            total += part

    if len(X):
        chunks = row_chunks(
            len(X), row_cost, X.shape[1] * working_dtype(X).itemsize, least_rows=512
        )
        for_each(lambda rows: terms(X[rows]), chunks, n_jobs, add)
    return totals


def _sum_block(terms: Terms, row_cost: float, block: np.ndarray) -> np.ndarray:
    if not block.shape[0]:
        return boxed([])
    return boxed(on_one_thread(_sum_in_memory, as_rows(block), terms, row_cost, 1))


def _add(boxes: np.ndarray) -> np.ndarray:
    return boxed([reduce(operator.add, parts) for parts in zip(*filter(None, boxes), strict=True)])


def _terms_as_read(block: np.ndarray, terms: Terms, dtype: np.dtype, limit: float) -> tuple:
    return terms(shortened(read_rows(block, slice(None), dtype, None), limit))


class RowSums:
    """Sums functions of the rows of X in float64, in an order that threads do not change.

    The rows are read as ``dtype``, and shortened if longer than ``limit``.
    """

    def __init__(self, X: Any, n_jobs: int | None) -> None:
        self.X, self.n_jobs = X, n_jobs
        self.dtype, self.limit = working_dtype(X), math.inf
        self.blocks = whole_rows(X) if is_dask_array(X) else None

    def read(self, rows: slice) -> np.ndarray:
        return shortened(read_rows(self.X, rows, self.dtype, None), self.limit)

    def __call__(self, terms: Terms, row_cost: float) -> list:
        terms = partial(_terms_as_read, terms=terms, dtype=self.dtype, limit=self.limit)
        if self.blocks is None:
            return _sum_in_memory(self.X, terms, row_cost, self.n_jobs)
        one_box = {"adjust_chunks": {"rows": 1}, "meta": np.empty(0, object)}
        sums = map_blocks(partial(_sum_block, terms, row_cost), [self.blocks], ("rows",), **one_box)
        while len(sums) > 1:
            sums = map_blocks(_add, [sums.rechunk(_FAN_IN, method="tasks")], ("rows",), **one_box)
        return sums.compute()[0]
