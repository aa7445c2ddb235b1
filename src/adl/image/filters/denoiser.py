"""Removing known noise from planes."""

from collections.abc import Callable, Sequence
from itertools import groupby
from operator import attrgetter

import numpy as np

from adl.image.filters.analysis import AnalysisFilter, count_axes
from adl.image.filters.bare_planes import is_bare
from adl.image.filters.groups import Shape
from adl.image.filters.plane_noise import PlaneNoise
from adl.image.filters.plans import PLANS, Shrinkage
from adl.image.filters.synthesis import SynthesisFilter
from adl.image.settings import Settings

_ALWAYS_FILTERED = 3  # planes; later ones are dropped if they hold only noise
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


def _shrink(
    stage: AnalysisFilter,
    step: Shrinkage,
    noisy: np.ndarray,
    noise: PlaneNoise,
    estimate: np.ndarray,
    lead: np.ndarray | None = None,
) -> None:
    """Improve one plane's estimate in place."""
    plane, pilot = _blend(estimate, noisy, step.input_share), estimate if step.piloted else None
    out = estimate if step.weight == 1 else np.empty_like(estimate)
    stage.shrink(plane, noise, step.rule, out, pilot, lead)
    if out is not estimate:
        out -= estimate
        out *= step.weight
        estimate += out


def _analysis_passes(
    noisy: np.ndarray, noises: Sequence[PlaneNoise], settings: Settings, advance: Callable
) -> np.ndarray:
    estimate = noisy.copy()
    first, bare = estimate[0], set()
    for index in range(_ALWAYS_FILTERED, len(noisy)):
        if is_bare(noisy[index], noises[index].sigma, len(noisy)):
            bare.add(index)
            estimate[index] = noisy[index].mean()
    for side, passes in groupby(PLANS[count_axes(first.shape)], attrgetter("side")):
        stage = AnalysisFilter(first.shape, settings, side=side)
        for step in passes:
            guide = _blend(first, noisy[0], step.guide_share)
            stage.regroup(guide, first, step.search, noises[0])
            del guide
            if step.learns:
                stage.learn(first, _LEARNING_LEVEL * noises[0].sigma)
            _shrink(stage, step.first, noisy[0], noises[0], first)
            advance()
            if step.others is None:
                continue
            for index in range(1, len(noisy)):
                if index not in bare:
                    _shrink(stage, step.others, noisy[index], noises[index], estimate[index], first)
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
    if settings.method != "adl":
        return shape[0] + 1
    return sum(shape[0] if step.others else 1 for step in PLANS[count_axes(shape[1:])])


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
