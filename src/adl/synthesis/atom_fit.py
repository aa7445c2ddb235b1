"""Fitting atoms to fixed codes: the update of the l1 learner and of the supervised ones."""

import numpy as np
from scipy.sparse import csr_array

from adl._core import kernels
from adl._core.threads.parallel import for_each, row_chunks

_SPARSE_COST = 10  # of a sparse multiply-add, in those of GEMM


def code_products(
    X: np.ndarray, codes: csr_array, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Z'Z and Z'X of the codes Z, in float64."""
    n_atoms = codes.shape[1]
    indices, starts = (a.astype(np.intc, copy=False) for a in (codes.indices, codes.indptr))
    totals: list[np.ndarray] = []

    def products(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        sums = np.zeros((n_atoms, n_atoms)), np.zeros((n_atoms, X.shape[1]), X.dtype)
        kernels.atom_fit.add_products(X[rows], codes.data, indices, starts[rows.start :], *sums)
        return sums

    def add(parts: tuple[np.ndarray, np.ndarray]) -> None:
        for total, part in zip(totals, parts, strict=False):
            total += part
        if not totals:
            totals.extend(part.astype(np.float64, copy=False) for part in parts)

    cost = _SPARSE_COST * len(indices) / len(X) * X.shape[1]
    for_each(products, row_chunks(len(X), cost, least_rows=max(2048, 2 * n_atoms)), n_jobs, add)
    return totals[0], totals[1]


def swept(
    atoms: np.ndarray, A: np.ndarray, pulls: np.ndarray, unit: bool = True, positive: bool = False
) -> np.ndarray:
    """The atoms after each in turn has moved to its best place, on or in the unit sphere.

    A is Z'Z. ``pulls`` is Z'R, with R the residuals that these atoms leave, and is used up.
    """
    atoms = atoms.copy()
    kernels.atom_fit.sweep(A, pulls, atoms, unit, positive)
    return atoms
