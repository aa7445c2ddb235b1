"""The operator of deblurring: a convolution, of which only the inside is seen."""

import numpy as np
import scipy.fft

from adl._core.threads.budget import thread_count
from adl._core.threads.parallel import stop_if_asked

_MOMENTUM = 0.65
_MARGIN = 1.15  # of the filter's level over the error that the data step assumes
_MOST_STEPS = 40  # of conjugate gradients; each solve starts from the last
_SETTLED = 0.003  # a step that gains less, in energies of the noise on the rim, is the last
_FIRST_NOISE = 0.02  # of the contrast: the first guess assumes no less, which keeps it stable
_SLOPE = 0.27  # the first guess expects neighbours to differ by this share of the contrast
_LEAST_FREQUENCY = 0.03  # radians a pixel; slower changes are expected no larger


class Blur:
    """Planes are seen as y = k * x + noise, and x reaches beyond y by the blur's own size.

    On that larger grid the convolution may wrap around, so the FFT inverts it. The y that was not
    seen, in the rim, is an unknown too (after Reeves, 2005).
    """

    def __init__(
        self, planes: np.ndarray, psf: np.ndarray, sigma: float, n_jobs: int | None
    ) -> None:
        self.sigma, self.workers = sigma, thread_count(n_jobs)
        seen, centre = planes.shape[1:], [(side - 1) // 2 for side in psf.shape]
        self.shape = tuple(
            scipy.fft.next_fast_len(n + side - 1, real=True) if side > 1 else n
            for n, side in zip(seen, psf.shape, strict=True)
        )
        starts = [side // 2 for side in psf.shape]
        self.inside = tuple(slice(at, at + n) for at, n in zip(starts, seen, strict=True))
        rims = [(at.start, n - at.stop) for at, n in zip(self.inside, self.shape, strict=True)]
        self.blurred = np.pad(planes, [(0, 0), *rims], mode="edge")
        self.least_gain = _SETTLED * sigma**2 * (self.blurred[0].size - planes[0].size)
        kernel = np.zeros(self.shape, np.float32)
        kernel[*map(slice, psf.shape)] = psf
        kernel = np.roll(kernel, np.negative(centre), tuple(range(psf.ndim)))
        self.response = scipy.fft.rfftn(kernel, workers=self.workers)
        self.power = np.square(abs(self.response))

    def _convolve(self, plane: np.ndarray, response: np.ndarray) -> np.ndarray:
        stop_if_asked()
        spectrum = scipy.fft.rfftn(plane, workers=self.workers)
        spectrum *= response
        return scipy.fft.irfftn(spectrum, self.shape, overwrite_x=True, workers=self.workers)

    def _on_rim(self, plane: np.ndarray, response: np.ndarray) -> np.ndarray:
        result = self._convolve(plane, response)
        result[self.inside] = 0
        return result

    def correct(self, index: int, guess: np.ndarray, doubt: float | np.ndarray) -> None:
        """Move ``guess`` to the likeliest x, if its error has ``doubt`` times the noise's power.

        The misfit r = y - k * guess then has the spectrum C = |K|^2 doubt + 1. Conjugate gradients
        find the rim of y with the least r' C^-1 r, and the correction is doubt K' C^-1 r.
        """
        blurred, covariance = self.blurred[index], self.power * doubt + 1
        precision, predicted = 1 / covariance, self._convolve(guess, self.response)
        residual = self._on_rim(predicted - blurred, precision)
        direction, size = np.zeros_like(guess), 1.0
        for _ in range(_MOST_STEPS):
            step = self._on_rim(residual, covariance)
            size, last_size = float(np.vdot(step, residual)), size
            direction = step + size / last_size * direction
            change = self._on_rim(direction, precision)
            curvature = float(np.vdot(direction, change))
            if min(size, curvature) <= 0:
                break
            blurred += size / curvature * direction
            residual -= size / curvature * change
            if size**2 / curvature < self.least_gain:
                break
        guess += self._convolve(blurred - predicted, self.response.conj() * (doubt * precision))

    def first_guess(self) -> np.ndarray:
        """Wiener's estimate of all planes, for power that falls with the square of frequency."""
        axes = [*map(scipy.fft.fftfreq, self.shape[:-1]), scipy.fft.rfftfreq(self.shape[-1])]
        bends = sum(np.square(2 * np.sin(np.pi * each), dtype=np.float32) for each in np.ix_(*axes))
        planes = np.empty_like(self.blurred)
        for index, (plane, blurred) in enumerate(zip(planes, self.blurred, strict=True)):
            plane[:] = blurred.mean()
            doubt = (_SLOPE * min(float(blurred.std()) / self.sigma, 1 / _FIRST_NOISE)) ** 2
            self.correct(index, plane, doubt / (bends + _LEAST_FREQUENCY**2))
        return planes

    def advance(self, index: int, previous: np.ndarray, now: np.ndarray, level: float) -> None:
        previous -= now
        previous *= -_MOMENTUM
        previous += now
        self.correct(index, previous, (level / (_MARGIN * self.sigma)) ** 2)

    def finish(self, index: int, estimate: np.ndarray) -> None:
        """The measurements are noisy, so the filter has the last word."""
