"""Removing known noise from planes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from adl.image.filters.analysis import AnalysisFilter, count_axes
from adl.image.filters.groups import Search, Shape
from adl.image.filters.plane_noise import PlaneNoise
from adl.image.filters.rule import Rule
from adl.image.filters.synthesis import SynthesisFilter
from adl.image.settings import Settings


class Pass(NamedTuple):
    """The guide and the input are the estimate so far, plus a share of what it has removed."""

    search: Search
    rule: Rule
    piloted: bool  # by the estimate
    guide_share: float  # matching on the estimate alone would confirm its own errors
    input_share: float = 1


class Plan(NamedTuple):
    side: int  # of a patch
    passes: tuple[Pass, ...]


def _passes(stride: int, window: Shape) -> tuple[Pass, ...]:
    few, many = Search(16, stride, window), Search(32, stride, window)
    return (
        Pass(few, Rule(2.6, pooling=0.5), False, 1),
        Pass(few, Rule(2.0, slope=5.8, ridge=0.83, restored=0.7), True, 0.35),
        Pass(few, Rule(1.39, pooling=0.41, mean_energy=1.2), False, 0.5, 0.58),
        Pass(many, Rule(0.72, 0.84, 0, 3.4, 0.38, 0.3, 0.86, 0.1), True, 0.35, 0.9),
    )


_PLANS = {  # by the number of axes
    1: Plan(64, _passes(8, (8192,))),
    2: Plan(8, _passes(4, (32, 32))),
    3: Plan(4, _passes(3, (7, 7, 16))),
}
_LEARNING_LEVEL = 2.0  # in sigmas

_RESIDUAL = 1.15  # in sigmas; this and the passes are Elad and Aharon's
_KSVD_PASSES = 10
_KSVD_SAMPLES = 60_000


def _blend(estimate: np.ndarray, noisy: np.ndarray, share: float) -> np.ndarray:
    if share == 1:
        return noisy
    blend = noisy - estimate
    blend *= share
    blend += estimate
    return blend


def _analysis_passes(
    noisy: np.ndarray, noises: Sequence[PlaneNoise], settings: Settings, advance: Callable
) -> np.ndarray:
    plan, estimate = _PLANS[count_axes(noisy.shape[1:])], noisy.copy()
    stage, first = AnalysisFilter(noisy.shape[1:], settings, side=plan.side), estimate[0]
    for number, step in enumerate(plan.passes):
        stage.regroup(_blend(first, noisy[0], step.guide_share), first, step.search, noises[0])
        if number == 1:  # from the first estimate; later ones teach no more
            stage.learn(first, _LEARNING_LEVEL * noises[0].sigma)
        advance()
        for plane, out, noise in zip(noisy, estimate, noises, strict=True):
            pilot = out if step.piloted else None
            stage.shrink(_blend(out, plane, step.input_share), noise, step.rule, out, pilot)
            advance()
    return estimate


def _synthesis_pass(
    noisy: np.ndarray, noises: Sequence[PlaneNoise], settings: Settings, advance: Callable
) -> np.ndarray:
    stage, estimate = SynthesisFilter(settings), noisy.copy()
    level = _RESIDUAL * noises[0].sigma
    stage.learn(noisy[0], level, _KSVD_SAMPLES, _KSVD_PASSES, replace_atoms=True)
    advance()
    for plane, noise in zip(estimate, noises, strict=True):
        stage.code(plane, _RESIDUAL * noise.sigma, stride=1)
        advance()
    return estimate


def count_steps(shape: Shape, settings: Settings) -> int:
    """How often ``remove_noise`` calls ``advance`` for planes of this shape."""
    n_passes = len(_PLANS[count_axes(shape[1:])].passes) if settings.method == "adl" else 1
    return n_passes * (shape[0] + 1)


def remove_noise(
    planes: np.ndarray,
    noises: Sequence[PlaneNoise],
    settings: Settings,
    advance: Callable[[], object] = lambda: None,
) -> np.ndarray:
    """Denoise float32 planes of order one, strongest first, into a new array.

    The first plane's groups and dictionaries serve all. The K-SVD methods take noise as white.
    """
    restorer = _analysis_passes if settings.method == "adl" else _synthesis_pass
    return restorer(np.ascontiguousarray(planes), noises, settings, advance)
