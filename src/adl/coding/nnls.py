"""Non-negative least squares."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from adl._core import kernels
from adl._estimator.validation import check_option
from adl.coding.by_size.few_atoms import few_atoms_plan
from adl.coding.coder import Coder
from adl.coding.collect import Plan
from adl.coding.dictionary import Dictionary
from adl.coding.lasso import Lasso
from adl.coding.search import observed_part, search_plan


class NNLS(Coder):
    """Minimise ``|x - zD|`` over z >= 0, whose sum may have to be one."""

    takes_mask = True

    def __init__(self, sum_to_one: bool = False) -> None:
        check_option(sum_to_one, "sum_to_one", (False, True))
        self.sum_to_one, self.lasso = sum_to_one, Lasso(0, positive=True)

    def precision(self, X: np.ndarray) -> np.dtype:
        return np.dtype(np.float64)

    def gram(self, D: Dictionary, n_rows: int, n_jobs: int | None) -> np.ndarray | None:
        return self.lasso.gram(D, n_rows, n_jobs)

    def plan(
        self, X: np.ndarray, D: Dictionary, mask: np.ndarray | None, n_jobs: int | None
    ) -> Plan:
        if not self.sum_to_one:
            return self.lasso.plan(X, D, mask, n_jobs)
        D.check_products()
        if mask is None and (plan := few_atoms_plan(X, D, sum_to_one=True)):
            return plan
        centre, lifted = D.lifted
        height, limit = lifted.atoms[0, -1], min(lifted.atoms.shape)
        gram = self.gram(lifted, len(X), n_jobs) if mask is None else None
        options = {"kind": kernels.constrained.Kind.SUM_OF_ONE, "limit": limit}

        def solve(rows: slice, block: np.ndarray, *code: np.ndarray) -> int:
            block, seen = observed_part(block - centre, mask, rows)
            block = np.pad(block, ((0, 0), (0, 1)), constant_values=height)
            seen = None if seen is None else np.pad(seen, ((0, 0), (0, 1)), constant_values=1)
            return kernels.constrained.encode(
                block, lifted.atoms, gram, *code, **options, mask=seen
            )

        return search_plan(solve, X, D.dtype, lifted.atoms.shape, limit // 2 + 1, gram, mask)


def nnls(
    X: ArrayLike,
    D: ArrayLike,
    *,
    sum_to_one: bool = False,
    mask: ArrayLike | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> csr_array:
    """Code each row x of X by the non-negative z that minimises ``|x - zD|``.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        Read a chunk at a time, so a memmap of any numeric dtype is never copied whole.
    D : array-like of shape (n_atoms, n_features)
        Used as given.
    sum_to_one : bool
        Make each code's sum one, as the abundances of a mixture are.
    mask : array-like of bool, shape (n_samples, n_features) or (n_features,), optional
        True where an entry is observed. The others are ignored and may be NaN.
    n_jobs : int, optional
        Threads; by default all usable cores.
    verbose : bool
        Show a progress bar.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_samples, n_atoms)
        float32 if X is, else float64. Nearly dependent atoms are worked on in float64.
    """
    return NNLS(sum_to_one)(X, D, mask, n_jobs=n_jobs, verbose=verbose)
