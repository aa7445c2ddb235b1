"""One-against-one SVM training in bounded memory. Rows are sorted by class."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from adl._core import kernels
from adl._core.threads.parallel import for_each, interruptible, map_tasks, row_chunks
from adl._core.tuning import INTERIOR_COST, INTERIOR_START_COST, SMO_STEP_COST
from adl._estimator.validation import check_memory
from adl._numeric.kernel_matrix import Rows

Gram = Callable[[Rows, Rows], np.ndarray]  # a float32 block of the kernel matrix

_SMALL_CLASS = 1536  # two such classes are solved with their whole kernel at hand
_STRIP = 2**21  # kernel entries between one class and a run of others
_WORKING_SET = 1024
_BUDGET = 3e8  # steps times variables for one pair in native code: about half a second
_FEW_STEPS = 200  # of SMO, on an easy pair


class ClassBlocks(NamedTuple):
    """The kernel matrix within each small class."""

    starts: np.ndarray  # class c has the rows starts[c] to starts[c + 1]
    offsets: np.ndarray  # of its square block among the entries
    entries: np.ndarray


class Duals(NamedTuple):
    alphas: np.ndarray  # [i, c]: row i's multiplier in its class's problem against class c
    biases: np.ndarray  # [a, b]: added to a's lead over b
    planes: dict[tuple[int, int], np.ndarray]  # of the pairs a < b that have no multipliers
    converged: bool


class PairSolver:
    """Solves every pair of classes; class c has the rows starts[c] to starts[c + 1].

    Given the rows of a linear kernel, a pair goes to the interior-point method once SMO has spent
    half of what that would cost. That takes some twenty steps however the features are scaled,
    while the steps of SMO grow in number with C times their variance.
    """

    def __init__(
        self,
        gram: Gram,
        entry_cost: int,
        starts: np.ndarray,
        n_jobs: int | None,
        linear_rows: np.ndarray | None = None,
    ) -> None:
        self.linear_rows = linear_rows
        self.gram, self.entry_cost, self.starts, self.n_jobs = gram, entry_cost, starts, n_jobs
        self.classes = [slice(*ends) for ends in pairwise(starts.tolist())]
        sizes = np.diff(starts)
        self.small = sizes <= _SMALL_CLASS
        if linear_rows is not None:  # SMO is not tried where even an easy pair costs more
            least_cost = 2 * sizes * (sizes * entry_cost + _FEW_STEPS * SMO_STEP_COST)
            self.small &= least_cost < interior_cost(2 * sizes, linear_rows.shape[1])
        offsets = np.append(0, np.cumsum(self.small * sizes**2))
        self.within = ClassBlocks(starts, offsets, np.empty(offsets[-1], np.float32))

        def fill(c: int) -> None:
            block = gram(self.classes[c], self.classes[c])
            self.within.entries[offsets[c] : offsets[c + 1]] = block.ravel()

        for_each(fill, np.flatnonzero(self.small).tolist(), n_jobs)

    def solve(self, bounds: np.ndarray, tolerance: float, max_rounds: int) -> Duals:
        """``bounds`` is each row's C. A hard pair is given up after ``max_rounds`` native calls."""
        shape = len(bounds), len(self.classes)
        check_memory(shape, np.float64, "The SVM's multipliers")
        alphas, biases = np.zeros(shape), np.zeros((shape[1], shape[1]))
        planes, X = {}, self.linear_rows

        def solve_pair(a: int, b: int) -> bool:
            rows = np.concatenate([np.arange(*self.starts[c : c + 2]) for c in (a, b)])
            first = rows < self.starts[a + 1]
            y, rounds = np.where(first, 1.0, -1.0), max_rounds
            if X is not None:
                round_cost = (
                    len(rows) * _WORKING_SET * self.entry_cost + SMO_STEP_COST * _BUDGET / 30
                )
                rounds = min(rounds, int(self._patience(a, b) / round_cost))
            multipliers, bias, done = self._decompose(rows, y, bounds[rows], tolerance, rounds)
            if done or X is None:
                alphas[rows, np.where(first, b, a)] = multipliers
            else:
                planes[a, b], bias, done = separating_plane(X[rows], y, bounds[rows])
            biases[a, b] = bias
            return done

        def solve_run(run: tuple[int, int, int]) -> bool:
            a, b, end = run
            converged = True
            budget = min(_BUDGET * min(max_rounds / 100, 1), self._patience(a, b) / SMO_STEP_COST)
            options = bounds, tolerance, budget, alphas, biases
            if at_hand := self.small[a] and self.small[b]:
                between = self.gram(self.classes[a], slice(self.starts[b], self.starts[end]))
            while b < end:
                if at_hand:
                    b = kernels.smo.solve_pairs(self.within, between, a, b, end, *options)
                if b < end:
                    converged &= solve_pair(a, b)
                    b += 1
            return converged

        converged = all(map_tasks(solve_run, list(self._runs()), self.n_jobs))
        return Duals(alphas, biases - biases.T, dict(sorted(planes.items())), converged)

    def _patience(self, a: int, b: int) -> float:
        """The multiply-adds that SMO may spend on this pair."""
        if self.linear_rows is None:
            return np.inf
        n_rows = sum(self.classes[c].stop - self.classes[c].start for c in (a, b))
        return float(interior_cost(n_rows, self.linear_rows.shape[1])) / 2

    def _runs(self) -> Iterator[tuple[int, int, int]]:
        """(a, begin, end): a small class against a run of small ones, or a single pair."""
        starts, small, n_classes = self.starts.tolist(), self.small.tolist(), len(self.classes)
        for a in range(n_classes - 1):
            width = _STRIP // (starts[a + 1] - starts[a])
            begin = a + 1
            for end in range(a + 2, n_classes + 1):
                joins = end < n_classes and small[a] and small[begin] and small[end]
                if not joins or starts[end + 1] - starts[begin] > width:
                    yield a, begin, end
                    begin = end

    def _decompose(
        self, rows: np.ndarray, y: np.ndarray, bounds: np.ndarray, tolerance: float, max_rounds: int
    ) -> tuple[np.ndarray, float, bool]:
        """Solve one pair by working sets, computing only the kernel rows of variables that move."""
        low, high = np.minimum(y * bounds, 0), np.maximum(y * bounds, 0)
        beta, gradient = np.zeros(len(y)), y.copy()
        working, gap, bias = np.empty(0, np.intp), np.inf, 0.0
        for _ in range(max_rounds):
            rising = np.where(beta < high, gradient, -np.inf)
            falling = np.where(beta > low, gradient, np.inf)
            gap, bias = rising.max() - falling.min(), (rising.max() + falling.min()) / 2
            if gap <= tolerance:
                break
            free = working[(beta[working] > low[working]) & (beta[working] < high[working])]
            working = _working_set(rising, falling, free)
            moved = beta[working]
            kernels.smo.improve(
                self.gram(rows[working], rows[working]), low[working], high[working],
                gradient[working], moved, max(gap / 10, tolerance / 2), _BUDGET / 10,
            )  # fmt: skip
            change = moved - beta[working]
            beta[working] = moved
            gradient -= self._product(rows, rows[working[change != 0]], change[change != 0])
        return np.abs(beta), bias, gap <= tolerance

    def _product(self, rows: np.ndarray, columns: np.ndarray, vector: np.ndarray) -> np.ndarray:
        def part(chunk: slice) -> np.ndarray:
            return self.gram(rows[chunk], columns) @ vector.astype(np.float32)

        chunks = row_chunks(len(rows), len(columns) * self.entry_cost, 8 * len(columns) + 1, 512)
        return np.concatenate(map_tasks(part, chunks, self.n_jobs))


def _working_set(rising: np.ndarray, falling: np.ndarray, free: np.ndarray) -> np.ndarray:
    """The worst violators on each side, with free variables of the last set against zigzags."""
    if len(rising) <= _WORKING_SET:
        return np.arange(len(rising))
    free = free[:_WORKING_SET]
    count = max((_WORKING_SET - len(free)) // 2, _WORKING_SET // 4)
    up, down = np.argpartition(-rising, count)[:count], np.argpartition(falling, count)[:count]
    return np.unique(np.concatenate([free, up, down]))


def interior_cost(n_rows: np.ndarray | int, n_features: int) -> np.ndarray:
    """About what ``separating_plane`` takes, in multiply-adds."""
    product = n_rows * (n_features + 20.0) * (np.minimum(n_rows, n_features) + 20)
    return INTERIOR_START_COST + INTERIOR_COST * product


def separating_plane(
    X: np.ndarray, y: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, float, bool]:
    """Return w, b and whether they are optimal. y is 1 or -1, and ``bounds`` is each row's C."""
    check_memory((3, *X.shape), np.float64, "The linear SVM's rows")
    if X.shape[1] > len(X):  # w lies in the span of the rows
        basis, triangle = interruptible(np.linalg.qr, X.T.astype(np.float64))
        w, bias, optimal = separating_plane(triangle.T, y, bounds)
        return basis @ w, bias, optimal
    Z, plane = np.empty((len(X), X.shape[1] + 1)), np.zeros(X.shape[1] + 1)
    np.multiply(X, y[:, None], out=Z[:, :-1])
    Z[:, -1] = y
    optimal = kernels.interior_point.minimise(Z, bounds, plane)
    return plane[:-1], plane[-1], optimal
