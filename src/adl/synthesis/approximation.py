"""Samples coded over a dictionary, with their residuals: what an atom update works on."""

import math
from functools import partial
from itertools import pairwise, starmap

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh, get_blas_funcs

from adl._core import kernels
from adl._core.threads.budget import thread_count
from adl._core.threads.parallel import for_each, interruptible, row_chunks
from adl._estimator.validation import check_memory, read_rows
from adl._numeric.gross_rows import all_lengths, length_limit, shortened, shortenings
from adl._numeric.linalg import row_norms, unit_rows
from adl._numeric.normal_equations import lower_gram
from adl.coding.collect import Plan, collect_codes
from adl.coding.dictionary import aligned_empty

_ENTRIES_AT_ONCE = 2**24  # residual entries updated between chances for Ctrl-C
_SHARD_ENTRIES = 24_000  # of an atom's update, which repay a meeting of threads
_MOST_SHARDS = 8
_MOST_STEPS = 100  # alternations an atom; they end early on convergence


def sum_of_squares(errors: np.ndarray) -> float:
    total = float(np.vdot(errors, errors))
    if not math.isfinite(total):
        raise ValueError("X is too large: its squares overflow. Scale it down.")
    return total


_PROMPT_AXIS = 2000**3  # rows x columns^2, beyond which SciPy would keep Ctrl-C waiting


def _leading_axis(tall: np.ndarray) -> np.ndarray:
    if tall.size * tall.shape[1] > _PROMPT_AXIS:
        gram = lower_gram(tall, 1)
        return interruptible(np.linalg.eigh, gram)[1][:, -1].astype(tall.dtype)
    gram = tall.T @ tall
    axes = eigh(gram, subset_by_index=[len(gram) - 1] * 2, check_finite=False)[1]
    # LAPACK's search for one eigenvalue can find none if the largest are tied.
    return (axes if axes.size else np.linalg.eigh(gram)[1])[:, -1]


class Approximation:
    """``X = codes @ atoms + residuals`` wherever the mask is True. Gross rows are shortened."""

    def __init__(
        self,
        X: np.ndarray,
        mask: np.ndarray | None,
        dtype: np.dtype,
        bound: float,
        n_jobs: int | None,
        earlier_lengths: ArrayLike = (),
    ) -> None:
        check_memory(X.shape, dtype, "The residuals (MiniBatchKSVD needs none)")
        if len(X) >= 2**31:
            raise ValueError(f"X has {len(X):,} samples; use MiniBatchKSVD from 2**31 on.")
        self.X, self.n_jobs = X, n_jobs
        self.mask = None if mask is None else np.ascontiguousarray(mask, np.uint8)
        self.n_observed = X.size if mask is None else np.count_nonzero(mask)
        self.observed = self.n_observed / X.size
        self.residuals = aligned_empty(len(X), X.shape[1], dtype)
        self.errors = np.empty(len(X))  # the residuals' norms

        def observed(rows: slice) -> np.ndarray:
            block = read_rows(X, rows, dtype, None)
            return block if mask is None else np.where(mask[rows], block, 0)

        self.lengths = all_lengths(observed, X.shape, n_jobs)
        known = np.concatenate([earlier_lengths, self.lengths])
        self.limit = length_limit(known, bound)
        if self.limit < math.inf:
            self.X = shortened(observed(slice(None)), self.limit)

    def code(self, coder: Plan, atoms: np.ndarray) -> None:
        """Code the samples over ``atoms``, which later steps change in place."""

        def encode(rows: slice, *code: np.ndarray) -> None:
            coder.encode(rows, *code)
            block = read_rows(self.X, rows, atoms.dtype, None)
            mask = None if self.mask is None else self.mask[rows]
            kernels.ksvd.residuals(
                block, mask, atoms, *code, self.residuals[rows], self.errors[rows]
            )

        self.atoms = atoms
        for name in ("coefs", "rows"):
            vars(self).pop(name, None)  # so that three sets are never held
        codes = collect_codes(coder._replace(encode=encode), n_jobs=self.n_jobs)
        counts = (codes.indptr[1:] - codes.indptr[:-1]).astype(np.intc, copy=False)
        packed = codes.data, codes.indices.astype(np.intc, copy=False), counts
        self.coefs, self.rows, self.starts = kernels.ksvd.by_atom(*packed, len(atoms))
        self.n_users = self.starts[1:] - self.starts[:-1]

    def update_atoms(
        self, exact: bool, thresholds: np.ndarray | None = None, inertia: np.ndarray | None = None
    ) -> None:
        """One sweep of rank-1 updates over the atoms, their coefficients and the residuals."""
        if exact and self.mask is None and thresholds is None and inertia is None:
            for atom in np.flatnonzero(self.n_users).tolist():
                self._decompose(atom)
        else:
            levels = (np.zeros(len(self.atoms)) if a is None else a for a in (thresholds, inertia))
            self._alternate(_MOST_STEPS if exact else 1, *levels)

        def measure(rows: slice) -> None:
            self.errors[rows] = row_norms(self.residuals[rows])

        for_each(measure, row_chunks(len(self.X), 16 * self.X.shape[1]), self.n_jobs)

    def _decompose(self, atom: int) -> None:
        """Replace an atom and its coefficients by the rank-1 SVD of what they must explain."""
        entries, old = slice(*self.starts[atom : atom + 2]), self.atoms[atom]
        users = self.rows[entries]
        E = self.residuals[users].T
        ger = get_blas_funcs("ger", [E])
        E = ger(1, old, self.coefs[entries], a=E, overwrite_a=True).T
        if E.any():
            tall = unit_rows(E.reshape(1, -1)).reshape(E.shape)
            tall = tall if len(E) >= len(old) else tall.T
            vector = _leading_axis(tall)
            new = unit_rows((vector if len(E) >= len(old) else tall @ vector)[None])[0]
            self.atoms[atom] = new if new @ old >= 0 else -new
        self.coefs[entries] = E @ self.atoms[atom]
        self.residuals[users] = ger(
            -1, self.atoms[atom], self.coefs[entries], a=E.T, overwrite_a=True
        ).T

    def _alternate(self, steps: int, thresholds: np.ndarray, inertia: np.ndarray) -> None:
        n_atoms, n_features = self.atoms.shape
        work = max(1, len(self.coefs) * n_features * min(steps, 16))
        size = max(1, n_atoms * _ENTRIES_AT_ONCE // work)
        # A power of two that does not depend on the threads, so neither do the sums' bits.
        entries = len(self.coefs) * n_features // n_atoms
        n_shards = min(1 << (entries // _SHARD_ENTRIES // 2).bit_length(), _MOST_SHARDS)
        n_threads = 1 if n_shards == 1 else min(thread_count(self.n_jobs), n_shards)
        shares = list(
            starmap(range, pairwise(n_shards * i // n_threads for i in range(n_threads + 1)))
        )
        for first in range(0, n_atoms, size):
            part = slice(first, first + size)
            take_part = partial(
                kernels.atom_sweep.take_part, self.atoms[part], self.atoms[part].copy(),
                self.residuals, self.mask,
                self.coefs, self.rows, self.starts[first : first + size + 1],
                steps, thresholds[part], inertia[part],
                *kernels.atom_sweep.shared_state(n_shards, n_features, self.atoms.dtype),
            )  # fmt: skip
            for_each(take_part, shares, n_threads)

    def error(self) -> float:
        """The squared norm of all residuals."""
        return sum_of_squares(self.errors)

    def given_error(self) -> float:
        """The same, with the gross rows at their given lengths."""
        if self.limit == math.inf:
            return self.error()
        return sum_of_squares(self.errors * shortenings(self.lengths, self.limit))

    def unseen_variance(self) -> float:
        """The squared error to expect of a missing entry, by generalised cross-validation."""
        return self.error() * self.n_observed / max(self.n_observed - len(self.coefs), 1) ** 2

    def users(self, atom: int) -> np.ndarray:
        return self.rows[self.starts[atom] : self.starts[atom + 1]]

    def atom_energies(self) -> np.ndarray:
        """The sum of each atom's squared coefficients."""
        return self._atom_sums(np.square(self.coefs, dtype=np.float64))

    def atom_loads(self) -> np.ndarray:
        """The residual energy of each atom's users."""
        return self._atom_sums(np.square(self.errors)[self.rows])

    def _atom_sums(self, entries: np.ndarray) -> np.ndarray:
        sums, used = np.zeros(len(self.atoms)), self.n_users > 0
        sums[used] = np.add.reduceat(entries, self.starts[:-1][used])
        return sums
