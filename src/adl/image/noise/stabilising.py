"""Making a channel's noise the same at every brightness, and coming back without bias."""

import numpy as np

from adl.image.noise.curve import Curve

_N_KNOTS = 96
_OFFSET = 0.1  # in counts; Anscombe's 3 / 8 leaves less than one count too little variance
_N_BINS = 48
_MOST_SAMPLES = 2**19
_MARGIN = 1e6  # deviations; a knot there keeps a wild value from costing the others their digits


def thin_out(values: np.ndarray) -> np.ndarray:
    """Whole slices, spread along the first axis."""
    return np.asarray(values[:: max(values.size // _MOST_SAMPLES, 1)], np.float64).ravel()


class Stabiliser:
    """The map of a channel whose slope is one over the noise's deviation.

    Where the variance v grows by g a unit, the slope is 1 / sqrt(v + offset g^2). That is
    Anscombe's transform for shot noise, and the identity for a constant level.
    """

    def __init__(self, channel: np.ndarray, curve: Curve, scale: float) -> None:
        self.channel, self.curve, self.scale = channel, curve, scale
        self.limits = float(channel.min()), float(channel.max())
        self.centre = float(np.quantile(thin_out(channel), 0.5, method="lower"))
        known = self._scaled(curve.brightness)
        ends = self._scaled(np.array(self.limits))
        if curve.is_constant:
            knots, slopes = np.zeros(1), np.ones(1)
        else:
            knots = np.union1d(known, known[0] + np.ptp(known) * np.linspace(0, 1, _N_KNOTS) ** 2)
            knots = knots[np.diff(knots, prepend=-np.inf) > 1e-9 * np.ptp(known)]
            variance = np.interp(knots, known, curve.variance)
            gain = np.diff(curve.variance)[0] / np.diff(known)[0] if len(known) == 2 else 0
            slopes = (variance + _OFFSET * gain**2) ** -0.5
        near = knots[[0, -1]] + [-_MARGIN, _MARGIN]
        far = 2 * min(ends[0], near[0]), 2 * max(ends[1], near[1])
        self.knots = np.r_[far[0], near[0], knots, near[1], far[1]]
        slopes = np.pad(slopes, 2, mode="edge")
        rises = np.diff(self.knots) * (slopes[1:] + slopes[:-1]) / 2
        self.values = np.r_[-rises[:2].sum(), -rises[1], 0, rises[2:].cumsum()]

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        return (np.asarray(values, np.float64) - self.centre) / self.scale

    def forward(self, values: np.ndarray) -> np.ndarray:
        return np.interp(self._scaled(values), self.knots, self.values)

    def inverse(self, denoised: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Knots of the map from the denoised, stabilised channel to brightness.

        The mean of a curved map is not the map of the mean. The gap, at an estimate d, is the
        mean of the inverse's remainder beyond its tangent at d, over the noisy values there.
        Measuring it needs no model of their distribution.
        """
        estimates, noisy = thin_out(denoised), self._scaled(thin_out(self.channel))
        if self.curve.is_constant:
            return self.values, self.knots * self.scale + self.centre
        middles = (self.values[1:] + self.values[:-1]) / 2
        slopes = np.interp(estimates, middles, np.diff(self.knots) / np.diff(self.values))
        steps = np.interp(noisy, self.knots, self.values) - estimates
        gaps = noisy - np.interp(estimates, self.values, self.knots) - slopes * steps
        ranked = np.sort(estimates)
        edges = np.union1d(
            ranked[:: len(ranked) // _N_BINS + 1],
            np.linspace(ranked[0], np.quantile(ranked, 0.999), 16),
        )
        bins = np.unique(edges.searchsorted(estimates, "right"), return_inverse=True)[1]
        counts = np.bincount(bins)
        centres, gaps = np.bincount(bins, estimates) / counts, np.bincount(bins, gaps) / counts
        values = np.union1d(self.values, centres)
        knots = np.interp(values, self.values, self.knots) + np.interp(values, centres, gaps)
        return values, knots * self.scale + self.centre
