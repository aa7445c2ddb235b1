"""The operator of inpainting, and the stages around the loop: coarse scales, then matches."""

import numpy as np

from adl._core import kernels
from adl._core.threads.parallel import for_each
from adl.image.inverse.damage import MOMENTUM, assess, plan_for
from adl.image.inverse.holes import Holes, find_holes
from adl.image.inverse.loop import refine
from adl.image.inverse.smooth_fill import TENSION, fill_from_halved, fill_smoothly, halve
from adl.image.settings import Settings

# Sweeps of the smooth fill, by the depth of the damage: wide gaps settle slowly.
_DEPTHS, _SWEEPS = (0.5, 0.8, 1), (7, 24, 76)
_MEMORY = 0.6  # what the filter takes from known pixels is added back, fading so much a round
_LEAST_HALVED = 4  # patch sides: a smaller plane is not halved
_SEAM_TENSION = 1  # the seam between matches and known pixels fades within a few pixels


def _meet_known(
    estimate: np.ndarray, known: np.ndarray, missing: np.ndarray, sweeps: int, tension: float
) -> None:
    """Give the known pixels back what they lack, and spread that smoothly into the gaps."""
    lacking = known - estimate
    lacking[missing] = 0
    fill_smoothly(lacking, missing, sweeps, tension)
    estimate += lacking


class _MissingPixels:
    """``known`` is right wherever nothing is ``missing``."""

    def __init__(self, known: np.ndarray, missing: np.ndarray, sweeps: int) -> None:
        self.known, self.missing, self.sweeps = known, missing, sweeps
        self.owed = np.zeros_like(known)

    def advance(self, index: int, previous: np.ndarray, now: np.ndarray, level: float) -> None:
        planes = self.missing.view(np.uint8), previous, now, self.known[index]
        kernels.missing_pixels.advance(*(each.ravel() for each in planes), MOMENTUM)
        owed = self.owed[index]
        owed += (self.known[index] - now) * ~self.missing
        owed *= _MEMORY
        previous += owed

    def finish(self, index: int, estimate: np.ndarray) -> None:
        _meet_known(estimate, self.known[index], self.missing, self.sweeps, TENSION)


def _fill_by_rounds(
    planes: np.ndarray, missing: np.ndarray, depth: int, settings: Settings
) -> None:
    """Run the loop. Where holes are deeper than a patch, start from its result at half the size."""
    damage = assess(missing)
    sweeps = round(np.interp(damage.depth, _DEPTHS, _SWEEPS))
    roomy = min(missing.shape) >= _LEAST_HALVED * settings.side
    if depth > settings.side and roomy and missing.ndim > 1:
        halves = [halve(plane, missing) for plane in planes]
        coarse = np.array([half for half, _ in halves])
        _fill_by_rounds(coarse, halves[0][1], depth // 2, settings._replace(verbose=False))
        for plane, half in zip(planes, coarse, strict=True):
            fill_from_halved(plane, missing, half)
    else:
        for_each(lambda each: fill_smoothly(each, missing, sweeps), list(planes), settings.n_jobs)
    operator = _MissingPixels(planes, missing, sweeps)
    refine(planes, operator, plan_for(damage, planes[0]), settings, "Inpainting", missing)


def _fill_by_matches(planes: np.ndarray, holes: Holes, n_jobs: int | None) -> None:
    from adl.image.inverse.matched_fill import match_holes

    for plane, matched, grain in zip(planes, *match_holes(planes, holes, n_jobs), strict=True):
        _meet_known(matched, plane, holes.labels > 0, _SWEEPS[-1], _SEAM_TENSION)
        np.add(matched, grain, out=plane)


def wide_holes(missing: np.ndarray, share: float, settings: Settings) -> Holes | None:
    """Those that get stages of their own, with axes of length one left out."""
    if settings.method != "adl" or settings.n_rounds == 0:
        return None
    return find_holes(missing.squeeze(), share)


def fill_planes(planes: np.ndarray, missing: np.ndarray, share: float, settings: Settings) -> None:
    """Fill planes that are zero where ``missing``, as is this ``share`` of the whole image."""
    holes = wide_holes(missing, share, settings)
    depth = max(hole.depth for hole in holes.each) if holes else 0
    _fill_by_rounds(planes, missing, depth, settings)
    if holes:
        _fill_by_matches(planes.reshape(-1, *holes.labels.shape), holes, settings.n_jobs)
