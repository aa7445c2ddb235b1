"""The noise's power against frequency, told from the picture's own detail.

How much of the quiet blocks' energy is noise follows from what sets noise apart: it is
everywhere, even between letters; it is Gaussian; its spectrum levels off towards low frequencies;
and a camera's is coloured, where texture is nearly grey. Bands are numbered from the coarsest.
"""

from typing import NamedTuple

import numpy as np

from adl.image.noise.blocks import SIDES, TINY, bands_of, frequency_grid, split
from adl.image.noise.survey import Survey, quiet_cells, survey
from adl.image.noise.white import PATCH_SIDES, white_variance

ALIKE = 1.25  # powers within this ratio are taken as equal
_STEEPEST = np.array([1.3, 1.4, 1.7, 3, 12, 100])  # a band's power over the next one's
_STEEPEST_SMOOTH = np.array([2.8, 5, 12, 50, 200, 200])  # in chroma, or below a plateau
_WIDE_PLATEAU = 2.2  # band 0 over band 2
_PLATEAU = 1.8  # band 1 over band 3; texture has 2.7 or more
_SMOOTH = 8  # band 3 over band 6: beyond this, a white floor is only a lesser part of the noise
_GAUSSIAN = 0.055  # excess kurtosis; the quietest texture has 0.08 to 0.8
_TEXTURE_EXCESS = 0.33  # in the finest bands
_CHANCE_EXCESS = 0.02
_NEGLIGIBLE = 0.01  # of the strongest white floor
_SLACK = 1.12  # on a reading that chance makes too low
_EVEN = 0.35
_GAPS = 3  # the blocks' variance over the quietest cells'; noise has about 1, and print far more
_STRONGEST_OVER_OTHER = 10  # in band 3, if the channels are not mixed
_LUMA_OVER_CHROMA = 4  # at most, of band 3 of luma and band 1 of chroma


class Verdict(NamedTuple):
    """White noise of variance ``floor`` is certain; ``power`` is noise as far as ``belief``."""

    floor: float
    power: np.ndarray
    belief: float
    is_print: bool = False


def _without_texture(found: Survey, chroma: bool) -> np.ndarray:
    """Take off what the busier blocks add, and keep to a shape that noise can have."""
    quiet = found.quiet
    texture = (found.busier - quiet).clip(0)
    # No more is taken off than levels the low bands.
    plateau = np.clip(quiet[4] / quiet[6], 1, _PLATEAU)
    excess, lever = quiet[1] - plateau * quiet[3], texture[1] - plateau * texture[3]
    share = np.clip(excess / lever, 0, 1) if lever > 0 else float(excess > 0)
    power = quiet / (1 + share * texture / quiet)
    power[3:] = np.minimum.accumulate(power[3:])
    steepest = _STEEPEST_SMOOTH if chroma or quiet[0] < _WIDE_PLATEAU * quiet[2] else _STEEPEST
    for band in range(len(power) - 2, -1, -1):
        power[band] = np.clip(power[band], power[band + 1], steepest[band] * power[band + 1])
    return power


def _trust(doubt: float) -> float:
    """Falls from 1 to 0 as the doubt passes 1."""
    return 1 / (1 + float(np.clip(doubt, 0, 1e3)) ** 6)


def _belief(found: Survey, chroma: bool) -> float:
    """From 0 to 1: how far the quiet blocks look like noise, by the best of the signs."""
    doubts = [found.excess / _GAUSSIAN, found.quiet[1] / found.quiet[3] / _PLATEAU]
    if chroma:
        doubts.append(found.unevenness(slice(1, 3)) / _EVEN)
    return _trust(min(doubts))


def has_gaps(found: Survey, cells: list[np.ndarray]) -> bool:
    """Whether some cells are quieter than even the finest detail of any block."""
    return not found.looks_white and bool(2 * quiet_cells(cells)[0] < found.quiet[6])


def judge(
    blocks: np.ndarray, cells: list[np.ndarray], overlap: float, sure: float, chroma: bool
) -> Verdict:
    """Of one plane, whose level is even. White noise up to ``sure`` need not be Gaussian."""
    found = survey(blocks, overlap)
    power, belief = _without_texture(found, chroma), _belief(found, chroma)
    if found.looks_white:
        floor = min(found.fine, _SLACK * found.quiet[4:].min())
        return Verdict(floor, power if chroma else np.full_like(power, floor), belief)
    in_cells, frequencies = quiet_cells(cells)
    in_blocks = np.interp(frequencies, bands_of(blocks.shape[1:]).frequencies, power).mean()
    gaps = 0 if chroma else in_blocks / (_GAPS * in_cells + TINY)
    if gaps > 1.5 and 2 * in_cells < found.quiet[6]:
        return Verdict(in_cells, power, belief * _trust(gaps), is_print=True)
    # Gaussian noise dilutes texture's excess kurtosis by the square of the texture's share.
    texture = (max(found.fine_excess - _CHANCE_EXCESS, 0) / _TEXTURE_EXCESS) ** 0.5
    rank = blocks.ndim - 1
    floor = min(
        _SLACK * white_variance(split(blocks, [PATCH_SIDES[rank]] * rank)),
        ALIKE * in_cells,
        _SLACK * found.quiet[3:].min(),
        found.quiet[5:].mean(),
        max((1 - texture) * found.quiet[6], sure),
    )
    if not chroma and power[5] < ALIKE * power[6] and power[3] < _SMOOTH * power[6]:
        power[:] = floor
    return Verdict(floor, power, belief * _trust(gaps))


def combine(verdicts: list[Verdict], faint: float, rank: int, mixed: bool) -> np.ndarray:
    """Each plane's power in each band. The planes after the first bear witness for it."""
    floors, powers, beliefs, _ = map(np.array, zip(*verdicts, strict=True))
    if len(verdicts) > 1:
        others = np.median(powers[1:], axis=0) + TINY
        if others[0] > ALIKE * others[4] or not mixed:  # chroma is never less smooth than luma
            powers[0, :4] = np.minimum(powers[0, :4], powers[0, 4] * others[:4] / others[4])
        if mixed:
            trusted, vouched = beliefs[1:].min(), _LUMA_OVER_CHROMA * others[1]
        else:
            best = 1 + beliefs[1:].argmax()
            trusted, vouched = beliefs[best], _STRONGEST_OVER_OTHER * powers[best, 3]
        beliefs[0] = max(beliefs[0], trusted * min(vouched / (powers[0, 3] + TINY), 1))
        beliefs[1:] = max(beliefs[0], trusted)
    centres = bands_of((SIDES[rank],) * rank).frequencies
    variance = np.interp(frequency_grid(rank), centres, powers.mean(axis=0)).mean()
    harmless = min(max(faint - floors.mean(), 0) / (variance + TINY), 1)
    powers *= np.maximum(beliefs, harmless)[:, None] * (powers[:, :1] > _NEGLIGIBLE * floors.max())
    return np.maximum(floors[:, None], powers)
