"""Recovering planes from linear measurements: filter, restore what is known, lower the level."""

from collections.abc import Callable

import numpy as np

from adl._progress import progress_bar
from adl.image.analysis_filter import AnalysisFilter
from adl.image.grid import sample_patches
from adl.image.settings import Settings
from adl.image.synthesis_filter import SynthesisFilter

# keep_known(target, source) gives target the measurements that source has, and returns it.
KeepKnown = Callable[[np.ndarray, np.ndarray], np.ndarray]

_MOMENTUM = 0.6  # on what is unknown
_FEEDBACK = 1.8  # times the filter's error on what is known
_ROUNDS_A_MODEL = 2
_LAST_LEVEL = 0.18
_STEP_SAMPLES = 2**17


def _levels(plane: np.ndarray, difficulty: float) -> list[float]:
    """Thresholds, in units of the root mean square step between neighbours."""
    pairs = sample_patches(plane, (min(2, len(plane)), min(2, plane.shape[1])), _STEP_SAMPLES)
    steps = np.abs(pairs[:, 1:3] - pairs[:, :1]).astype(float)
    steps = steps.clip(max=10 * np.quantile(steps, 0.98) or None)  # tames hot pixels
    detail = max(np.mean(steps**2) ** 0.5, 1e-12)
    n_rounds = _ROUNDS_A_MODEL * round((10 + 30 * difficulty**2) / _ROUNDS_A_MODEL)
    return (detail * np.geomspace(2 + 10 * difficulty**3, _LAST_LEVEL, n_rounds)).tolist()


def refine(
    start: np.ndarray,
    keep_known: KeepKnown,
    difficulty: float,
    settings: Settings,
    label: str,
    missing: np.ndarray | None = None,
) -> np.ndarray:
    """Improve planes that agree with the measurements; so does the result.

    With more ``difficulty``, from 0 to 1, thresholds start higher and fall more slowly.
    """
    smoother = (
        AnalysisFilter(start.shape[1:], settings, missing)
        if settings.method == "adl"
        else SynthesisFilter(settings)
    )
    levels = _levels(start[0], difficulty)
    current, previous = start.copy(), start.copy()
    with progress_bar(len(levels), label, settings.verbose) as bar:
        for number, level in enumerate(levels):
            if number % _ROUNDS_A_MODEL == 0:
                smoother.follow(keep_known(current[0].copy(), start[0]), current[0], level)
            for known, now, trial in zip(start, current, previous, strict=True):
                trial -= now
                trial *= -_MOMENTUM
                trial += now
                smoother.smooth(keep_known(trial, now + _FEEDBACK * (known - now)), level)
            current, previous = previous, current
            bar.update()
    for known, now in zip(start, current, strict=True):
        keep_known(now, known)
    return current
