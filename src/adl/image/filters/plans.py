"""The passes of the denoiser, for signals, pictures and volumes."""

from typing import NamedTuple

from adl.image.filters.groups import Search, Shape
from adl.image.filters.rule import Rule


class Shrinkage(NamedTuple):
    """What a pass does to a plane's estimate."""

    rule: Rule
    piloted: bool = True  # by the estimate
    input_share: float = 1  # the input is the estimate, plus this share of what it has removed
    weight: float = 1  # of the result, against the estimate before


class Pass(NamedTuple):
    """Group the patches of the first plane, then shrink it and perhaps the others."""

    side: int | Shape  # of a patch
    search: Search
    guide_share: float  # as input_share; matching on the estimate would confirm its errors
    first: Shrinkage
    others: Shrinkage | None = None
    learns: bool = False


class Plan(NamedTuple):
    passes: tuple[Pass, ...]
    n_scales: int  # each of half the resolution of the one before


_ROUGH = Shrinkage(Rule(2.2, pooling=0.5), piloted=False)
_GENTLE = Shrinkage(Rule(2.3, slope=5.8, ridge=0.58, restored=1, refitted=-0.17))
_AGAIN = Shrinkage(
    Rule(1.36, pooling=0.07, mean_energy=1.2, activity=0.25),
    piloted=False,
    input_share=0.43,
    weight=0.6,
)
_FINE = Shrinkage(
    Rule(0.4, slope=0.3, mean_energy=2.6, ridge=0.26, restored=0.12, refitted=1.35, overshoot=0.27),
    input_share=0.68,
)
_DETAIL = Shrinkage(
    Rule(0.87, slope=0.7, mean_energy=3, ridge=0.14, restored=0.4, refitted=1.4, activity=-0.09),
    input_share=0.48,
    weight=0.5,
)
_FAINT_ROUGH = Shrinkage(Rule(2.8, pooling=0.3, mean_energy=0.4), piloted=False)
_FAINT_FINE = Shrinkage(
    Rule(0.6, slope=0.84, mean_energy=3.4, ridge=0.38, restored=0.3, refitted=0.86, overshoot=0.1)
)

_FINE_FOR_MANY = _FINE._replace(rule=_FINE.rule._replace(ridge=0.42))

_SIGNAL_PASSES = (
    Pass(64, Search(32, 16, (8192,)), 1, _ROUGH),
    Pass(32, Search(16, 8, (2048,)), 0.35, _GENTLE),
    Pass(128, Search(16, 32, (8192,)), 0.5, _AGAIN, _FAINT_ROUGH),
    Pass(128, Search(64, 16, (8192,)), 0.2, _FINE_FOR_MANY, _FAINT_FINE),
    Pass(16, Search(16, 4, (1024,)), 0.2, _DETAIL),
)
_PICTURE_PASSES = (
    Pass(6, Search(16, 5, (32, 32)), 1, _ROUGH),
    Pass(6, Search(16, 5, (32, 32)), 0.35, _GENTLE, _FAINT_ROUGH),
    Pass(8, Search(16, 4, (32, 32)), 0.5, _AGAIN, _FAINT_FINE, learns=True),
    Pass(8, Search(32, 5, (32, 32)), 0.2, _FINE),
    Pass(4, Search(16, 4, (16, 16)), 0.2, _DETAIL, _DETAIL._replace(weight=0.3)),
)
_VOLUME_PASSES = (
    Pass(4, Search(16, 3, (7, 7, 16)), 1, _ROUGH),
    Pass(4, Search(16, 3, (7, 7, 16)), 0.35, _GENTLE),
    Pass(4, Search(16, 3, (7, 7, 16)), 0.5, _AGAIN, _FAINT_ROUGH, learns=True),
    Pass(4, Search(32, 3, (7, 7, 16)), 0.2, _FINE, _FAINT_FINE),
    Pass((1, 6, 6), Search(16, 5, (5, 12, 16)), 0.2, _DETAIL),
)
_SLICE_PASSES = (
    Pass((1, 6, 6), Search(16, 5, (5, 16, 16)), 1, _ROUGH),
    Pass((1, 6, 6), Search(16, 5, (5, 16, 16)), 0.35, _GENTLE, _FAINT_ROUGH),
    Pass((1, 8, 8), Search(16, 5, (5, 20, 32)), 0.5, _AGAIN, _FAINT_FINE, learns=True),
    Pass((1, 8, 8), Search(32, 5, (5, 20, 32)), 0.2, _FINE),
    Pass((1, 4, 4), Search(16, 4, (3, 8, 16)), 0.2, _DETAIL, _DETAIL._replace(weight=0.3)),
)
# By the number of axes.
PLANS = {1: Plan(_SIGNAL_PASSES, 3), 2: Plan(_PICTURE_PASSES, 2), 3: Plan(_VOLUME_PASSES, 2)}
SLICES = Plan(_SLICE_PASSES, 2)  # for a volume with gaps along its first axis; as many steps
