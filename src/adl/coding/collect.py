"""Running a coder over chunks of rows, and gathering its codes as a CSR or dense array."""

from collections.abc import Callable
from copy import copy
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from adl._core import kernels
from adl._core.threads.budget import check_n_jobs, single_threaded_blas
from adl._core.threads.parallel import LEAST_COST, for_each, row_chunks
from adl._estimator.progress import progress_bar
from adl._estimator.validation import check_memory

_INDEX = np.dtype(np.int32)


class Plan(NamedTuple):
    """A kernel that codes some rows, and what is needed to plan for it."""

    # encode(rows, values, indices, counts) packs the rows' non-zeros end to end, sorted by atom
    # within a row, and writes each row's length. indices and counts are int32.
    encode: Callable[[slice, np.ndarray, np.ndarray, np.ndarray], None]
    shape: tuple[int, int]  # (n_samples, n_atoms)
    dtype: np.dtype
    row_limit: int  # most non-zeros in a row
    usually_full: bool  # rows nearly always reach the limit, so they are written in place
    row_cost: float  # as row_chunks takes it
    row_bytes: int = 0  # scratch per row, beyond the codes
    least_rows: int = 256
    n_features: int = 0  # if the kernel's only products are of such rows with the atoms


def collect_codes(
    coder: Plan, *, sparse: bool = True, n_jobs: int | None = None, verbose: bool = False
) -> Any:
    """Code all rows; return a ``csr_array`` if ``sparse``, else a dense array."""
    cost = coder.shape[0] * coder.row_cost
    if cost < LEAST_COST and not verbose:
        check_n_jobs(n_jobs)
        n_rows, n_atoms = coder.shape
        if coder.n_features and not kernels.analysis.needs_blas_held(
            n_rows, coder.n_features, n_atoms
        ):
            return _few_codes(coder, sparse)
        with single_threaded_blas():
            return _few_codes(coder, sparse)
    gather = _Dense if not sparse else _InPlace if coder.usually_full else _Growing
    codes: _Codes = gather(coder)
    row_bytes = coder.row_bytes + coder.row_limit * (coder.dtype.itemsize + 4)
    chunks = row_chunks(coder.shape[0], coder.row_cost, row_bytes, coder.least_rows)
    if not verbose:
        for_each(codes.encode, chunks, n_jobs, codes.consume)
        return codes.result()
    with progress_bar(len(chunks), "Coding", verbose, "chunk") as bar:

        def consume(chunk: Any) -> None:
            if codes.consume:
                codes.consume(chunk)
            bar.update()

        for_each(codes.encode, chunks, n_jobs, consume)
    return codes.result()


@lru_cache(maxsize=32)
def _empty_csr(shape: tuple[int, int]) -> csr_array:
    return csr_array(shape)


def _few_codes(coder: Plan, sparse: bool) -> Any:
    """Code a few rows directly: planning chunks would cost more than the kernel."""
    shape = coder.shape
    room = shape[0] * coder.row_limit
    values, indices = np.empty(room, coder.dtype), np.empty(room, _INDEX)
    starts = np.zeros(shape[0] + 1, _INDEX)
    counts = starts[1:]
    coder.encode(slice(0, shape[0]), values, indices, counts)
    if not sparse:
        out = np.empty(shape, coder.dtype)
        kernels.packed_rows.scatter(values, indices, counts, out)
        return out
    if (size := kernels.packed_rows.accumulate(starts)) < room:
        values, indices = values[:size].copy(), indices[:size].copy()
    codes = copy(_empty_csr(shape))  # the constructor's checks take longer than coding a row
    codes.data, codes.indices, codes.indptr = values, indices, starts
    return codes


class _Codes:
    consume: Any = None

    def __init__(self, coder: Plan) -> None:
        self.coder = coder
        self.counts = np.empty(coder.shape[0], np.int32)

    def buffers(self, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        size = n_rows * self.coder.row_limit
        return np.empty(size, self.coder.dtype), np.empty(size, np.int32)

    def encode(self, rows: slice) -> Any:
        values, indices = self.buffers(rows.stop - rows.start)
        self.coder.encode(rows, values, indices, self.counts[rows])
        size = self.counts[rows].sum()
        return values[:size], indices[:size]

    def as_csr(self, values: np.ndarray, indices: np.ndarray) -> csr_array:
        starts = np.zeros(len(self.counts) + 1, np.int32 if len(values) < 2**31 else np.int64)
        np.add.accumulate(self.counts, dtype=starts.dtype, out=starts[1:])
        return csr_array((values, indices, starts), shape=self.coder.shape)

    def result(self) -> Any:
        raise NotImplementedError


class _Dense(_Codes):
    def __init__(self, coder: Plan) -> None:
        check_memory(coder.shape, coder.dtype, "The dense codes")
        super().__init__(coder)
        self.out = np.empty(coder.shape, coder.dtype)

    def encode(self, rows: slice) -> None:
        values, indices = super().encode(rows)
        kernels.packed_rows.scatter(values, indices, self.counts[rows], self.out[rows])

    def result(self) -> np.ndarray:
        return self.out


class _InPlace(_Codes):
    def __init__(self, coder: Plan) -> None:
        entry = f"V{coder.dtype.itemsize + 4}"
        check_memory((coder.shape[0], coder.row_limit), entry, "The sparse codes")
        super().__init__(coder)
        self.values, self.indices = self.buffers(coder.shape[0])
        self.chunks: list[slice] = []

    def encode(self, rows: slice) -> None:
        place = slice(rows.start * self.coder.row_limit, rows.stop * self.coder.row_limit)
        self.coder.encode(rows, self.values[place], self.indices[place], self.counts[rows])
        self.chunks.append(rows)

    def result(self) -> csr_array:
        end = len(self.values)
        if self.counts.min() < self.coder.row_limit:  # close the gap after each chunk
            end = 0
            for rows in sorted(self.chunks, key=lambda rows: rows.start):
                start, size = rows.start * self.coder.row_limit, int(self.counts[rows].sum())
                for array in (self.values, self.indices):
                    array[end : end + size] = array[start : start + size]
                end += size
            for array in (self.values, self.indices):
                array.resize(end, refcheck=False)
        return self.as_csr(self.values, self.indices)


class _Growing(_Codes):
    def __init__(self, coder: Plan) -> None:
        super().__init__(coder)
        self.values, self.indices = self.buffers(0)

    def consume(self, chunk: tuple[np.ndarray, np.ndarray]) -> None:
        start = len(self.values)
        end = start + len(chunk[0])
        check_memory((end,), f"V{self.values.itemsize + 4}", "The sparse codes")
        for array, part in zip((self.values, self.indices), chunk, strict=True):
            array.resize(end, refcheck=False)  # realloc remaps large blocks without copying
            array[start:] = part

    def result(self) -> csr_array:
        return self.as_csr(self.values, self.indices)
