"""Orthogonal matching pursuit."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from adl._core import kernels, tuning
from adl._estimator.validation import (
    check_integer,
    check_number,
    check_option,
    raise_not_finite,
    read_rows,
    working_dtype,
)
from adl.coding.coder import Coder
from adl.coding.collect import Plan
from adl.coding.dictionary import Dictionary
from adl.coding.search import observed_part, search_plan

SELECTIONS = ("omp", "ols")


class OMP(Coder):
    """Add atoms until there are ``limit``, or the residual's norm is within ``bound``."""

    takes_mask = True

    def __init__(
        self,
        n_nonzero_coefs: int | None = None,
        max_residual: float | None = None,
        selection: str = "omp",
        positive: bool = False,
    ) -> None:
        check_option(positive, "positive", (False, True))
        self.positive = positive
        check_option(selection, "selection", SELECTIONS)
        self.n_nonzero_coefs, self.max_residual = n_nonzero_coefs, max_residual
        self.selection, self.least_squares = selection, selection == "ols"
        self.bound = 0.0 if max_residual is None else check_number(max_residual, "max_residual")

    def limit(self, shape: tuple[int, ...]) -> int:
        """The most atoms in a code, over a dictionary of that shape."""
        n_atoms, n_features = shape
        if self.n_nonzero_coefs is not None:
            limit = check_integer(self.n_nonzero_coefs, "n_nonzero_coefs", high=n_atoms)
        else:
            limit = max(1, n_features // 10) if self.max_residual is None else n_atoms
        return min(limit, n_atoms, n_features)

    def _steps(self, D: Dictionary) -> int:
        """As expected of a row: a bound is usually met after a few."""
        limit = self.limit(D.atoms.shape)
        return min(limit, 4 + D.n_features // 16) if self.bound else limit

    def precision(self, X: np.ndarray) -> np.dtype:
        return np.dtype(np.float64) if self.positive else working_dtype(X)

    def searched(self, D: Dictionary) -> Dictionary:
        return D.unit

    def gram(self, D: Dictionary, n_rows: int, n_jobs: int | None) -> np.ndarray | None:
        # Without it each step multiplies by all atoms, in float32 unless by least squares.
        product = D.atoms.size * (1 if self.least_squares else 4 / D.dtype.itemsize)
        return D.unit.gram(n_rows * self._steps(D) * (product + tuning.OMP_STEP_COST), n_jobs)

    def plan(
        self,
        X: np.ndarray,
        D: Dictionary,
        mask: np.ndarray | None,
        n_jobs: int | None,
        handicaps: np.ndarray | None = None,
    ) -> Plan:
        """Under a mask, an atom competes as if its handicap were added to each entry's square."""
        atoms, limit, steps = D.unit.atoms, self.limit(D.atoms.shape), self._steps(D)
        gram = self.gram(D, len(X), n_jobs) if mask is None else None
        if self.positive:
            return self._positive_plan(X, D, mask, gram)
        coarse = singles = squares = None
        if gram is None:
            singles = None if self.least_squares else D.unit.singles
        elif D.n_atoms * steps >= tuning.OMP_SCREEN_FROM[self.selection, atoms.itemsize]:
            coarse = D.unit.coarse_gram
        if mask is not None:
            squares = np.square(atoms if singles is None else singles)
            if handicaps is not None:
                squares += handicaps[:, None]
            squares = squares.view(np.uint8)
        pursuit = limit, self.bound, self.least_squares

        def encode(rows: slice, *code: np.ndarray) -> None:
            block = read_rows(X, rows, D.dtype, None)
            observed = None if mask is None else read_rows(mask, rows, bool, None).view(np.uint8)
            if gram is None:
                code[2][:], unfinished = ~0, len(block)
            else:
                unfinished = kernels.omp.with_gram(block, atoms, gram, coarse, *pursuit, *code)
            if unfinished > 0:
                unfinished = kernels.omp.without_gram(
                    block, atoms, D.precision, singles, observed, squares, *pursuit, *code
                )
            if unfinished < 0:
                raise_not_finite(block if mask is None else block[mask[rows]], atoms)
            D.from_unit(*code)

        # A step reads every atom or the support's Gram rows, and then picks the best atom.
        per_atom = (D.n_features if gram is None else steps / 2) + tuning.SELECTION_COST / 2
        return Plan(
            encode,
            (len(X), D.n_atoms),
            D.dtype,
            row_limit=limit,
            usually_full=self.bound == 0 and limit < D.n_features,
            row_cost=atoms.size + steps * (D.n_atoms * per_atom + tuning.OMP_STEP_COST),
            row_bytes=D.n_features * D.dtype.itemsize,
            least_rows=min(max(len(X) // 8, 12), 128) if gram is None else 512,
        )

    def _positive_plan(
        self, X: np.ndarray, D: Dictionary, mask: np.ndarray | None, gram: np.ndarray | None
    ) -> Plan:
        """The lasso's active set refits the coefficients, and drops those that reach zero."""
        atoms, limit = D.unit.atoms, self.limit(D.atoms.shape)
        options = {
            "kind": kernels.constrained.Kind.FEW_POSITIVE,
            "least_squares": self.least_squares,
            "limit": limit,
            "bound": self.bound,
            "resolution": np.finfo(working_dtype(X)).eps,
        }
        entries = None if mask is None else np.square(atoms).T

        def solve(rows: slice, block: np.ndarray, *code: np.ndarray) -> int:
            block, seen = observed_part(block, mask, rows)
            squares = None if seen is None else seen.astype(float) @ entries
            status = kernels.constrained.encode(
                block, atoms, gram, *code, **options, mask=seen, squares=squares
            )
            if status == 0:
                D.from_unit(*code)
            return status

        plan = search_plan(solve, X, D.dtype, atoms.shape, self._steps(D), gram, mask)
        return plan._replace(row_limit=limit, row_bytes=8 * (D.n_features + D.n_atoms))


def omp(
    X: ArrayLike,
    D: ArrayLike,
    *,
    n_nonzero_coefs: int | None = None,
    max_residual: float | None = None,
    selection: str = "omp",
    positive: bool = False,
    mask: ArrayLike | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> csr_array:
    """Code each row x of X by orthogonal matching pursuit.

    Atoms are added one at a time, and the code z refitted to minimise ``|x - zD|``, until either
    limit is reached or no atom helps (Batch OMP: Rubinstein, Zibulevsky and Elad, 2008).

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        Read a chunk at a time, so a memmap of any numeric dtype is never copied whole.
    D : array-like of shape (n_atoms, n_features)
        Atoms of any length: they compete at length one, and the codes apply to D as given.
    n_nonzero_coefs : int, optional
        The most atoms in a code. With neither limit given, a tenth of the features.
    max_residual : float, optional
        Stop once ``|x - zD|``, a norm and not its square, is within this.
    selection : {"omp", "ols"}
        Take the atom most correlated with the residual, or the one that lowers it most
        (orthogonal least squares).
    positive : bool
        Allow no negative coefficient: each refit is then non-negative, and may drop atoms.
    mask : array-like of bool, shape (n_samples, n_features) or (n_features,), optional
        True where an entry is observed. The others are ignored and may be NaN. Atoms compete at
        length one over each signal's observed entries, where its residual is measured too.
    n_jobs : int, optional
        Threads; by default all usable cores.
    verbose : bool
        Show a progress bar.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_samples, n_atoms)
        float32 if X is, else float64.
    """
    coder = OMP(n_nonzero_coefs, max_residual, selection, positive)
    return coder(X, D, mask, n_jobs=n_jobs, verbose=verbose)
