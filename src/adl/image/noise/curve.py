"""The noise's variance against brightness, up to a factor."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from adl.image.noise.blocks import TINY, Bands, bands_of, by_quietness, cosine_codes, split

_EDGES = {1: (0, 0.15, 0.28), 2: (0, 0.15, 0.28), 3: (0, 0.21, 0.33)}
_N_BINS = 10  # of equal counts, and as many of equal widths
_LEAST_BIN = 60  # blocks
_QUIET_SHARE = 0.2
_LEAST_QUIET = 24
_TEXTURE_FALL = 3  # detail has about this much more power in the middle band than in the fine
_TOLERANCE = 0.06  # a relative error in variance that costs the filter nothing
_MISFIT = 2  # the mean squared error, in standard errors, at which a simple law is given up
_STIFFNESS = 8  # a change of variance by 40% between bins weighs as one standard error
_WIDEST = 10  # a camera's greatest variance over its usual one
_FLOOR = 0.02  # of the median variance
_REWEIGHTINGS = 4


class Curve(NamedTuple):
    """Linear between its knots, and constant beyond them."""

    brightness: np.ndarray
    variance: np.ndarray

    @classmethod
    def level(cls, variance: float) -> "Curve":
        return cls(np.array([0.0, 1.0]), np.full(2, float(variance)))

    def at(self, brightness: np.ndarray) -> np.ndarray:
        return np.interp(brightness, self.brightness, self.variance)

    @property
    def is_constant(self) -> bool:
        return not np.ptp(self.variance)


CONSTANT = Curve.level(1)


class Readings(NamedTuple):
    """For each bin of brightness, the energies of its quiet blocks, and the cosines in each mean.

    ``rise`` is the relative growth in energy from the quietest blocks to the next.
    """

    brightness: np.ndarray
    middle: np.ndarray
    fine: np.ndarray
    rise: np.ndarray
    n_cosines: np.ndarray
    span: tuple[float, float]


def curve_bands(sides: tuple[int, ...]) -> Bands:
    """Coarse, middle and fine bands of a half block."""
    return bands_of(sides, _EDGES[len(sides)])


def _bins(means: np.ndarray) -> list[np.ndarray]:
    """The blocks of each bin. Rare brightnesses get bins too: they may hold most of the noise."""
    order = np.argsort(means, kind="stable")
    least = min(_LEAST_BIN, len(order))
    ranked = means[order]
    even = ranked.searchsorted(np.linspace(ranked[0], ranked[-least], _N_BINS + 1))
    cuts = [0]
    for cut in np.union1d(even, np.arange(_N_BINS) * len(order) // _N_BINS):
        if cuts[-1] + least <= cut <= len(order) - least:
            cuts.append(cut)
    return np.split(order, cuts[1:])


def halve(blocks: np.ndarray) -> np.ndarray:
    """Half blocks follow brightness more closely."""
    return split(blocks, [side // 2 for side in blocks.shape[1:]])


def read_bins(halves: np.ndarray, overlap: float) -> Readings:
    """``overlap`` is the number of half blocks that hold each pixel."""
    bands, codes = curve_bands(halves.shape[1:]), cosine_codes(halves)
    means = codes[:, 0] / codes.shape[1] ** 0.5
    energies = bands.energies(codes)
    weights = bands.counts / (np.median(energies, axis=(0, 1)) + TINY)
    rows = []
    for members in _bins(means):
        ranked, order = by_quietness(energies[members], weights)
        count = max(round(_QUIET_SHARE * len(members)), min(len(members), _LEAST_QUIET))
        first, second = (part.mean(axis=0) + TINY for part in np.array_split(ranked[:count], 2))
        rise = (second @ weights) / (first @ weights) - 1
        rows.append([means[members[order[:count]]].mean(), *(first + second)[1:] / 2, rise, count])
    brightness, middle, fine, rise, count = np.transpose(rows)
    count *= bands.counts[2] / overlap
    return Readings(brightness, middle, fine, rise, count, (means.min(), means.max()))


def fit_curve(readings: Readings, colour: float) -> Curve:
    """The simplest law that fits: a constant, a line as for shot noise, or the readings smoothed.

    ``colour`` is the noise's own ratio of middle to fine energy. A bin with more, or whose blocks
    differ, holds detail: the law may pass below its reading, but not above.
    """
    brightness, middle, fine, rise, count, span = readings
    fine = np.maximum(fine, 1e-6 * np.median(fine))
    chance = 2 * colour / count + _TOLERANCE**2
    detail = np.maximum((middle / fine / colour - 1) / (_TEXTURE_FALL - 1), rise).clip(0)
    along = (brightness - span[0]) / (span[1] - span[0] + TINY)
    steps = np.diff(np.eye(len(fine)), axis=0)

    def level(weights: np.ndarray) -> np.ndarray:
        return np.full(len(fine), np.exp(np.average(np.log(fine), weights=weights)))

    def line(weights: np.ndarray) -> np.ndarray:
        design = np.column_stack([np.ones_like(along), along])
        scales = np.sqrt(weights) / fine
        return design @ np.linalg.lstsq(design * scales[:, None], scales * fine)[0]

    def smooth(weights: np.ndarray) -> np.ndarray:
        system = np.diag(weights) + _STIFFNESS * steps.T @ steps
        return np.exp(np.linalg.solve(system, weights * np.log(fine)))

    def fitted(fit: Callable[[np.ndarray], np.ndarray]) -> tuple[np.ndarray, float]:
        weights = 1 / (chance + detail**2)
        for _ in range(_REWEIGHTINGS):
            law = fit(weights).clip(TINY)
            weights = 1 / (chance + (law < fine) * detail**2)
        return law, weights @ np.log(fine / law) ** 2

    law, misfit = fitted(level)
    if len(law) < 3 or misfit <= _MISFIT * (len(law) - 1):
        return Curve.level(law[0])
    law, misfit = fitted(line)
    if law[-1] > law[0] and misfit <= _MISFIT * (len(law) - 2):
        slope = (law[-1] - law[0]) / (brightness[-1] - brightness[0])
        floor = min(_FLOOR * np.median(law), law[0])
        ends = np.array([brightness[0] + (floor - law[0]) / slope, 2 * span[1] - span[0]])
        return Curve(ends, law[0] + slope * (ends - brightness[0]))
    if colour > 1:  # then print looks like noise, but for its strength
        detail += (fine / (_WIDEST * np.average(fine**-0.5, weights=count) ** -2)) ** 2
    return Curve(np.sort(brightness), fitted(smooth)[0][np.argsort(brightness)])
