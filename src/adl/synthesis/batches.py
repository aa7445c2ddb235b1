"""Reading an array, a memmap or a Dask array in batches, in memory that its rows do not grow."""

from collections.abc import Iterable, Iterator
from itertools import pairwise, starmap
from typing import Any

import numpy as np

from adl._core.threads.parallel import for_each, row_chunks
from adl._estimator.base import Estimator
from adl._estimator.lazy import is_dask_array, map_rows, whole_rows
from adl._estimator.validation import as_rows, check_finite, read_rows, working_dtype
from adl.coding.coder import check_mask

Rows = slice | np.ndarray
Batch = tuple[np.ndarray, np.ndarray | None]  # samples in their working precision, and their mask

_LOAD_BYTES = 2**23  # brought from a Dask array at once, unless its blocks are larger
_SPAN = 2**16  # rows that count as one block of an array in memory
_GOLDEN = (5**0.5 - 1) / 2
_MIXED = 16  # blocks whose rows are shuffled together
_ROUNDS = 8  # visits to each block in a pass, where there are more blocks than that


class DaskRows:
    """A Dask array that computes the rows that it is indexed with, and brings only those."""

    def __init__(self, array: Any, name: str) -> None:
        array = whole_rows(array)
        self.array = array.copy().compute_chunk_sizes() if np.isnan(array.shape[0]) else array
        self.shape, self.dtype, self.name = self.array.shape, array.dtype, name
        self.span = max(*self.array.chunks[0], _LOAD_BYTES // (8 * self.shape[1]))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: np.ndarray) -> Any:
        ascending, places = np.unique(rows, return_inverse=True)
        block = as_rows(self.array[ascending], self.name)[places]
        return check_mask(block, block) if self.name == "mask" else block

    def any(self) -> bool:
        return bool(self.array.any())


def open_samples(
    model: Estimator, X: Any, mask: Any, reset: bool, scan: bool = False
) -> tuple[Any, Any]:
    """X and its mask, checked; the model notes or compares X's features.

    ``scan`` looks for NaN in every observed entry, for a learner that may not read them all.
    """
    n_jobs = vars(model)["n_jobs"]
    if not is_dask_array(X):
        X = model._check_input(X, reset=reset)
        mask = check_mask(mask, X)
        if scan:
            _scan(X, mask, n_jobs)
        return X, mask
    model._check_input(np.zeros((1, *X.shape[1:]), X.dtype), reset=reset)
    rows: Any = DaskRows(X, "X")
    if not len(rows):
        raise ValueError("X must be a non-empty 2-D array of numbers, but has no rows.")
    lazy = is_dask_array(mask) and mask.shape[1:] == X.shape[1:]
    observed: Any = DaskRows(mask, "mask") if lazy else check_mask(mask, rows)
    if lazy and len(observed) != len(rows):
        raise ValueError(
            f"mask has shape {observed.shape}; expected {rows.shape} or {X.shape[1:]}."
        )
    if scan:
        map_rows(_scan_block, rows.array, observed.array if lazy else mask).any().compute()
    return rows, observed


def _scan(X: np.ndarray, mask: np.ndarray | None, n_jobs: int | None) -> None:
    def check(rows: slice) -> None:
        block = read_rows(X, rows, working_dtype(X), None)
        check_finite(block if mask is None else np.where(mask[rows], block, 0))

    if X.dtype.kind == "f":
        for_each(check, row_chunks(len(X), 16 * X.shape[1], 16 * X.shape[1]), n_jobs)


def _scan_block(block: Any, mask: Any = None) -> np.ndarray:
    X = as_rows(block)
    _scan(X, check_mask(mask, X), 1)
    return np.zeros(len(X), bool)


def spread(X: Any, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Endless batches, each of one row from each of ``size`` even stretches, or of all rows.

    The place in a stretch starts at random and moves on by the golden ratio, so any run of
    batches covers the rows almost as evenly as a shuffle would, with no index of them held.
    """
    size = min(size, len(X))
    edges, places = np.arange(size + 1) * len(X) // size, rng.random(size)
    widths = np.diff(edges)
    while True:
        yield edges[:-1] + (places * widths).astype(np.intp)
        places += _GOLDEN
        places -= np.floor(places)


def in_order(X: Any, size: int) -> Iterator[Rows]:
    """Every row once, in even batches of at most ``size``."""
    count = -(-len(X) // size)
    ends = pairwise(len(X) * i // count for i in range(count + 1))
    return starmap(slice, ends)


def _shuffles(X: Any, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Every row once, in groups that each touch few blocks, so a pass's cost stays linear."""
    span = X.span if isinstance(X, DaskRows) else _SPAN
    if len(X) <= _MIXED * span:
        yield rng.permutation(len(X))
        return
    n_blocks = -(-len(X) // span)
    edges = [len(X) * i // n_blocks for i in range(n_blocks + 1)]
    for start in range(_ROUNDS):
        for blocks in np.array_split(rng.permutation(n_blocks), -(-n_blocks // _MIXED)):
            parts = [np.arange(edges[i] + start, edges[i + 1], _ROUNDS) for i in blocks]
            yield rng.permutation(np.concatenate(parts))


def shuffled(X: Any, size: int, rng: np.random.Generator) -> Iterator[Rows]:
    """Every row once, in random, even batches of at most ``size``. Each batch is ascending."""
    count, groups, waiting = -(-len(X) // size), _shuffles(X, rng), np.arange(0)
    for index in range(count):
        length = len(X) // count + (index < len(X) % count)
        while len(waiting) < length:
            waiting = np.concatenate([waiting, next(groups)]) if len(waiting) else next(groups)
        yield slice(None, len(X)) if count == 1 else np.sort(waiting[:length])
        waiting = waiting[length:]


def _loads(batches: Iterable[Rows], least_rows: int) -> Iterator[list[np.ndarray]]:
    load: list[np.ndarray] = []
    for rows in batches:
        load.append(np.r_[rows])
        if len(load) * len(load[-1]) >= least_rows:
            yield load
            load = []
    if load:
        yield load


def read_batches(X: Any, mask: Any, batches: Iterable[Rows]) -> Iterator[Batch]:
    """The samples of each batch of rows. From Dask, several batches are fetched at once."""
    dtype, spans = working_dtype(X), [a.span for a in (X, mask) if isinstance(a, DaskRows)]
    if not spans:
        for rows in batches:
            yield read_rows(X, rows, dtype, None), None if mask is None else mask[rows]
        return
    for load in _loads(batches, min(spans)):
        rows = np.concatenate(load)
        samples = read_rows(X, rows, dtype, None)
        observed = None if mask is None else mask[rows]
        for start, stop in pairwise([0, *np.cumsum([len(batch) for batch in load])]):
            yield samples[start:stop], None if observed is None else observed[start:stop]
