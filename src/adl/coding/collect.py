"""Running a coder over chunks of rows, and gathering its codes as a CSR or dense array."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from adl._core import kernels
from adl._core.threads.parallel import for_each, row_chunks
from adl._estimator.progress import progress_bar
from adl._estimator.validation import check_memory

Packed = tuple[np.ndarray, np.ndarray]  # the values and indices of some rows, end to end


class Plan(NamedTuple):
    """A kernel that codes some rows, and what is needed to plan for it."""

    # encode(rows, values, indices, counts) packs the rows' non-zeros end to end, sorted by atom
    # within a row, and writes each row's length. indices and counts are int32.
    encode: Callable[[slice, np.ndarray, np.ndarray, np.ndarray], None]
    shape: tuple[int, int]  # (n_samples, n_atoms)
    dtype: np.dtype
    row_limit: int  # most non-zeros in a row
    usually_full: bool  # rows nearly always reach the limit, so room is reserved for that
    row_cost: float  # as row_chunks takes it
    row_bytes: int = 0  # scratch per row, beyond the codes
    least_rows: int = 256


def collect_codes(
    plan: Plan, *, sparse: bool = True, n_jobs: int | None = None, verbose: bool = False
) -> Any:
    """Code all rows; return a ``csr_array`` if ``sparse``, else a dense array."""
    n_rows, entry_bytes = plan.shape[0], plan.dtype.itemsize + 4
    row_bytes = plan.row_bytes + plan.row_limit * entry_bytes
    chunks = row_chunks(n_rows, plan.row_cost, row_bytes, plan.least_rows)
    starts = np.zeros(n_rows + 1, np.int32)
    counts = starts[1:]
    if sparse:
        packed = _GrowingCodes(n_rows * plan.row_limit if plan.usually_full else 0, plan.dtype)
    else:
        check_memory(plan.shape, plan.dtype, "The dense codes")
        dense = np.empty(plan.shape, plan.dtype)

    def encode(rows: slice) -> Packed:
        room = (rows.stop - rows.start) * plan.row_limit
        values, indices = np.empty(room, plan.dtype), np.empty(room, np.int32)
        plan.encode(rows, values, indices, counts[rows])
        if not sparse:
            kernels.decode.scatter(values, indices, counts[rows], dense[rows])
        size = counts[rows].sum()
        return values[:size], indices[:size]

    with progress_bar(len(chunks), "Coding", verbose, "chunk") as bar:

        def consume(chunk: Packed) -> None:
            if sparse:
                packed.append(chunk)
            bar.update()

        for_each(encode, chunks, n_jobs, consume if sparse or verbose else None)
    if not sparse:
        return dense
    packed.resize(packed.size)
    starts = np.cumsum(starts, dtype=np.int32 if packed.size < 2**31 else np.int64)
    return csr_array((*packed.arrays, starts), shape=plan.shape)


class _GrowingCodes:
    """Packed rows, of which the first ``size`` entries are filled."""

    def __init__(self, room: int, dtype: np.dtype) -> None:
        self.entry, self.size = f"V{dtype.itemsize + 4}", 0
        check_memory((room,), self.entry, "The sparse codes")
        self.arrays = np.empty(room, dtype), np.empty(room, np.int32)

    def resize(self, room: int) -> None:
        check_memory((room,), self.entry, "The sparse codes")
        for array in self.arrays:
            array.resize(room, refcheck=False)  # realloc remaps large blocks without copying

    def append(self, chunk: Packed) -> None:
        start, self.size = self.size, self.size + len(chunk[0])
        if self.size > len(self.arrays[0]):
            self.resize(self.size)
        for array, part in zip(self.arrays, chunk, strict=True):
            array[start : self.size] = part
