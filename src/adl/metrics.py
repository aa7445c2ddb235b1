"""Measures of dictionaries and codes. Atoms are rows; their lengths and signs do not matter."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse
from numpy.typing import ArrayLike

from adl._core.threads.parallel import for_each, map_tasks, row_chunks
from adl._estimator.validation import (
    as_matrix,
    as_rows,
    check_finite,
    check_integer,
    check_number,
    working_dtype,
)
from adl._numeric.linalg import unit_rows

_CACHED_ENTRIES = 2**16


def nearest_atoms(
    D: ArrayLike, others: ArrayLike | None = None, *, n_jobs: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """For each atom of D, the index of the closest of ``others``, and their absolute cosine.

    By default the others are the rest of D. The matrix of all cosines is never formed.
    """
    if others is None:
        return _nearest_among(_unit_atoms(D, "D"), n_jobs)
    return _nearest_in(_unit_atoms(D, "D"), _unit_atoms(others, "others"), n_jobs)


def coherence(D: ArrayLike, *, n_jobs: int | None = None) -> float:
    """The largest absolute cosine between two different atoms."""
    return float(nearest_atoms(D, n_jobs=n_jobs)[1].max())


def welch_bound(n_atoms: int, n_features: int) -> float:
    """The coherence below which no dictionary of this shape can go (Welch, 1974)."""
    excess = check_integer(n_atoms, "n_atoms") - check_integer(n_features, "n_features")
    return (excess / (n_features * (n_atoms - 1))) ** 0.5 if excess > 0 else 0.0


def atom_recovery(
    true: ArrayLike, learned: ArrayLike, *, threshold: float = 0.99, n_jobs: int | None = None
) -> float:
    """The share of the true atoms that have a learned atom within an absolute cosine of threshold.

    This is the criterion of Aharon, Elad and Bruckstein (2006).
    """
    threshold = check_number(threshold, "threshold", high=1)
    atoms, rivals = _unit_atoms(true, "true"), _unit_atoms(learned, "learned")
    cosines = _nearest_in(atoms, rivals, n_jobs)[1]
    rounding = 4 * atoms.shape[1] ** 0.5 * max(np.finfo(A.dtype).eps for A in (atoms, rivals))
    return int(np.count_nonzero(cosines >= min(threshold, 1 - float(rounding)))) / len(atoms)


def atom_usage(codes: Any) -> np.ndarray:
    """How many samples use each atom, given dense or sparse codes."""
    codes = _as_codes(codes, "codes")
    if scipy.sparse.issparse(codes):
        return np.bincount(codes.indices[codes.data != 0], minlength=codes.shape[1])
    blocks = (used.sum(axis=0, dtype=np.uint32) for used in _supports(codes, "codes"))
    return sum(blocks, np.zeros(codes.shape[1], np.intp))


def support_recovery(true_codes: Any, codes: Any) -> float:
    """The non-zero places that two sets of codes share, over those that either has."""
    true, found = _as_codes(true_codes, "true_codes"), _as_codes(codes, "codes")
    if true.shape != found.shape:
        raise ValueError(f"true_codes has shape {true.shape}, but codes {found.shape}.")
    if scipy.sparse.issparse(true) and scipy.sparse.issparse(found):
        either = (true.astype(bool) + found.astype(bool)).nnz
        shared = np.count_nonzero(true.data) + np.count_nonzero(found.data) - either
    else:
        shared = either = 0
        for a, b in zip(_supports(true, "true_codes"), _supports(found, "codes"), strict=True):
            shared, either = shared + np.count_nonzero(a & b), either + np.count_nonzero(a | b)
    return float(shared / either) if either else 1.0


def relative_error(X: ArrayLike, codes: Any, D: ArrayLike, *, n_jobs: int | None = None) -> float:
    """``|X - codes @ D| / |X|`` in the Frobenius norm."""
    signals, codes, atoms = as_rows(X), _as_codes(codes, "codes"), as_rows(D, "D")
    if codes.shape != (len(signals), len(atoms)) or signals.shape[1] != atoms.shape[1]:
        raise ValueError(
            f"X of shape {signals.shape} is not codes {codes.shape} times D {atoms.shape}."
        )
    dtype = np.promote_types(working_dtype(signals), working_dtype(codes))
    atoms, sparse = as_matrix(atoms, "D", dtype), scipy.sparse.issparse(codes)
    density = min(1, 8 * codes.nnz / math.prod(codes.shape)) if sparse else 1
    chunks = row_chunks(len(signals), density * atoms.size, 2 * atoms[0].nbytes)

    def norms(rows: slice) -> tuple[float, float]:
        block, own = signals[rows], codes[rows] if len(chunks) > 1 else codes
        with np.errstate(over="ignore", invalid="ignore"):
            block = block.astype(dtype, copy=False)
            residual = own @ atoms
            residual -= block
        # BLAS's norm scales its sum, so that the squares neither overflow nor vanish.
        error, size = (
            scipy.linalg.norm(A.ravel("K"), check_finite=False) for A in (residual, block)
        )
        if not math.isfinite(error + size):
            check_finite(block)
            check_finite(own.data if sparse else own, "codes")
            raise ValueError(f"codes @ D overflows {dtype}.")
        return error, size

    errors, sizes = zip(*map_tasks(norms, chunks, n_jobs), strict=True)
    error, size = math.hypot(*errors), math.hypot(*sizes)
    return error / size if size else math.inf if error else 0.0


def _unit_atoms(D: ArrayLike, name: str) -> np.ndarray:
    return unit_rows(as_matrix(D, name))


def _largest(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    places = sizes.argmax(axis=1)
    return places, np.minimum(sizes[np.arange(len(sizes)), places], 1)


def _nearest_in(
    atoms: np.ndarray, rivals: np.ndarray, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    if rivals.shape[1] != atoms.shape[1]:
        raise ValueError(f"The dictionaries have {atoms.shape[1]} and {rivals.shape[1]} features.")
    indices, cosines = np.empty(len(atoms), np.intp), np.empty(len(atoms))

    def search(rows: slice) -> None:
        sizes = atoms[rows] @ rivals.T
        indices[rows], cosines[rows] = _largest(np.abs(sizes, out=sizes))

    for_each(search, row_chunks(len(atoms), rivals.size, 16 * len(rivals)), n_jobs)
    return indices, cosines


def _nearest_among(atoms: np.ndarray, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Each cosine is computed once: a block of atoms meets itself and those before it."""
    indices, cosines = np.empty(len(atoms), np.intp), np.empty(len(atoms))

    def search(rows: slice) -> tuple[slice, np.ndarray]:
        block, sizes = atoms[rows], np.empty((rows.stop - rows.start, rows.stop), atoms.dtype)
        np.matmul(block, atoms[: rows.start].T, out=sizes[:, : rows.start])
        np.matmul(block, block.T, out=sizes[:, rows])
        np.abs(sizes, out=sizes).reshape(-1)[rows.start :: rows.stop + 1] = -1
        indices[rows], cosines[rows] = _largest(sizes)
        return rows, sizes[:, : rows.start]

    def improve_earlier(found: tuple[slice, np.ndarray]) -> None:
        rows, sizes = found
        if rows.start:
            (closer,) = np.nonzero(np.minimum(sizes.max(axis=0), 1) > cosines[: rows.start])
            places, cosines[closer] = _largest(sizes.T[closer])
            indices[closer] = rows.start + places

    chunks = row_chunks(len(atoms), atoms.size / 2, 16 * len(atoms), least_rows=128)
    for_each(search, chunks, n_jobs, improve_earlier)
    return indices, np.maximum(cosines, 0)


def _as_codes(codes: Any, name: str) -> Any:
    """Unscanned dense rows, or finite CSR with no place stored twice."""
    if not scipy.sparse.issparse(codes):
        return as_rows(codes, name)
    if codes.ndim != 2 or 0 in codes.shape or codes.dtype.kind not in "fiub":
        raise ValueError(f"{name} must be a non-empty 2-D array of numbers.")
    codes = codes if type(codes) is scipy.sparse.csr_array else scipy.sparse.csr_array(codes)
    if not codes.has_canonical_format:
        codes = codes.copy()
        codes.sum_duplicates()
    check_finite(codes.data, name)
    return codes


def _supports(codes: Any, name: str) -> Iterator[np.ndarray]:
    """Where the codes are not zero, a block of rows at a time."""
    step = max(1, _CACHED_ENTRIES // codes.shape[1])
    for start in range(0, codes.shape[0], step):
        block = codes[start : start + step]
        block = block if isinstance(block, np.ndarray) else block.toarray()
        check_finite(block, name)
        yield block != 0
