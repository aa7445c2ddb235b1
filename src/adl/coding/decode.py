"""From codes back to samples."""

from typing import Any

import numpy as np
import scipy.sparse

from adl._core import kernels
from adl._core.threads.parallel import for_each, row_chunks
from adl._core.tuning import GATHERING_COST, WRITING_COST
from adl._estimator.validation import (
    as_rows,
    check_memory,
    raise_not_finite,
    read_rows,
    working_dtype,
)


def decode(codes: Any, atoms: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """``codes @ atoms`` for a user's dense or sparse codes, in their precision."""
    sparse = scipy.sparse.issparse(codes)
    codes = codes.tocsr() if sparse else as_rows(codes)
    if codes.ndim != 2 or codes.shape[1] != len(atoms):
        raise ValueError(f"X has shape {codes.shape}, but the codes have {len(atoms)} columns.")
    dtype, shape = working_dtype(codes), (codes.shape[0], atoms.shape[1])
    atoms = read_rows(atoms, slice(None), dtype, None)
    check_memory(shape, dtype, "The decoded samples")
    out = np.empty(shape, dtype)
    if not sparse:
        row_cost, least_rows, row_bytes = atoms.size, 256, len(atoms) * dtype.itemsize
    elif codes.dtype.kind == "c":
        raise ValueError("X is complex; the codes must be real.")
    else:
        values = read_rows(codes.data, slice(None), dtype, None)
        indices = np.ascontiguousarray(codes.indices)
        starts = np.ascontiguousarray(codes.indptr, indices.dtype)
        row_cost = GATHERING_COST * shape[1] * len(values) // max(len(out), 1)
        least_rows = row_bytes = 1

    def fill(rows: slice) -> None:
        if sparse:
            block, bounds = values, starts[rows.start : rows.stop + 1]
            finite = kernels.decode.sparse(values, indices, bounds, atoms, out[rows])
        else:
            block = read_rows(codes, rows, dtype)
            finite = kernels.decode.dense(block, atoms, GATHERING_COST, out[rows])
        if not finite:
            raise_not_finite(block, atoms, "The dictionary")

    row_cost += WRITING_COST * shape[1]
    for_each(fill, row_chunks(len(out), row_cost, row_bytes, least_rows), n_jobs)
    return out
