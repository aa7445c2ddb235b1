"""How hard a recovery from exact measurements is, and the course of the loop that suits it."""

from typing import NamedTuple

import numpy as np

from adl.image.filters.rule import Rule
from adl.image.grid import spread
from adl.image.inverse.loop import Plan
from adl.image.layout import count_axes

MOMENTUM = 0.7  # the share of its last step that what is not measured takes again

_RULE = Rule(1, pooling=0.4, mean_energy=2, ridge=2, restored=0.6, taper=1.5, favour_sparse=False)
_LEAST_ROUNDS, _MOST_ROUNDS = 12, 42  # where next to nothing is unknown, and next to everything
# Levels are in roughnesses. The first leaves only outlines; a higher one would wipe those out too.
# The last is about the error that remains, which grows with the depth.
_FIRST_LEVEL = 4.5
_DEPTHS, _LAST_LEVELS = (0, 0.8), (0.15, 0.3)
# A guess from few scattered values is smoother than the truth, by about these factors.
_DENSITIES, _SMOOTHER = (0.8, 0.95), (1, 2)
# By the number of axes. Large patches find the pattern, and small ones then fit the detail.
_SIDES = {1: (1, 0.5, 0.25), 2: (1.5, 1, 0.75), 3: (1,)}
_GAP_SIDES = {1: (1, 0.5), 2: (2, 1.5, 1), 3: (1.5, 1)}
_STRIDES = {1: 0.25, 2: 0.55, 3: 1}
_GAP_STRIDES = {1: 0.25, 2: 0.5, 3: 0.7}
_WINDOWS = {1: (4096,), 2: (16, 16), 3: (5, 5, 16)}
_GAP_DEPTH = 0.6  # that of a scratch two or three pixels wide
_CELL = 8  # the side of the squares in which density is measured
_ROUGHNESS_SAMPLES = 2**14


class Damage(NamedTuple):
    """Both run from 0 to 1, and are equal if the loss is random."""

    density: float  # the share that is unknown, where anything is
    depth: float  # the share of an unknown's neighbours that are unknown

    @property
    def has_gaps(self) -> bool:
        """Whether the unknowns lie deep, with half the known neighbours that chance would give."""
        return self.depth > max(_GAP_DEPTH, (1 + self.density) / 2)


def assess(missing: np.ndarray) -> Damage:
    count = np.count_nonzero(missing)
    turned = (missing.swapaxes(0, axis) for axis in range(missing.ndim))
    adjoining = sum(np.count_nonzero(each[1:] & each[:-1]) for each in turned)
    cells = missing
    for axis, length in enumerate(missing.shape):
        cells = np.logical_or.reduceat(cells, np.arange(0, length, _CELL), axis)
    density = count / missing.size / cells.mean()
    return Damage(float(density), float(adjoining / (count_axes(missing.shape) * count)))


def _roughness(plane: np.ndarray) -> float:
    """The root mean square second difference."""
    plane = plane.reshape(-1, plane.shape[-1])
    rows = spread(len(plane), max(_ROUGHNESS_SAMPLES // plane.shape[1], 16))
    above, here, below = (plane.take(rows + step, axis=0, mode="clip") for step in (-1, 0, 1))
    down = above + below - 2 * here if len(plane) > 1 or plane.size < 3 else []
    bends = np.abs(np.append(down, np.diff(here, 2)), dtype=float)
    rank = len(bends) * 49 // 50
    np.minimum(bends, 10 * np.partition(bends, rank)[rank] or np.inf, out=bends)  # tames hot pixels
    return max(float(bends @ bends / len(bends)) ** 0.5, 1e-12)


def plan_for(damage: Damage, guess: np.ndarray) -> Plan:
    """The plan for planes of which ``guess`` is the first guess at the strongest."""
    n_axes, roughness, gaps = count_axes(guess.shape), _roughness(guess), damage.has_gaps
    if not gaps:
        roughness *= float(np.interp(damage.density, _DENSITIES, _SMOOTHER))
    return Plan(
        n_rounds=round(_LEAST_ROUNDS + (_MOST_ROUNDS - _LEAST_ROUNDS) * damage.density),
        first_level=_FIRST_LEVEL * roughness,
        last_level=float(np.interp(damage.depth, _DEPTHS, _LAST_LEVELS)) * roughness,
        rule=_RULE,
        sides=(_GAP_SIDES if gaps else _SIDES)[n_axes],
        stride=(_GAP_STRIDES if gaps else _STRIDES)[n_axes],
        window=_WINDOWS[n_axes],
        cautious=gaps,  # patches matched on an extrapolation would confirm its overshoot
    )
