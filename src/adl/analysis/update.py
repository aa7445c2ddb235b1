"""The dictionary update: preconditioned conjugate gradient on the manifold of unit rows."""

import numpy as np

from adl._numeric.linalg import matmul, unit_rows
from adl.analysis.penalties import Penalty, Weights
from adl.analysis.statistics import Spectrum

_STEPS = 2
_BACKTRACKS = 12


def _inner(A: np.ndarray, B: np.ndarray) -> float:
    return float(np.vecdot(A, B).sum(dtype=np.float64))


class Descent:
    """An analysis dictionary under descent.

    It is held as V = W axes, where X'X is diagonal and the penalties are unchanged. Everything is
    divided by ``unit``, so that float32 serves data of any scale.
    """

    def __init__(
        self, W: np.ndarray, spectrum: Spectrum, weights: Weights, n_jobs: int | None
    ) -> None:
        self.n_jobs, self.dtype = n_jobs, W.dtype
        self.unit = float(spectrum.energies.mean() + weights.logdet + weights.frobenius) or 1.0
        self.weights = Weights(*(weight / self.unit for weight in weights))
        self.energies = (spectrum.energies / self.unit).astype(W.dtype)
        self.axes = spectrum.axes.astype(W.dtype, copy=False)
        self.V = unit_rows(matmul(W, self.axes, n_jobs))
        self.penalty = Penalty(self.V, self.weights, n_jobs)
        if weights.logdet and self.penalty.is_singular():
            # No gradient raises the rank of a singular start, so move off it.
            nudge = np.random.default_rng(0).standard_normal(W.shape) / (100 * W.shape[1] ** 0.5)
            self.V = unit_rows(matmul(W + nudge.astype(W.dtype), self.axes, n_jobs))
            self.penalty = Penalty(self.V, self.weights, n_jobs)
        self.step_ratio = 1.0  # the step that last worked, over the step that was predicted

    def atoms(self) -> np.ndarray:
        return unit_rows(matmul(self.V, self.axes.T, self.n_jobs))

    def leave_axes(self) -> np.ndarray:
        """Return the axes; from now on, atoms and samples are in coordinates on them."""
        axes, self.axes = self.axes, np.eye(self.axes.shape[1], dtype=self.dtype)
        return axes

    def penalty_value(self) -> float:
        return self.penalty.value * self.unit

    def descend(self, cross: np.ndarray) -> None:
        """Lower |XW' - Z|^2 plus the penalties, given cross = Z'X."""
        pull = matmul((cross / self.unit).astype(self.dtype, copy=False), self.axes, self.n_jobs)
        data_gradient = self.V * self.energies - pull  # every gradient here is halved
        previous = None
        for _ in range(_STEPS):
            gradient, curvature = self.penalty.half_derivatives()
            gradient += data_gradient
            curvature += self.energies + self.dtype.type(1e-6)
            # Newton's step for this diagonal curvature, constrained to be tangent to each row.
            radial = self.V / curvature
            gradient -= (np.vecdot(radial, gradient) / np.vecdot(radial, self.V))[:, None] * self.V
            direction = gradient / -curvature
            steepness = -_inner(gradient, direction)
            if not steepness > 0:
                return
            if previous is not None:  # Polak-Ribiere
                old_gradient, old_direction, old_steepness = previous
                beta = (steepness + _inner(old_gradient, direction)) / old_steepness
                old_direction -= np.vecdot(old_direction, self.V)[:, None] * self.V
                if beta > 0 and beta * _inner(gradient, old_direction) < steepness / 2:
                    direction += beta * old_direction
            if not self._line_search(direction, gradient, curvature, data_gradient):
                return
            previous = gradient, direction, steepness

    def _line_search(
        self,
        direction: np.ndarray,
        gradient: np.ndarray,
        curvature: np.ndarray,
        data_gradient: np.ndarray,  # updated in place
    ) -> bool:
        slope = _inner(gradient, direction)
        predicted = -slope / _inner(direction * curvature, direction)
        step = predicted * self.step_ratio
        for _ in range(_BACKTRACKS):
            V = unit_rows(self.V + step * direction)
            penalty = Penalty(V, self.weights, self.n_jobs)
            # The data term is quadratic, so its change comes from the move without cancellation.
            move = V - self.V
            bend = move * self.energies
            change = 2 * _inner(data_gradient, move) + _inner(bend, move)
            change += penalty.value - self.penalty.value
            # The minimum of the parabola through this point, as a multiple of this step.
            achieved = change / (2 * slope * step)
            best = 0.5 / max(1 - achieved, 0.25)
            if achieved > 0.01:
                self.V, self.penalty = V, penalty
                self.step_ratio = min(float(step / predicted * best**0.5), 2.0)
                data_gradient += bend
                return True
            step *= float(max(best, 0.1))
        return False
