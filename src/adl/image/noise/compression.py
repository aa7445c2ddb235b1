"""JPEG's traces in decoded pixels, and the noise that it hides.

Quantisation wipes out most of the noise in flat blocks, where noise is measured, and leaves it in
full steps everywhere else.
"""

import numpy as np

from adl.image.noise.blocks import TINY, bands_of, cosine_codes, sample_blocks

_SIDE = 8
_LUMA = np.array([0.299, 0.587, 0.114])
_N_BLOCKS, _N_ALIGNING = 1000, 100
_COSINES = [1, 2, 8, 9, 16]  # the coarsest of a flattened block, which are least often zero
_STEPS = np.arange(2, 49)
_LEAST_CODES = 16
_COMB = 0.7  # the mean cosine of the codes' phases, if they lie on multiples of a step

_IN_STEPS = 1.1  # the deviation that the filter needs, in the coarsest cosines' steps
_OVER_QUIET = 4  # and at most, over that of the quiet blocks
_ROUNDING = 0.4  # in steps
_SOFT = 0.26  # the finest band's deviation in a picture straight from a camera, in steps
_GREY = 0.6
# Deviations of luma and chroma in each band: what a camera's JPEG holds, and what the filter needs.
# The fine bands hold few cosines of noise, but each is a whole step, and steps widen there.
_HELD = np.array(
    [[1, 0.86, 0.75, 0.66, 0.47, 0.26, 0.13], [0.6, 0.33, 0.14, 0.08, 0.05, 0.04, 0.03]]
)
_NEEDED = np.array([[0.7, 0.8, 0.9, 1.1, 1.5, 2, 2.5], [1.35, 1, 0.75, 0.5, 0.22, 0.09, 0.04]])


def _step_of(codes: np.ndarray) -> float:
    """The widest step on whose multiples the codes lie, or zero."""
    multiples = codes / _STEPS[:, None]
    nonzero = abs(multiples) > 0.25
    counts = nonzero.sum(axis=1)
    combs = (np.cos(2 * np.pi * multiples) * nonzero).sum(axis=1) / np.maximum(counts, 1)
    return float(_STEPS[(combs > _COMB) & (counts >= _LEAST_CODES)].max(initial=0))


def quantisation_step(pixels: np.ndarray) -> float:
    """Of the coarsest cosines of luma, in the image's units; zero if it was never a JPEG.

    The picture may since have been cropped, turned or given another dtype.
    """
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3) or min(pixels.shape[:2]) < 2 * _SIDE:
        return 0.0
    blocks = sample_blocks(pixels, [2 * _SIDE] * 2, _N_BLOCKS, _SIDE)
    values = np.unique(blocks[:, :: len(blocks[0]) // _N_ALIGNING + 1])
    if not 2 < len(values) <= 256 or np.ptp(blocks) / 256 > (level := np.diff(values).min()):
        return 0.0
    whole = ((blocks > values[0]) & (blocks < values[-1])).all(axis=(0, 2, 3))
    if whole.sum() >= _N_ALIGNING:  # a clipped channel has lost part of its luma
        blocks = blocks[:, whole]
    luma = np.tensordot(_LUMA if len(blocks) == 3 else [1], (blocks - values[0]) / level, 1)

    def codes_at(windows: np.ndarray, corner: tuple[int, ...]) -> np.ndarray:
        return cosine_codes(windows[:, corner[0] :, corner[1] :][:, :_SIDE, :_SIDE])

    few = luma[:: len(luma) // _N_ALIGNING + 1]
    sparsest = min(np.ndindex(_SIDE, _SIDE), key=lambda at: np.log1p(abs(codes_at(few, at))).sum())
    steps = [_step_of(codes) for codes in codes_at(luma, sparsest)[:, _COSINES].T]
    return float(np.median(steps) * level)


def hidden_powers(step: float, luma: np.ndarray, quiet: np.ndarray, n_planes: int) -> np.ndarray:
    """The power held, then needed, in each plane and band, from luma's blocks and quiet energies.

    A picture whose quiet blocks are clean had no noise to hide; where even they are far above
    the step, nothing was wiped out. One that is sharp to the pixel has been reduced, and its
    noise with it, and a grey one may hold only texture: they are left little but the rounding.
    """
    step *= n_planes**0.5
    finest = bands_of(luma.shape[1:]).energies(cosine_codes(luma))[..., -1].mean(axis=1)
    sharpness = np.minimum(finest / step**2, 4).mean() ** 0.5
    softness = min(_SOFT / (sharpness + TINY), 1) ** 1.5 * (1 if n_planes > 1 else _GREY)
    in_steps = (max(_IN_STEPS * softness, _ROUNDING) * step) ** 2
    power = min(in_steps, _OVER_QUIET**2 * quiet[2]) * min(in_steps / (quiet[2] + TINY), 1) ** 2
    return power * np.array([_HELD, _NEEDED])[:, np.minimum(np.arange(n_planes), 1)] ** 2
