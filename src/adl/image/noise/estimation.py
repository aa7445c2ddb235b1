"""Putting together an image's noise: its level against brightness, then its spectrum."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.fft

from adl._core.threads.parallel import map_tasks
from adl._estimator.validation import check_finite
from adl.image.inverse.no_data import flatten_no_data
from adl.image.noise.blocks import TINY, bands_of
from adl.image.noise.compression import hidden_powers, quantisation_step
from adl.image.noise.cubes import LEAST_BANDS, band_curves
from adl.image.noise.curve import CONSTANT, Curve, curve_bands, fit_curve, halve, read_bins
from adl.image.noise.enlargement import count_repeats, enlarged
from adl.image.noise.model import Noise
from adl.image.noise.sample import LEAST_BLOCKS, Sample, block_sides, draw_sample, shows_noise
from adl.image.noise.spectrum import ALIKE, Verdict, combine, has_gaps, judge
from adl.image.noise.survey import Survey, cut_cells, survey
from adl.image.noise.white import PATCH_SIDES, PATCHES_PER_PIXEL, white_variance

_OVERLAP = 3
_MOST_TIES = 0.3  # neighbours are equal in a drawing; under clipped noise, a quarter of the time
_MIXED = 5  # luma's power over chroma's, once a camera has mixed its channels
_SAME = 0.06  # the relative difference between two readings of one variance
_FAINT = 0.009  # of the range: noise this weak needs no proof, as removing it does no harm


class _Fit(NamedTuple):
    """The parts of a ``Noise``, in the sample's units. Mixed channels share one curve.

    ``typical`` is each curve's mean over the blocks.
    """

    curves: list[Curve]
    typical: np.ndarray
    axes: np.ndarray
    powers: np.ndarray
    verdicts: list[Verdict]

    @property
    def is_print(self) -> bool:
        in_gaps = any(verdict.is_print for verdict in self.verdicts[:1])
        return in_gaps and self.powers[0, 0] < 4 * self.powers[0, -1]

    def with_even_level(self) -> list[Curve]:
        return [Curve.level(each) for each in self.typical]


def _noise_of_small(pixels: np.ndarray) -> Noise:
    """Too few pixels to show more than one level a channel."""
    shape = pixels.shape[:-1]
    rank = max(sum(length > 1 for length in shape), 1)
    side = int((math.prod(shape) / PATCHES_PER_PIXEL / 4) ** (1 / rank))
    sides = [min(max(side, 2), PATCH_SIDES[rank], length) for length in shape]
    sample = draw_sample(pixels, sides, math.prod(sides))
    sigma = np.zeros(pixels.shape[-1])
    for channel, blocks in enumerate(sample.blocks):
        rows = blocks.reshape(len(blocks), -1)
        rows = rows[np.ptp(rows, axis=1) > 0]
        if rank == 3:  # without those at the surface of a masked volume
            rows = rows[np.mean(rows[:, 1:] == rows[:, :-1], axis=1) < _MOST_TIES / 2]
        if len(rows) and np.mean(rows[:, 1:] == rows[:, :-1]) < _MOST_TIES:
            sigma[channel] = white_variance(rows) ** 0.5 * sample.unit
    return Noise.white(sigma, len(shape))


def _opponent_axes(n_channels: int) -> np.ndarray:
    """Luma, then chroma."""
    return scipy.fft.dct(np.eye(n_channels), axis=0, norm="ortho")


def _telling_axes(n_channels: int) -> np.ndarray:
    """Luma, then the departures from it of a few channels."""
    luma = np.full((1, n_channels), n_channels**-0.5)
    if n_channels == 1:
        return luma
    chroma = (np.eye(n_channels) - 1 / n_channels) / (1 - 1 / n_channels) ** 0.5
    return np.vstack([luma, chroma[:: n_channels // LEAST_BANDS + 1]])


def _detail_axes(blocks: np.ndarray) -> np.ndarray:
    """The channels' principal axes, strongest first, with each block weighing the same."""
    rows = blocks.reshape(*blocks.shape[:2], -1)
    rows = rows - rows.mean(axis=2, keepdims=True)
    rows /= np.sqrt(np.vecdot(rows, rows).sum(axis=0) + TINY)[:, None]
    flat = rows.reshape(len(rows), -1)
    return np.linalg.eigh(flat @ flat.T)[1].T[::-1]


def _is_mixed(luma: Survey, chromas: list[Survey]) -> bool:
    """Luma with far more than white chroma holds texture, unless it is white itself."""
    strongest = max((each.quiet[4] for each in chromas), default=np.inf)
    white = all(each.looks_white for each in chromas) and strongest > 1e-4 * luma.quiet[4]
    return bool(luma.quiet[4] > _MIXED * strongest) and (luma.looks_white or not white)


def _plain_variance(luma: Survey, chromas: list[Survey]) -> float | None:
    """Of noise that is white, even and the same in all channels. Chroma shows it best."""
    if len(chromas) < 3 or not all(each.looks_white for each in chromas):
        return None
    variance = float(np.mean([each.fine for each in chromas]))
    errors = [max(each.unevenness(np.s_[4:]), each.fine / variance - 1) for each in chromas]
    most = ALIKE if luma.looks_white else np.inf
    return variance if max(errors) < _SAME and 1 - 2 * _SAME < luma.fine / variance < most else None


def _common(usable: np.ndarray) -> np.ndarray:
    """The blocks that show noise in as many channels as most do."""
    counts = usable.sum(axis=0)
    return counts >= np.quantile(counts[counts > 0], 0.5, method="lower")


def _fit(sample: Sample, usable: np.ndarray, luma: Survey, mixed: bool, n_jobs: int | None) -> _Fit:
    """The curves need the noise's colour, and its spectrum needs the curves: start from white."""
    blocks, overlap = sample.blocks[:, _common(usable)], sample.overlap
    own_blocks = (each[chosen] for each, chosen in zip(sample.blocks, usable, strict=True))
    sources = [blocks.mean(axis=0)] if mixed else list(own_blocks)
    readings = map_tasks(partial(read_bins, overlap=overlap), list(map(halve, sources)), n_jobs)
    sides, harmless = blocks.shape[2:], (_FAINT * sample.span()) ** 2
    cut, clipped = [blocks, *cut_cells(blocks)], sample.is_clipped()

    def levelled(parts: np.ndarray, curves: list[Curve]) -> tuple[np.ndarray, np.ndarray]:
        """Each part over the deviation at its brightness, and each curve's mean variance."""
        means = parts.mean(axis=(0,) * mixed + tuple(range(2, parts.ndim)), keepdims=True)
        variances = np.array([curve.at(own) for curve, own in zip(curves, means, strict=True)])
        return (parts - means) / np.sqrt(variances), variances.reshape(len(curves), -1).mean(axis=1)

    def given(curves: list[Curve]) -> _Fit:
        (even, *cells), (typical, *_) = zip(*(levelled(each, curves) for each in cut), strict=True)
        axes = _opponent_axes(len(even)) if mixed else _detail_axes(even)
        planes, *cells = (np.tensordot(axes, each, 1) for each in (even, *cells))
        faint = harmless / typical.mean()
        sure = np.inf if clipped else faint

        def judge_plane(p: int) -> Verdict:
            return judge(planes[p], [each[p] for each in cells], overlap, sure, mixed and p > 0)

        verdicts = map_tasks(judge_plane, range(len(planes)), n_jobs)
        return _Fit(curves, typical, axes, combine(verdicts, faint, len(sides), mixed), verdicts)

    # In dense print a curve would follow the ink.
    if has_gaps(luma, [each.sum(axis=0) / len(each) ** 0.5 for each in cut[1:]]):
        fit = given([CONSTANT] * len(readings))
        if fit.is_print:
            return fit
    fit = given([fit_curve(each, 1) for each in readings])
    if fit.is_print:
        return given(fit.with_even_level())
    powers = np.array([each.power for each in fit.verdicts])
    powers = powers[:1] if mixed else fit.axes.T**2 @ powers
    wanted, centres = (
        curve_bands(halve(blocks[0, :1]).shape[1:]).frequencies[1:],
        bands_of(sides).frequencies,
    )
    middle, fine = np.transpose([np.interp(wanted, centres, each) for each in powers]) + TINY
    if middle.sum() < ALIKE * fine.sum():
        return fit
    # Channels are weighed by their noise in the middle band, where most of it lies.
    colours = np.maximum(middle / fine, 1)
    curves = map(fit_curve, readings, colours)
    return given([Curve(x, y * colour) for (x, y), colour in zip(curves, colours, strict=True)])


def _white_fit(curves: list[Curve], sample: Sample) -> _Fit:
    typical = [curve.at(own).mean() for curve, own in zip(curves, sample.blocks, strict=True)]
    powers = np.ones((len(curves), len(bands_of(sample.blocks.shape[2:]).frequencies)))
    return _Fit(curves, np.array(typical), np.eye(len(curves)), powers, [])


def _with_compression(fit: _Fit, hidden: np.ndarray) -> _Fit:
    """Quantisation is the same at every brightness."""
    hidden = hidden / fit.typical
    curves = fit.with_even_level() if hidden[0, 2] > fit.powers[0, 2] else fit.curves
    return fit._replace(curves=curves, powers=np.maximum(fit.powers, hidden))


def _in_image_units(fit: _Fit, sample: Sample, noisy: np.ndarray, rank: int, mixed: bool) -> Noise:
    scales, curves = np.zeros(len(noisy)), [CONSTANT] * len(noisy)
    for index, channel in enumerate(np.flatnonzero(noisy)):
        own, offset = (0, sample.offsets.mean()) if mixed else (index, sample.offsets[index])
        (brightness, variance), typical = fit.curves[own], fit.typical[own]
        scales[channel] = typical**0.5 * sample.unit
        curves[channel] = Curve(brightness * sample.unit + offset, variance / typical)
    axes, powers = np.eye(len(noisy)), np.zeros((len(noisy), fit.powers.shape[1]))
    axes[np.ix_(noisy, noisy)], powers[noisy] = fit.axes, fit.powers
    frequencies = bands_of(sample.blocks.shape[2:]).frequencies
    return Noise(scales, tuple(curves), axes, powers, frequencies, rank, mixed, fit.is_print)


def measure_noise(pixels: np.ndarray, n_jobs: int | None) -> Noise:
    """Of (*spatial, channels) pixels."""
    pixels = flatten_no_data(pixels)
    limits = np.array([pixels.min(), pixels.max()], np.float64)
    check_finite(limits, "image")
    with np.errstate(over="ignore"):
        check_finite(np.diff(limits), "The range of image")
    repeats = count_repeats(pixels)
    noise = _measure(pixels[(slice(None, None, repeats),) * (pixels.ndim - 1)], n_jobs)
    return replace(
        enlarged(noise, repeats) if repeats > 1 else noise, limits=tuple(limits.tolist())
    )


def _measure(pixels: np.ndarray, n_jobs: int | None) -> Noise:
    rank, sides = pixels.ndim - 1, block_sides(pixels.shape[:-1])
    if sides is None:
        return _noise_of_small(pixels)
    sample = draw_sample(pixels, sides, _OVERLAP)
    usable = np.array(map_tasks(shows_noise, list(sample.blocks), n_jobs))
    noisy = usable.sum(axis=1) >= LEAST_BLOCKS
    if not noisy.any() and min(sides) > 1 and rank == 3:
        return _noise_of_small(pixels)
    if not noisy.any():
        return Noise.white(np.zeros(len(noisy)), rank)
    sample = sample._replace(blocks=sample.blocks[noisy], offsets=sample.offsets[noisy])
    usable = usable[noisy]
    if len(usable) >= LEAST_BANDS and (curves := band_curves(sample, n_jobs)):
        return _in_image_units(_white_fit(curves, sample), sample, noisy, rank, mixed=False)
    planes = np.tensordot(_telling_axes(len(usable)), sample.blocks[:, _common(usable)], 1)
    luma, *chromas = map_tasks(partial(survey, overlap=sample.overlap), list(planes), n_jobs)
    if variance := _plain_variance(luma, chromas):
        return Noise.white(noisy * variance**0.5 * sample.unit, rank)
    step = quantisation_step(pixels) / sample.unit
    mixed = _is_mixed(luma, chromas) or bool(step and chromas)
    fit = _fit(sample, usable, luma, mixed, n_jobs)
    if not step:
        return _in_image_units(fit, sample, noisy, rank, mixed)
    held, needed = (
        _in_image_units(_with_compression(fit, hidden), sample, noisy, rank, mixed)
        for hidden in hidden_powers(step, planes[0], luma.quiet, len(usable))
    )
    return replace(held, treated_as=needed)
