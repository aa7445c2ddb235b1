"""From codes back to samples."""

from typing import Any

import numpy as np
import scipy.sparse

from adl._core import kernels
from adl._core.threads.budget import check_n_jobs
from adl._core.threads.parallel import LEAST_COST, for_each, row_chunks
from adl._estimator.validation import (
    as_rows,
    check_memory,
    raise_not_finite,
    read_rows,
    working_dtype,
)

_WRITING_COST = 12  # of an entry of the result, in GEMM's multiply-adds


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
    (_decode_sparse if sparse else _decode_dense)(codes, atoms, out, n_jobs)
    return out


def _decode_sparse(codes: Any, atoms: np.ndarray, out: np.ndarray, n_jobs: int | None) -> None:
    if codes.dtype.kind == "c":
        raise ValueError("X is complex; the codes must be real.")
    values = read_rows(codes.data, slice(None), out.dtype, None)
    indices = np.ascontiguousarray(codes.indices)
    starts = np.ascontiguousarray(codes.indptr, indices.dtype)

    def fill(rows: slice) -> None:
        bounds = starts[rows.start : rows.stop + 1]
        if not kernels.decode.sparse(values, indices, bounds, atoms, out[rows]):
            raise_not_finite(values, atoms, "The dictionary")

    cost = len(values) * (3 * out.shape[1] + 100) + _WRITING_COST * out.size
    if cost < LEAST_COST:
        check_n_jobs(n_jobs)
        fill(slice(0, len(out)))
    else:
        for_each(fill, row_chunks(len(out), cost / len(out), least_rows=1), n_jobs)


def _decode_dense(
    codes: np.ndarray, atoms: np.ndarray, out: np.ndarray, n_jobs: int | None
) -> None:
    def fill(rows: slice) -> None:
        block = read_rows(codes, rows, out.dtype)
        if not kernels.decode.dense(block, atoms, out[rows]):
            raise_not_finite(block, atoms, "The dictionary")

    cost = atoms.size + _WRITING_COST * sum(atoms.shape)
    if len(out) <= 4 and len(out) * cost < LEAST_COST:  # so few rows never reach BLAS
        check_n_jobs(n_jobs)
        fill(slice(0, len(out)))
    else:
        for_each(fill, row_chunks(len(out), cost, len(atoms) * out.itemsize), n_jobs)
