"""Samples coded over a dictionary, with their residuals: what an atom update works on."""

import math
from functools import partial
from itertools import pairwise, starmap

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from adl._core import kernels
from adl._core.threads.budget import thread_count
from adl._core.threads.parallel import for_each, row_chunks
from adl._estimator.validation import check_memory, read_rows
from adl._numeric.gross_rows import all_lengths, length_limit, shortened, shortenings
from adl._numeric.linalg import row_norms
from adl.coding.collect import Plan, collect_codes
from adl.coding.dictionary import aligned_empty

_SHARD_ENTRIES = 24_000  # of an atom's update, which repay a meeting of threads
# Most alternations in an exact update; they end early on convergence.
_SVD_MOVES, _OTHER_MOVES = 1000, 100  # with gaps or thresholds, there may be no limit to reach
_LEAST_SEEN, _SEEN_PER_NOISE = 0.9, 4


def sum_of_squares(errors: np.ndarray) -> float:
    total = float(np.vdot(errors, errors))
    if not math.isfinite(total):
        raise ValueError("X is too large: its squares overflow. Scale it down.")
    return total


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
        self.sort_by_atom(self.codes(coder, atoms))

    def codes(self, coder: Plan, atoms: np.ndarray) -> csr_array:
        """The samples' codes. Only their residuals and errors are kept."""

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
        return collect_codes(coder._replace(encode=encode), n_jobs=self.n_jobs)

    def sort_by_atom(self, codes: csr_array) -> None:
        """Keep the codes so that atom k has entries ``starts[k]`` to ``starts[k + 1] - 1``."""
        by_row = codes.data, np.asarray(codes.indices, np.intc), codes.indptr.astype(np.intp)
        self.coefs, self.rows = np.empty_like(by_row[0]), np.empty_like(by_row[1])
        self.starts = np.zeros(codes.shape[1] + 1, np.intp)
        kernels.ksvd.sort_by_atom(*by_row, self.coefs, self.rows, self.starts)
        self.n_users = self.starts[1:] - self.starts[:-1]

    def update_atoms(
        self,
        exact: bool,
        thresholds: np.ndarray | None = None,
        inertia: np.ndarray | None = None,
        n_sweeps: int = 1,
        measure: bool = True,
    ) -> None:
        """Sweep rank-1 updates over the atoms, their coefficients and the residuals.

        The errors stay as they were unless ``measure``.
        """
        plain = self.mask is None and thresholds is None
        most_moves = 1 if not exact else _SVD_MOVES if plain else _OTHER_MOVES
        levels = [np.zeros(len(self.atoms)) if a is None else a for a in (thresholds, inertia)]
        least_seen = self.least_seen()
        for _ in range(n_sweeps if len(self.coefs) else 0):
            self._sweep(most_moves, *levels, least_seen)
        if measure:
            self._measure()

    def _measure(self) -> None:
        def measure(rows: slice) -> None:
            self.errors[rows] = row_norms(self.residuals[rows])

        for_each(measure, row_chunks(len(self.X), 16 * self.X.shape[1]), self.n_jobs)

    def least_seen(self) -> float:
        """The part of its share of an atom that a sample with gaps is taken to see, at least.

        It falls with the typical atom's noise over its signal, so that exact fits stay exact.
        """
        if self.observed == 1 or not (energies := self.observed * self.atom_energies()).any():
            return 0.0
        ratio = np.median(self.atom_loads()[energies > 0] / energies[energies > 0])
        return min(_LEAST_SEEN, _SEEN_PER_NOISE * float(ratio) ** 0.5)

    def _sweep(self, most_moves: int, *controls: np.ndarray | float) -> None:
        sweep, atoms = kernels.atom_sweep, self.atoms
        # A power of two that does not depend on the threads, so neither do the sums' bits.
        entries = len(self.coefs) * atoms.shape[1] // len(atoms)
        n_shards = min(1 << (entries // _SHARD_ENTRIES // 2).bit_length(), sweep.MOST_SHARDS)
        n_threads = 1 if n_shards == 1 else min(thread_count(self.n_jobs), n_shards)
        edges = (n_shards * i // n_threads for i in range(n_threads + 1))
        arrays = atoms, atoms.copy(), self.residuals, self.mask, self.coefs, self.rows, self.starts
        board = sweep.new_board(atoms, n_shards)
        work = partial(sweep.take_part, *arrays, *controls, most_moves, board, n_shards)
        for_each(work, list(starmap(range, pairwise(edges))), n_threads)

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
