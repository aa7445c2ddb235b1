"""Removing known noise from planes."""

from collections.abc import Callable, Sequence
from itertools import groupby
from operator import attrgetter

import numpy as np

from adl._core.threads.parallel import for_each, map_tasks
from adl.image.filters.analysis import AnalysisFilter
from adl.image.filters.bare_planes import is_bare
from adl.image.filters.groups import Shape
from adl.image.filters.plane_noise import PlaneNoise
from adl.image.filters.plans import PLANS, SLICES, Plan, Shrinkage
from adl.image.filters.scales import halved, halved_noise, take_low_frequencies
from adl.image.filters.slices import slice_axis, swapped_noise
from adl.image.filters.synthesis import SynthesisFilter
from adl.image.layout import count_axes
from adl.image.settings import PATCH_SIDES, Settings

_ALWAYS_FILTERED = 3  # planes; later ones are dropped if they hold only noise
_LEAST_PATCHES = 4  # along each axis of a coarser scale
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


def _one_scale(
    noisy: np.ndarray,
    noises: Sequence[PlaneNoise],
    plan: Plan,
    settings: Settings,
    advance: Callable,
) -> np.ndarray:
    estimate = noisy.copy()
    first = estimate[0]
    for side, passes in groupby(plan.passes, attrgetter("side")):
        stage = AnalysisFilter(first.shape, settings, side=min(side, settings.most_side or side))
        for step in passes:
            stage.regroup(_blend(first, noisy[0], step.guide_share), first, step.search, noises[0])
            if step.learns:
                stage.learn(first, _LEARNING_LEVEL * noises[0].sigma)
            _shrink(stage, step.first, noisy[0], noises[0], first)
            if step.others is not None:
                for index in range(1, len(noisy)):
                    _shrink(stage, step.others, noisy[index], noises[index], estimate[index], first)
            advance()
    return estimate


def _count_scales(shape: Shape, settings: Settings) -> int:
    shortest = min((n for n in shape if n > 1), default=1)
    room = shortest // (_LEAST_PATCHES * max(settings.side, PATCH_SIDES[count_axes(shape)]))
    return min(max(room.bit_length(), 1), PLANS[count_axes(shape)].n_scales)


def _all_scales(
    noisy: np.ndarray,
    noises: Sequence[PlaneNoise],
    plan: Plan,
    settings: Settings,
    advance: Callable,
) -> np.ndarray:
    estimate = _one_scale(noisy, noises, plan, settings, advance)
    if plan.n_scales > 1:
        noises = [halved_noise(noise, noisy.shape[1:]) for noise in noises]
        coarse = np.array(map_tasks(halved, list(noisy), settings.n_jobs))
        plan = plan._replace(n_scales=plan.n_scales - 1)
        coarse = _all_scales(coarse, noises, plan, settings, advance)
        for_each(
            lambda index: take_low_frequencies(estimate[index], coarse[index]),
            range(len(coarse)),
            settings.n_jobs,
        )
    return estimate


def _by_plan(
    noisy: np.ndarray, noises: Sequence[PlaneNoise], settings: Settings, advance: Callable
) -> np.ndarray:
    n_axes, n_scales = count_axes(noisy.shape[1:]), _count_scales(noisy.shape[1:], settings)
    axis = slice_axis(noisy[0], noises[0]) if n_axes == 3 and settings.atoms is None else None
    plan = (PLANS[n_axes] if axis is None else SLICES)._replace(n_scales=n_scales)
    if not axis:
        return _all_scales(noisy, noises, plan, settings, advance)
    noisy = np.ascontiguousarray(noisy.swapaxes(1, axis + 1))
    noises = [swapped_noise(noise, axis) for noise in noises]
    return _all_scales(noisy, noises, plan, settings, advance).swapaxes(1, axis + 1).copy()


def _analysis_passes(
    noisy: np.ndarray, noises: Sequence[PlaneNoise], settings: Settings, advance: Callable
) -> np.ndarray:
    kept = [
        index
        for index, (plane, noise) in enumerate(zip(noisy, noises, strict=True))
        if index < _ALWAYS_FILTERED or not is_bare(plane, noise.sigma, len(noisy))
    ]
    if len(kept) == len(noisy):
        return _by_plan(noisy, noises, settings, advance)
    estimate = np.empty_like(noisy)
    estimate[:] = noisy.mean(axis=tuple(range(1, noisy.ndim)), keepdims=True)
    estimate[kept] = _by_plan(noisy[kept], [noises[index] for index in kept], settings, advance)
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
    return len(PLANS[count_axes(shape[1:])].passes) * _count_scales(shape[1:], settings)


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
