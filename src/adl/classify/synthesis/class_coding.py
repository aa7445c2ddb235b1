"""Coding blocks of unit rows, and measuring how well each class's atoms explain them."""

from collections.abc import Callable

import numpy as np
import scipy.sparse
from scipy.sparse import csr_array

from adl._core import kernels
from adl._core.threads.parallel import map_tasks, row_chunks
from adl._estimator.validation import check_number
from adl.coding.collect import collect_codes
from adl.coding.dictionary import Dictionary, padded_gram
from adl.coding.lasso import gram_coder, lasso_coder
from adl.coding.omp import Pursuit, omp_coder
from adl.coding.search import search_gram

_USUAL_STEPS = 16


def for_coding(
    atoms: np.ndarray, dtype: np.dtype, n_rows: int, n_jobs: int | None, limit: int = 0
) -> Dictionary:
    """The atoms, with their Gram matrix at hand if that many rows repay it.

    ``limit`` is OMP's, whose steps are cheaper than the lasso's; 0 stands for the lasso.
    """
    D = Dictionary(atoms, dtype, "components_")
    steps = -(-limit // 4) if limit else _USUAL_STEPS
    searched = D.unit if limit else D
    searched.reused = search_gram(searched, n_rows, steps, n_jobs) is not None
    return D


def check_alpha(alpha: object, name: str = "alpha") -> float:
    """The lasso's penalty. From 1 on, every code of a unit row would be zero."""
    return check_number(alpha, name, positive=True, high=0.99)


def lasso_codes(X: np.ndarray, D: Dictionary, alpha: float, positive: bool = False) -> csr_array:
    return collect_codes(lasso_coder(X, D, alpha, positive, 1), n_jobs=1)


def omp_codes(X: np.ndarray, D: Dictionary, limit: int) -> csr_array:
    pursuit = Pursuit(min(limit, D.n_atoms, D.n_features), 0.0, False)
    return collect_codes(omp_coder(X, D, pursuit, None, 1), n_jobs=1)


def quadratic_codes(
    gram: np.ndarray,
    correlations: Callable[[slice], np.ndarray],
    X: np.ndarray,
    alpha: float,
    positive: bool,
    n_jobs: int | None,
) -> csr_array:
    """``lasso_from_gram`` for the samples X, never holding all their correlations."""
    padded = padded_gram(gram, X.dtype)

    def encode(rows: slice) -> csr_array:
        return collect_codes(gram_coder(padded, correlations(rows), alpha, positive), n_jobs=1)

    chunks = row_chunks(len(X), len(gram) * (X.shape[1] + 1000), 8 * len(gram), least_rows=128)
    parts = map_tasks(encode, chunks, n_jobs)
    return parts[0] if len(parts) == 1 else scipy.sparse.vstack(parts, format="csr")


def csr_parts(codes: csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values, indices and row starts of a chunk's codes, as kernels take them."""
    return codes.data, np.asarray(codes.indices, np.int32), np.asarray(codes.indptr, np.int32)


def class_errors(
    X: np.ndarray, codes: csr_array, atoms: np.ndarray, owners: np.ndarray
) -> np.ndarray:
    """``|x - z_c D_c|^2`` for each row and class. ``owners`` gives each atom's class, in order."""
    errors = np.empty((len(X), owners[-1] + 1))
    owners = np.ascontiguousarray(owners, np.intp)
    kernels.class_atoms.class_errors(X, atoms, owners, *csr_parts(codes), errors)
    return errors
