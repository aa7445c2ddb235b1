"""The form in which images are restored: uncorrelated float32 planes with values of order one."""

import math
from collections.abc import Iterator

import numpy as np

from adl._estimator.validation import check_finite, check_memory
from adl.image.layout import pad_to, to_dtype

_BAND_VALUES = 2**17
_WORKING_COPIES = 6
_LARGEST = np.finfo(float).max
_NEGLIGIBLE_VARIANCE = 1e-14  # of the first plane's: lost in float32
_MOST_COLOURS = 4
_NEIGHBOUR_WEIGHT = 0.8  # under one, so that the blur erases no pattern


def _bands(pixels: np.ndarray) -> list[slice]:
    rows = max(2, _BAND_VALUES // math.prod(pixels.shape[1:]))
    return [slice(top, top + rows) for top in range(0, len(pixels), rows)]


class ColourSpace:
    """The principal components of the known pixels of a (*spatial, channels) image.

    Components without variance are left out, so a constant image has no planes.
    """

    def __init__(self, pixels: np.ndarray, missing: np.ndarray | None = None) -> None:
        check_memory((_WORKING_COPIES, *pixels.shape), np.float32, "Restoring this image")
        self.pixels, self.missing = pixels, missing
        summaries = []
        for known in self._known_samples():
            check_finite(known, "image")
            middle = known[:, ::61].shape[1] // 2
            median = np.partition(known[:, ::61], middle)[:, middle]
            summaries.append([known.min(axis=1), median, known.max(axis=1)])
        lows, medians, highs = np.swapaxes(summaries, 0, 1)
        # A median leaves ordinary pixels their precision beside an outlier.
        self.offset = np.sort(medians, axis=0)[len(medians) // 2, :, None]
        self.limits = lows.min(axis=0), highs.max(axis=0)
        with np.errstate(over="ignore"):
            ranges = self.limits[1] - self.limits[0]
        check_finite(ranges, "The range of image")
        self.scale = float(ranges.max()) or 1.0
        self.n_varying = int(np.count_nonzero(ranges))

        self.basis = np.ones((min(self.n_varying, 1), 1))
        if pixels.shape[-1] > 1:
            read = self._blurred if pixels.shape[-1] > _MOST_COLOURS else self._centred
            centred = map(read, _bands(pixels))
            variances, axes = np.linalg.eigh(sum(block @ block.T for block in centred))
            self.basis = axes.T[variances > _NEGLIGIBLE_VARIANCE * variances[-1]][::-1]

    def _samples(self, rows: slice) -> np.ndarray:
        band = np.moveaxis(self.pixels[rows], -1, 0)
        return np.array(band, np.float64, order="C").reshape(len(band), -1)

    def _known_samples(self) -> Iterator[np.ndarray]:
        for rows in _bands(self.pixels):
            if self.missing is None:
                yield self._samples(rows)
            elif not self.missing[rows].all():
                yield self._samples(rows).compress(~self.missing[rows].ravel(), axis=1)

    def _centred(self, rows: slice) -> np.ndarray:
        """Of order one, and zero where missing."""
        samples = self._samples(rows)
        if self.missing is not None:
            unknown = np.flatnonzero(self.missing[rows])
            for channel, offset in zip(samples, self.offset, strict=True):
                channel[unknown] = offset
        samples -= self.offset
        samples /= self.scale
        return samples

    def _blurred(self, rows: slice) -> np.ndarray:
        """Among many bands, a faint component is told from noise by being smooth in space."""
        samples = self._centred(rows)
        grid = samples.reshape(len(samples), -1, *self.pixels.shape[1:-1])
        for axis in range(1, grid.ndim):
            turned = grid.swapaxes(0, axis)
            turned[1:] += _NEIGHBOUR_WEIGHT * turned[:-1]
        return samples

    def planes(self, least_side: int = 1) -> np.ndarray:
        """Shape (n_planes, *spatial), strongest first; zero where pixels are missing.

        A side below ``least_side`` is mirrored up to it.
        """
        planes = np.empty((len(self.basis), *self.pixels.shape[:-1]), np.float32)
        for rows in _bands(self.pixels):
            planes[:, rows] = np.dot(self.basis, self._centred(rows)).reshape(planes[:, rows].shape)
        return pad_to(planes, 0, *[least_side] * (planes.ndim - 1))

    def plane_noise(self, sigma: float) -> float:
        """Channels that are copies of each other put all their noise in one plane."""
        return sigma / self.scale * (self.n_varying / max(len(self.basis), 1)) ** 0.5

    def write(self, planes: np.ndarray, out: np.ndarray, clip: bool = True) -> None:
        """Turn planes back into the pixels of ``out``: all of them, or the missing ones.

        With ``clip``, each channel stays within the range of its known pixels.
        """
        unpadded: tuple = (..., *map(slice, out.shape[:-1]))
        planes = planes[unpadded]
        low, high = np.array(self.limits)[..., None] if clip else (-_LARGEST, _LARGEST)
        for rows in _bands(out):
            band = planes[:, rows]
            wanted: tuple = (...,)
            if self.missing is not None:
                wanted = np.unravel_index(np.flatnonzero(self.missing[rows]), band.shape[1:])
                band = band[:, *wanted]
            flat = band.reshape(len(band), math.prod(band.shape[1:]))
            with np.errstate(over="ignore"):
                samples = np.dot(self.basis.T, flat) * self.scale + self.offset
            np.clip(samples, low, high, out=samples)
            for channel, values in enumerate(to_dtype(samples, out.dtype)):
                out[rows, ..., channel][wanted] = values.reshape(band.shape[1:])
