"""Filling wide holes from windows elsewhere that match their surroundings.

A hole is closed cell by cell, from its edge inwards. The window around a cell is regressed on its
nearest matches where it is known, and the same combination of them gives the rest.
"""

from functools import reduce
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from adl._core.threads.parallel import for_each, stop_if_asked
from adl.image.inverse.holes import Box, Hole, Holes, grown

_N_MATCHES = {1: 60, 2: 16, 3: 16}  # by the number of axes
_LEAST_SIDES = {2: 24, 3: 10}  # of a window, which is otherwise as wide as the hole is deep
_CONTEXT = 40  # the least number of samples on each side of a gap in a signal
_NARROWEST = 6  # a window shrinks, down to this, until enough windows are whole
_ENOUGH = 0.15
_CELLS = {1: 2, 2: 2.5, 3: 2}  # along a window's side
_PART = 4  # in windows: the side of a part of a hole, which is one task
_RIDGE = 0.3  # in squared distances of each match
_GUESSED = {1: 1e-4, 2: 0.02, 3: 0.02}  # the weight of a hole's pixel before its cell's turn
_FILLED = 0.5  # and after
# Two fills with independent errors differ by the sum of those errors. So the matches' error over
# that difference is the share to keep of the fill that was there.
_ERROR = 2  # of the matches in the hole, over the best one's distance around it
_MOST_DOUBT = 0.8
# An average of unlike matches is blurred. Deep in a hole, the best one's fine detail is added.
_GRAIN_WIDTH = 1.5  # pixels: the deviation of the blur that fine detail does not survive
_GRAIN_DEPTHS = 10, 20  # of a hole that gets none of it, and all
_GRAIN_LIMIT = 3  # in medians of that detail; more would be an edge
_MOST_GAIN = 1.8  # more would turn a smooth match's noise into texture
_TINY = 1e-20


def _split(box: Box, most: float) -> list[Box]:
    """Into nearly equal boxes, with sides of about ``most`` at most."""
    edges = (
        np.linspace(each.start, each.stop, int(-((each.start - each.stop) // most)) + 1, dtype=int)
        for each in box
    )
    return list(product(*([slice(*ends) for ends in pairwise(each.tolist())] for each in edges)))


def _detail(planes: np.ndarray) -> np.ndarray:
    return planes - ndimage.gaussian_filter(planes, [0] + [_GRAIN_WIDTH] * (planes.ndim - 1))


def _whole_windows(wide: np.ndarray, side: int) -> tuple[list[int], np.ndarray] | None:
    """The sides of windows of which enough hold no part of a hole, and those windows' corners."""
    while side >= _NARROWEST:
        sides = [min(side, n) for n in wide.shape]
        touched = ndimage.maximum_filter(wide, sides, origin=[-(n // 2) for n in sides])
        whole = ~touched[*(slice(n - each + 1) for n, each in zip(wide.shape, sides, strict=True))]
        if whole.mean() >= _ENOUGH:
            return sides, whole
        side = side * 3 // 4
    return None


class _Sources:
    """The ``whole`` windows of some planes, searched by the first plane."""

    def __init__(self, planes: np.ndarray, sides: list[int], whole: np.ndarray) -> None:
        windows = sliding_window_view(planes, sides, tuple(range(1, planes.ndim)))
        self.windows, self.places = np.moveaxis(windows, 0, whole.ndim), np.nonzero(whole)
        self.shape = [scipy.fft.next_fast_len(n, real=True) for n in planes.shape[1:]]
        self.flat_places = np.ravel_multi_index(self.places, self.shape)
        first = planes[0].astype(float) - planes[0].mean()
        self.values, self.squares = self._spectrum(first), self._spectrum(first**2)

    def _spectrum(self, values: np.ndarray) -> np.ndarray:
        return scipy.fft.rfftn(values, self.shape)

    def nearest(self, target: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Those whose difference from the target has the least variance, weighted by ``shares``.

        For a centred target t that is E[s^2] - E[s]^2 - 2 E[s t] and a constant: correlations.
        """
        by_share = self._spectrum(shares).conj()
        by_target = self._spectrum(shares * (target - np.vdot(shares, target))).conj()
        spectra = self.values * by_share, self.squares * by_share - 2 * self.values * by_target
        means, rest = (
            scipy.fft.irfftn(each, self.shape).take(self.flat_places) for each in spectra
        )
        count = min(_N_MATCHES[target.ndim], len(means))
        best = np.argpartition(rest - means**2, count - 1)[:count]
        return self.windows[*(each[best] for each in self.places)]


class _Fit(NamedTuple):
    window: np.ndarray
    best_match: np.ndarray
    distance: float  # its mean square, from the target


def regress(target: np.ndarray, shares: np.ndarray, matches: np.ndarray) -> _Fit:
    """Combine the matches, with weights that sum to one, to fit the target where it has shares.

    Each plane of a match is first moved to the target's mean.
    """
    shares, wanted = shares.ravel(), target.reshape(len(target), -1)
    means = (wanted @ shares)[:, None]
    rows = matches.reshape(len(matches), *wanted.shape).astype(float)
    rows += means - (rows @ shares)[..., None]
    errors = ((rows - wanted) * np.sqrt(shares)).reshape(len(rows), -1)
    gram = errors @ errors.T
    distances = gram.diagonal() + _TINY
    weights = np.linalg.solve(gram + np.diag(_RIDGE * distances), np.ones(len(rows)))
    window = np.tensordot(weights / weights.sum(), rows, 1).reshape(target.shape)
    return _Fit(window, matches[distances.argmin()], distances.min())


class _Cell(NamedTuple):
    """What one cell adds to the planes."""

    window: Box
    weights: np.ndarray
    change: np.ndarray
    box: Box
    grain: np.ndarray | float


def _moved(box: Box, outer: Box, sign: int) -> Box:
    """Out of the coordinates of ``outer``, or with a sign of -1, into them."""
    return tuple(
        slice(at.start + sign * origin.start, at.stop + sign * origin.start)
        for at, origin in zip(box, outer, strict=True)
    )


def _window_around(cell: Box, sides: list[int], shape: tuple[int, ...]) -> Box:
    starts = [(at.start + at.stop - side) // 2 for at, side in zip(cell, sides, strict=True)]
    inside = np.clip(starts, 0, np.subtract(shape, sides))
    return tuple(map(slice, inside.tolist(), (inside + sides).tolist()))


def _grain(match: np.ndarray, filled: np.ndarray, usual: float) -> np.ndarray:
    """The match's fine detail, scaled to bring that of the fill up to the ``usual`` median."""
    detail = _detail(match)
    size, kept = (np.median(abs(each)) + _TINY for each in (detail[0], _detail(filled[:1])))
    gain = min(max(usual**2 - kept**2, 0) ** 0.5 / size, _MOST_GAIN)
    return gain * detail.clip(-_GRAIN_LIMIT * size, _GRAIN_LIMIT * size)


def _fill_part(planes: np.ndarray, holes: Holes, hole: Hole, part: Box, side: int) -> list[_Cell]:
    region = grown(part, hole.reach)
    wide, own = holes.labels[region] > 0, holes.labels[region] == hole.label
    if (found := _whole_windows(wide, side)) is None:
        return []
    sides, before = found[0], planes[:, *region]
    sources, current = _Sources(before, *found), before.copy()
    taper = reduce(np.multiply.outer, [np.hanning(n + 2)[1:-1] for n in sides])
    trust = np.where(wide, _GUESSED[wide.ndim], 1)
    sums, totals = np.zeros(before.shape), np.zeros(wide.shape)
    if graininess := np.interp(hole.depth, _GRAIN_DEPTHS, (0, 1)) * (wide.ndim > 1):
        usual = np.median(abs(_detail(before[:1])[0, ndimage.maximum_filter(own, side) & ~wide]))
    cells = _split(part, max(sides) / _CELLS[wide.ndim])
    cells = [cell for cell in cells if (holes.labels[cell] == hole.label).any()]
    results = []
    for cell in sorted(cells, key=lambda cell: holes.depths[cell].mean()):
        stop_if_asked()
        local = _moved(cell, region, -1)
        window = _window_around(local, sides, wide.shape)
        target, seen = current[:, *window], trust[window] * taper
        shares = seen / seen.sum()
        fit = regress(target, shares, sources.nearest(target[0], shares))
        weights = taper * (seen.sum() / taper.sum()) ** 2  # what saw more counts for more
        sums[:, *window] += weights * fit.window
        totals[window] += weights
        np.copyto(target, sums[:, *window] / totals[window], where=own[window])
        trust[local][own[local]] = _FILLED

        change, grain = (fit.window - before[:, *window]).astype(np.float32), 0.0
        apart = np.average(np.square(change).sum(axis=0), weights=taper * own[window]) + _TINY
        doubt = min(_ERROR * fit.distance / apart, _MOST_DOUBT)
        change *= 1 - doubt
        if graininess:
            detail = _grain(fit.best_match, before[:, *window] + change, usual)
            strength = graininess * doubt / _MOST_DOUBT
            grain = strength * own[local] * detail[:, *_moved(local, window, -1)]
        results.append(_Cell(_moved(window, region, 1), weights, change, cell, grain))
    return results


def match_holes(
    planes: np.ndarray, holes: Holes, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """New planes, which differ in and around the holes, and the grain to lay over the holes."""
    tasks = []
    for hole in holes.each:
        if holes.labels.ndim == 1:
            side = 2 * hole.depth + 2 * max(_CONTEXT, hole.depth + 2)
        else:
            side = max(hole.depth, _LEAST_SIDES[holes.labels.ndim])
        parts = _split(hole.box, _PART * side)
        tasks += [(hole, part, side) for part in parts if (holes.labels[part] == hole.label).any()]
    changes, grains = np.zeros_like(planes), np.zeros_like(planes)
    totals = np.zeros(planes.shape[1:], np.float32)

    def add(results: list[_Cell]) -> None:
        for window, weights, change, cell, grain in results:
            changes[:, *window] += weights * change
            totals[window] += weights
            grains[:, *cell] += grain

    for_each(lambda task: _fill_part(planes, holes, *task), tasks, n_jobs, add)
    np.divide(changes, totals, out=changes, where=totals > 0)
    changes += planes
    return changes, grains
