"""From codes back to samples."""

from typing import Any

import numpy as np
import scipy.sparse

from adl._core.threads import for_each, row_chunks
from adl._validation import as_rows, check_finite, check_memory, read_rows, working_dtype


def decode(codes: Any, atoms: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """``codes @ atoms`` for a user's dense or sparse codes, in their precision."""
    sparse = scipy.sparse.issparse(codes)
    codes = scipy.sparse.csr_array(codes) if sparse else as_rows(codes)
    if codes.ndim != 2 or codes.shape[1] != len(atoms):
        raise ValueError(f"X has shape {codes.shape}, but the codes have {len(atoms)} columns.")
    if sparse:
        check_finite(codes.data)
    dtype, n_rows = working_dtype(codes), codes.shape[0]
    atoms = np.ascontiguousarray(atoms, dtype)
    check_memory((n_rows, atoms.shape[1]), dtype, "The decoded samples")
    out = np.empty((n_rows, atoms.shape[1]), dtype)

    def fill(rows: slice) -> None:
        out[rows] = (codes[rows] if sparse else read_rows(codes, rows, dtype)) @ atoms

    for_each(fill, row_chunks(n_rows, atoms.size, sum(atoms.shape) * dtype.itemsize), n_jobs)
    return out
