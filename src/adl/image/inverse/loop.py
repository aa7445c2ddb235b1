"""Recovering planes from linear measurements: filter, restore what is known, lower the level."""

from typing import NamedTuple, Protocol

import numpy as np

from adl._estimator.progress import progress_bar
from adl.image.filters.analysis import AnalysisFilter
from adl.image.filters.groups import Search, Shape
from adl.image.filters.plane_noise import PlaneNoise
from adl.image.filters.rule import Rule
from adl.image.filters.synthesis import SynthesisFilter
from adl.image.layout import count_axes
from adl.image.settings import PATCH_SIDES, Settings

_GROUP_SIZES = {1: 8, 2: 16, 3: 8}  # by the number of axes
_ROUNDS_A_LESSON = 5
_LEARNING_LEVEL = 4  # over the level of shrinkage: learn from firm coefficients only
_STEEPEST_FALL = 1.45  # of the level in a round; a faster one blurs more than it mends
_FAINT_LEVEL = 0.4  # for the planes after the first, as a share of its level
_KSVD_SAMPLES = 12_000
_KSVD_STRIDE = 2


class Operator(Protocol):
    """What was measured of some planes, and how."""

    def advance(self, index: int, previous: np.ndarray, now: np.ndarray, level: float) -> None:
        """Overwrite ``previous`` with the filter's next input for plane ``index``.

        That is ``now``, carried on away from ``previous`` and pulled towards the measurements.
        """

    def finish(self, index: int, estimate: np.ndarray) -> None:
        """Turn the filter's last output into the result, in place."""


class Plan(NamedTuple):
    """The course of the loop. Levels are in the planes' units."""

    n_rounds: int  # unless the caller says otherwise
    first_level: float
    last_level: float
    rule: Rule
    sides: tuple[float, ...]  # of the patches, over the usual one; each has its share of the rounds
    stride: float  # in sides
    window: Shape  # in which patches are matched
    cautious: bool = False  # match on the estimate, not on the input that extrapolates it


class _AnalysisRounds:
    def __init__(
        self, shape: Shape, plan: Plan, settings: Settings, missing: np.ndarray | None
    ) -> None:
        self.shape, self.plan, self.settings, self.missing = shape, plan, settings, missing
        self.side = 0

    def follow(self, guide: np.ndarray, level: float, number: int, n_rounds: int) -> None:
        plan, n_axes, side = self.plan, count_axes(self.shape), self.settings.side
        if self.settings.atoms is None:
            side = round(PATCH_SIDES[n_axes] * plan.sides[number * len(plan.sides) // n_rounds])
        if is_new := side != self.side:
            self.side = side
            self.stage = AnalysisFilter(self.shape, self.settings, self.missing, side)
        stride = max(round(plan.stride * side), 1)
        self.stage.regroup(guide, guide, Search(_GROUP_SIZES[n_axes], stride, plan.window))
        if (is_new or number % _ROUNDS_A_LESSON == 0) and 0 < number < n_rounds - 1:
            self.stage.learn(guide, _LEARNING_LEVEL * level)

    def smooth(self, plane: np.ndarray, level: float) -> None:
        self.stage.shrink(plane, PlaneNoise(level), self.plan.rule, plane)


class _SynthesisRounds:
    def __init__(self, settings: Settings) -> None:
        self.stage = SynthesisFilter(settings)

    def follow(self, guide: np.ndarray, level: float, number: int, n_rounds: int) -> None:
        # The worst coded patches, which replacement would adopt, hold the estimate's own errors.
        if number % 2 == 0:
            self.stage.learn(guide, level, _KSVD_SAMPLES, 1, replace_atoms=False)

    def smooth(self, plane: np.ndarray, level: float) -> None:
        self.stage.code(plane, level, _KSVD_STRIDE)


def refine(
    planes: np.ndarray,
    operator: Operator,
    plan: Plan,
    settings: Settings,
    label: str,
    missing: np.ndarray | None = None,
) -> None:
    """Improve a first guess at planes, strongest first, in place; with ``missing``, near it."""
    n_rounds = plan.n_rounds if settings.n_rounds is None else settings.n_rounds
    if not n_rounds:
        return
    rounds = (
        _AnalysisRounds(planes.shape[1:], plan, settings, missing)
        if settings.method == "adl"
        else _SynthesisRounds(settings)
    )
    first = min(plan.first_level, plan.last_level * _STEEPEST_FALL ** min(n_rounds, 100))
    current, spare = list(planes.copy()), list(planes.copy())
    with progress_bar(n_rounds, label, settings.verbose) as bar:
        for number, level in enumerate(np.geomspace(first, plan.last_level, n_rounds).tolist()):
            for index, trial in enumerate(spare):
                own_level = level * (_FAINT_LEVEL if index else 1)
                operator.advance(index, trial, current[index], own_level)
                if index == 0:
                    rounds.follow(current[0] if plan.cautious else trial, level, number, n_rounds)
                rounds.smooth(trial, own_level)
                current[index], spare[index] = trial, current[index]
            bar.update()
    for index, estimate in enumerate(current):
        operator.finish(index, estimate)
        planes[index] = estimate
