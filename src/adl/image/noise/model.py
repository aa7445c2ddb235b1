"""What is known of an image's noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from adl.image.noise.blocks import TINY, frequency_grid
from adl.image.noise.curve import CONSTANT, Curve

_MOST_LISTED = 4  # channels


@dataclass(frozen=True, eq=False, repr=False)
class Noise:
    """An image's noise, as :func:`estimate_noise` returns it and :func:`denoise` takes it.

    ``str(noise)`` is a summary in one line, and :func:`adl.plot.noise` draws it.

    Attributes
    ----------
    sigma : ndarray of shape (n_channels,)
        The standard deviation over the whole image, in its units. Alpha is not counted.
    is_white : bool
        Whether all frequencies are equally strong.
    is_uniform : bool
        Whether the level is the same at every brightness.
    """

    # Channel c's noise is scales[c] * sqrt(curves[c] at its brightness) times a field. Along each
    # row of ``axes``, the fields have the power of that row of ``powers`` at ``frequencies``.
    scales: np.ndarray
    curves: tuple[Curve, ...]
    axes: np.ndarray
    powers: np.ndarray
    frequencies: np.ndarray
    rank: int  # the number of spatial axes
    mixed: bool = False  # channels share their noise, and brightness is their mean
    in_print: bool = False  # the picture is dense print, which needs small patches
    treated_as: "Noise | None" = None  # by the filter, if the picture was a JPEG
    limits: tuple[float, float] = (0, 1)  # of the image's values

    @classmethod
    def white(cls, sigma: np.ndarray, rank: int) -> "Noise":
        """Independent in each channel, with these deviations."""
        count = len(sigma)
        return cls(sigma, (CONSTANT,) * count, np.eye(count), np.ones((count, 1)), np.ones(1), rank)

    @property
    def is_white(self) -> bool:
        return not np.ptp(self.powers, axis=1).any()

    @property
    def is_uniform(self) -> bool:
        return all(curve.is_constant for curve in self.curves)

    @cached_property
    def sigma(self) -> np.ndarray:
        grid = frequency_grid(self.rank).ravel()
        return self.scales * np.sqrt(self.power_along(np.eye(len(self.axes)), grid).mean(axis=1))

    def level(self, brightness: ArrayLike) -> np.ndarray:
        """The standard deviation at each brightness: shape (n_channels, *brightness.shape)."""
        relative = np.sqrt([curve.at(np.asarray(brightness, float)) for curve in self.curves])
        return (relative.T * self.sigma).T

    def spectrum(self, frequency: ArrayLike) -> np.ndarray:
        """The deviation of white noise that is as strong at each frequency, in cycles a pixel.

        The shape is (n_channels, *frequency.shape).
        """
        power = self.power_along(np.eye(len(self.axes)), np.asarray(frequency, float))
        return (np.sqrt(power).T * self.scales).T

    def power_along(self, directions: np.ndarray, frequency: np.ndarray) -> np.ndarray:
        """The fields' power along each row of ``directions``, at each frequency."""
        powers = (directions @ self.axes.T) ** 2 @ self.powers
        logs = [np.interp(frequency, self.frequencies, np.log(row + TINY)) for row in powers]
        return np.exp(logs) * powers.any(axis=1).reshape(-1, *[1] * frequency.ndim)

    @property
    def grain(self) -> float:
        """The width in pixels over which the noise is alike: 1 for white noise."""
        grid = frequency_grid(self.rank).ravel()
        power = self.power_along(self.axes, grid).sum(axis=0)
        return float((power.max() / power.mean()) ** (1 / self.rank)) if power.any() else 1.0

    def __str__(self) -> str:
        if not self.sigma.any():
            return "no noise"
        figures = [f"{value:.3g}" for value in self.sigma]
        if len(set(figures)) == 1:
            levels = figures[0]
        elif len(figures) <= _MOST_LISTED:
            levels = " / ".join(figures)
        else:
            levels = f"{self.sigma.min():.3g} to {self.sigma.max():.3g}"
        kind = "white noise" if self.is_white else "noise"
        parts = [f"{kind} of sigma {levels}"]
        if not self.is_white:
            parts.append(f"in grains of {self.grain:.1f} pixels")
        if not self.is_uniform:
            rising = all(curve.variance[-1] >= 0.7 * curve.variance.max() for curve in self.curves)
            parts.append(f"{'rising' if rising else 'varying'} with brightness")
        if self.treated_as is not None:
            parts.append("compressed as JPEG")
        return ", ".join(parts)

    def __repr__(self) -> str:
        return f"<Noise: {self}>"
