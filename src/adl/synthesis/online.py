"""The online update of Mairal, Bach, Ponce and Sapiro (2010), with momentum and averaging."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from adl._numeric.linalg import unit_rows
from adl.synthesis.approximation import Approximation
from adl.synthesis.atom_fit import code_products, swept

_FORGETTING = 8  # a batch's weight in Z'Z is (share of the stream then seen) ** this
_AVERAGING = 6  # the same, for a step's weight in the mean atoms
_TOLERATED_NOISE = 0.02  # the share of the objective that momentum may magnify a step's noise to
_MOST_MOMENTUM = 0.9


def allowed(atoms: np.ndarray, positive: bool) -> np.ndarray:
    """The nearest unit atoms, without negative entries if ``positive``."""
    if positive:
        peaks = atoms.max(axis=1, keepdims=True)
        atoms = np.where(peaks > 0, np.maximum(atoms, 0), atoms == peaks)
    return unit_rows(atoms)


@dataclass
class Stream:
    """The state between batches. Arrays are float64, and are replaced rather than written to."""

    mean: np.ndarray  # of recent atoms, which is the result
    atoms: np.ndarray  # after the last step
    ahead: np.ndarray  # those, carried on by momentum: the next batch is coded with them
    usage: np.ndarray  # the fading sum of Z'Z
    idle: np.ndarray  # for each atom, the uses an atom that have passed it by
    lengths: np.ndarray  # of the last samples
    count: float = 0.0  # the fading sum of the rows
    seen: int = 0
    steps: int = 0
    streak: int = 0  # steps since momentum was last dropped
    momentum: float = 0.0
    cost: float = 0.0  # the last batch's objective

    @classmethod
    def starting_at(cls, atoms: np.ndarray) -> Self:
        idle = np.zeros(len(atoms))
        return cls(atoms, atoms, atoms, np.zeros((len(atoms), len(atoms))), idle, idle[:0])

    def step(
        self, fit: Approximation, codes: csr_array, cost: float, positive: bool, whole: bool
    ) -> None:
        """Learn from a batch coded with ``ahead``; ``whole`` if it is all the samples again."""
        n_rows = len(fit.X)
        self.seen, self.steps = self.seen + n_rows, self.steps + 1
        past = 0 if whole else 1 - n_rows / self.seen
        usage, pulls = _products(fit, codes)
        # A missing entry holds no atom back. Up to twice a step still lowers a quadratic.
        if fit.mask is not None:
            usage *= max(fit.mask.mean(axis=0).max(), 0.55)
        fade = past ** (_FORGETTING * (1 + 3 * self.momentum))  # little noise allows long steps
        usage += fade * self.usage
        self.usage, self.count = usage, fade * self.count + n_rows
        atoms = swept(self.ahead, usage, pulls, positive=positive)

        self.streak = 0 if whole and cost > self.cost else self.streak + 1
        momentum = min(_MOST_MOMENTUM, 1 - 3 / (self.streak + 2))
        if not whole:
            # What a step would gain on its batch alone, with no past, is mostly that batch's noise.
            step = atoms - self.ahead
            noise = np.vecdot(step, step) @ usage.diagonal() / 2 * self.count / n_rows
            momentum = min(momentum, 1 - noise / cost / _TOLERATED_NOISE if cost else 0)
        self.ahead = atoms
        if momentum > 0:
            self.ahead = allowed(atoms + momentum * (atoms - self.atoms), positive)
        self.mean = atoms + past**_AVERAGING * (self.mean - atoms)
        self.atoms, self.cost, self.momentum = atoms, cost, float(max(momentum, 0))

    def restart(self, moved: np.ndarray, atoms: np.ndarray) -> None:
        """Put new atoms in the places ``moved``, with no past."""
        self.mean, self.atoms, self.ahead = (a.copy() for a in (self.mean, self.atoms, self.ahead))
        self.mean[moved] = self.atoms[moved] = self.ahead[moved] = atoms
        self.usage, self.idle = self.usage.copy(), self.idle.copy()
        self.usage[moved] = self.usage[:, moved] = self.idle[moved] = 0


def _products(fit: Approximation, codes: csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Z'Z and Z'R. The latter is summed in the samples' precision, so Z is brought near one."""
    if codes.dtype == np.float64:
        return code_products(fit.residuals, codes, fit.n_jobs)
    given, exponent = codes.data, int(np.frexp(abs(codes.data).max(initial=0))[1])
    codes.data = np.ldexp(given, -exponent)
    usage, pulls = code_products(fit.residuals, codes, fit.n_jobs)
    codes.data = given
    return usage * 4.0**exponent, pulls * 2.0**exponent
