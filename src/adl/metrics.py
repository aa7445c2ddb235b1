"""Measures of dictionaries and codes. Atoms are rows; their lengths and signs do not matter."""

from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from adl._core.threads import for_each, row_chunks
from adl._linalg import row_norms, unit_rows
from adl._validation import as_matrix, check_finite, check_integer, check_number
from adl.coding.decode import decode


def nearest_atoms(
    D: ArrayLike, others: ArrayLike | None = None, *, n_jobs: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """For each atom of D, the index of the closest of ``others``, and their absolute cosine.

    By default the others are the rest of D. The matrix of all cosines is never formed.
    """
    atoms = unit_rows(as_matrix(D, "D"))
    rivals = atoms if others is None else unit_rows(as_matrix(others, "others"))
    if rivals.shape[1] != atoms.shape[1]:
        raise ValueError(f"The dictionaries have {atoms.shape[1]} and {rivals.shape[1]} features.")
    indices, cosines = np.empty(len(atoms), np.intp), np.empty(len(atoms))

    def search(rows: slice) -> None:
        sizes = np.abs(atoms[rows] @ rivals.T)
        if others is None:
            np.fill_diagonal(sizes[:, rows], -1)
        indices[rows], cosines[rows] = sizes.argmax(axis=1), sizes.max(axis=1)

    for_each(search, row_chunks(len(atoms), rivals.size, 16 * len(rivals)), n_jobs)
    return indices, cosines.clip(0, 1)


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
    cosines = nearest_atoms(as_matrix(true, "true"), as_matrix(learned, "learned"), n_jobs=n_jobs)[
        1
    ]
    return float(np.mean(cosines >= threshold))


def _supports(codes: Any, name: str) -> scipy.sparse.csr_array:
    codes = scipy.sparse.csr_array(
        codes if scipy.sparse.issparse(codes) else as_matrix(codes, name)
    )
    check_finite(codes.data, name)
    return codes != 0


def atom_usage(codes: Any) -> np.ndarray:
    """How many samples use each atom, given dense or sparse codes."""
    return _supports(codes, "codes").sum(axis=0)


def support_recovery(true_codes: Any, codes: Any) -> float:
    """The non-zero places that two sets of codes share, over those that either has."""
    true, found = _supports(true_codes, "true_codes"), _supports(codes, "codes")
    if true.shape != found.shape:
        raise ValueError(f"true_codes has shape {true.shape}, but codes {found.shape}.")
    either = (true + found).nnz
    return (true.nnz + found.nnz - either) / either if either else 1.0


def relative_error(X: ArrayLike, codes: Any, D: ArrayLike, *, n_jobs: int | None = None) -> float:
    """``|X - codes @ D| / |X|`` in the Frobenius norm."""
    X, decoded = as_matrix(X), decode(codes, as_matrix(D, "D"), n_jobs)
    if decoded.shape != X.shape:
        raise ValueError(f"X has shape {X.shape}, but codes @ D has {decoded.shape}.")
    error, size = (np.linalg.norm(row_norms(A)) for A in (X - decoded, X))
    return float(error / size) if size else np.inf if error else 0.0
