"""Recovering planes from linear measurements: filter, restore what is known, lower the level."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from adl._estimator.progress import progress_bar
from adl.image.filters.analysis import AnalysisFilter
from adl.image.filters.synthesis import SynthesisFilter
from adl.image.grid import spread
from adl.image.settings import Settings

# advance(previous, now, known, momentum, feedback) overwrites `previous` with `now`, moved away
# from `previous` in what is not measured, and towards `known` in what is.
Advance = Callable[[np.ndarray, np.ndarray, np.ndarray, float, float], None]

_FEEDBACK = 1.8
_STEEPEST_FALL = 1.45  # of the level in a round; a faster one blurs more than it mends
_HEDGE = 0.15
# Each is (where damage is slight, what the worst damage adds). Levels are in roughnesses.
_ROUNDS = 3, 34
_FIRST_LEVEL = 0.8, 11
_LAST_LEVEL = 0.14, 0.5
_MOMENTUM = 0.55, 0.15
_FAINT_LEVEL = 0.4  # for the planes after the first, as a share of its level
_ROUGHNESS_SAMPLES = 2**14


class Damage(NamedTuple):
    """How hard a recovery is. Both run from 0 to 1."""

    density: float  # the share that is unknown, where anything is
    depth: float  # the share of an unknown's neighbours that are unknown


def _rising(setting: tuple[float, float], severity: float) -> float:
    return setting[0] + setting[1] * severity


def _roughness(plane: np.ndarray) -> float:
    """The root mean square second difference."""
    plane = plane.reshape(-1, plane.shape[-1])
    rows = spread(len(plane), max(_ROUGHNESS_SAMPLES // plane.shape[1], 16))
    above, here, below = (plane.take(rows + step, axis=0, mode="clip") for step in (-1, 0, 1))
    bends = np.abs(np.append(above + below - 2 * here, np.diff(here, 2)), dtype=float)
    rank = len(bends) * 49 // 50
    np.minimum(bends, 10 * np.partition(bends, rank)[rank] or np.inf, out=bends)  # tames hot pixels
    return max((bends @ bends / len(bends)) ** 0.5, 1e-12)


def refine(
    start: np.ndarray,
    advance: Advance,
    damage: Damage,
    settings: Settings,
    label: str,
    missing: np.ndarray | None = None,
) -> None:
    """Improve planes that agree with the measurements, in place; they still agree afterwards.

    Denser damage takes more rounds, and deeper damage higher levels and more momentum.
    """
    density, depth = damage
    n_rounds = round(_rising(_ROUNDS, density)) if settings.n_rounds is None else settings.n_rounds
    if not n_rounds:
        return
    smoother = (
        AnalysisFilter(start.shape[1:], settings, missing)
        if settings.method == "adl"
        else SynthesisFilter(settings)
    )
    roughness = [_roughness(plane) for plane in start]
    first, last = _rising(_FIRST_LEVEL, depth**2), _rising(_LAST_LEVEL, depth**4)
    momentum = _rising(_MOMENTUM, depth**2)
    first = min(first, last * _STEEPEST_FALL ** min(n_rounds, 100))
    # In a wide gap, patches matched on the extrapolated trial would confirm its overshoot.
    wide = 1 - depth < min(0.2, (1 - density) / 2)
    current, spare = list(start.copy()), list(start.copy())
    with progress_bar(n_rounds, label, settings.verbose) as bar:
        for number in range(n_rounds):
            scale = roughness[0] * (last / first) ** (number / max(n_rounds - 1, 1))
            for index, trial in enumerate(spare):
                if index and roughness[index] < scale and number < n_rounds - 2:
                    continue  # a faint plane joins once the level has come down to it
                advance(trial, current[index], start[index], momentum, _FEEDBACK)
                if index == 0:
                    smoother.follow(current[0] if wide else trial, first * scale, number, n_rounds)
                smoother.smooth(trial, first * scale * (_FAINT_LEVEL if index else 1))
                current[index], spare[index] = trial, current[index]
            bar.update()
    # Deep in a gap, the first guess errs in other ways than the filter, so some of it is kept.
    hedge = 0 if missing is None else _HEDGE * depth**4
    for known, now, result in zip(start, current, spare, strict=True):
        advance(result, now, known, 0, 1)
        result *= 1 - hedge
        known *= hedge
        known += result
