"""A linear head for any number of samples: ridge regression on one-hot labels.

With few samples it is solved in the dual, where leave-one-out scores have a closed form. With
many, the primal solution starts a descent on the squared hinge loss, stopped on held-out samples.
The penalty ``alpha`` is relative to the mean squared length of a centred sample.

A sample may have several consecutive rows of features, the original first, but has one row of
targets. Its rows are left out together. Its weight multiplies its squared errors.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from adl._core.threads.parallel import for_each, row_chunks
from adl._estimator.validation import check_memory
from adl._numeric.linalg import matmul
from adl._numeric.normal_equations import invert_lower, lower_gram, ridge_factor, solve
from adl.classify.preprocessing import centre_in_place

_ALWAYS_DUAL = 2000  # samples; fewer would leave too few to hold out
_MOST_HELD_OUT = 4000
_MOST_LEFT_OUT = 1200
_MOST_STEPS = 12
_PATIENCE = 2


class _Regression(NamedTuple):
    features: np.ndarray
    targets: np.ndarray
    sample_weights: np.ndarray
    ridge: float
    order: np.ndarray  # [i]: the rows of the i-th sample, in random order of samples


def one_hot(labels: np.ndarray, n_classes: int) -> np.ndarray:
    check_memory((len(labels), n_classes), np.float64, "The class scores")
    return (labels[:, None] == np.arange(n_classes)).astype(np.float64)


def solve_dual(
    kernel: np.ndarray, targets: np.ndarray, weights: np.ndarray, ridge: float, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Dual coefficients c, and the last samples' leave-one-out scores. Changes ``kernel``.

    A sample's errors, when left out, are its c solved against its diagonal block of the inverse.
    The inverse's trailing blocks depend only on the factor's.
    """
    copies, count = len(kernel) // len(targets), min(len(targets), _MOST_LEFT_OUT)
    kernel.flat[:: len(kernel) + 1] += ridge * (1 / weights - 1 / weights.max()).repeat(copies)
    factor = ridge_factor(kernel, ridge / weights.max(), n_jobs)
    dual = solve(factor, targets.repeat(copies, axis=0))
    last = slice(-count * copies, None)
    columns = invert_lower(factor[last, last]).reshape(-1, count, copies)
    blocks = np.einsum("rsi,rsj->sij", columns, columns)
    errors = np.linalg.solve(blocks, dual[last].reshape(count, copies, -1))
    return dual, targets[-count:] - errors[:, 0]


def calibrate(scores: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The factor that makes unseen samples' scores the best logits, and their log loss.

    One imagined mistake keeps the factor finite when every sample is right (Platt, 1999).
    """
    n_samples, n_classes = targets.shape
    smoothed = (n_samples * targets + 1 / n_classes) / (n_samples + 1)
    smoothed *= (weights / weights.sum())[:, None]

    def loss(exponent: float) -> float:
        return -np.vdot(smoothed, log_softmax(np.exp(exponent) * scores, axis=1))

    best = minimize_scalar(loss, bounds=(0, 8), method="bounded", options={"xatol": 1e-4})
    return float(np.exp(best.x)), float(best.fun)


def fit_linear(
    features: np.ndarray,
    targets: np.ndarray,
    sample_weights: np.ndarray,
    alpha: float,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The coef and intercept of calibrated logits. Overwrites features; the last is spare."""
    features[:, -1] = 0
    mean, energy = centre_in_place(features)
    features[:, -1] = constant = energy**0.5
    order = rng.permutation(np.arange(len(features)).reshape(len(targets), -1))  # a sample's rows
    few = len(targets) <= _ALWAYS_DUAL or len(features) <= features.shape[1]
    ridge, fit = alpha * energy, _fit_dual if few else _fit_primal
    weights = fit(_Regression(features, targets, sample_weights, ridge, order), n_jobs)
    return weights[:-1].T.copy(), constant * weights[-1] - mean @ weights


def _fit_dual(problem: _Regression, n_jobs: int | None) -> np.ndarray:
    features, targets, sample_weights, ridge, order = problem
    features[:], samples = features[order.ravel()], order[:, 0] // order.shape[1]
    targets, shares = targets[samples], sample_weights[samples]
    dual, left_out = solve_dual(lower_gram(features.T, n_jobs), targets, shares, ridge, n_jobs)
    sharpness, _ = calibrate(left_out, targets[-len(left_out) :], shares[-len(left_out) :])
    return sharpness * _transposed_product(features, dual, n_jobs)


def _fit_primal(problem: _Regression, n_jobs: int | None) -> np.ndarray:
    features, targets, sample_weights, ridge, order = problem
    held = order[: min(len(order) // 5, _MOST_HELD_OUT)]
    judged, samples = held[:, 0], held[:, 0] // order.shape[1]
    truth = targets[samples], sample_weights[samples]
    roots = np.sqrt(sample_weights).repeat(order.shape[1])[:, None]  # weigh rows by scaling them
    if (roots != 1).any():
        features *= roots.astype(features.dtype)
    targets = targets.repeat(order.shape[1], axis=0) * roots
    gram = lower_gram(features, n_jobs)
    factor = ridge_factor(gram, ridge, n_jobs, without=features[held.ravel()])
    used = np.ones((len(features), 1))
    used[held] = 0
    trial = hinge_descent(features, targets, used, factor, ridge, n_jobs)

    best_loss, best_step, sharpness = np.inf, 0, 1.0
    for step, (_, scores) in enumerate(trial):
        scale, loss = calibrate(scores[judged] / roots[judged], *truth)
        if loss < 0.995 * best_loss:
            best_loss, best_step, sharpness = loss, step, scale
        if step >= best_step + _PATIENCE:
            break
    del trial, factor
    factor = ridge_factor(gram, ridge, n_jobs)
    final = hinge_descent(features, targets, np.ones_like(used), factor, ridge, n_jobs)
    weights, _ = next(islice(final, best_step, None))
    return sharpness * weights


def hinge_descent(
    features: np.ndarray,
    targets: np.ndarray,
    used: np.ndarray,
    factor: np.ndarray,
    ridge: float,
    n_jobs: int | None,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield weights and all scores: the ridge solution, then each conjugate-gradient step's.

    The loss is ridge regression's over the ``used`` rows, less the errors of scores beyond their
    target. So the ridge matrix bounds its Hessian, and that matrix's ``factor`` is the
    preconditioner. Each class descends on its own.
    """
    signs = np.where(targets > 0, used, -used)

    def scores_of(weights: np.ndarray) -> np.ndarray:
        return matmul(features, weights.astype(features.dtype), n_jobs).astype(np.float64)

    weights = solve(factor, _transposed_product(features, targets * used, n_jobs))
    scores = scores_of(weights)
    direction, last_scaled, last_size = np.zeros_like(weights), np.zeros_like(weights), np.ones(1)
    for _ in range(_MOST_STEPS):
        yield weights, scores
        errors = scores - targets
        gradient = _transposed_product(features, errors * (errors * signs < 0), n_jobs)
        gradient += ridge * weights
        scaled = solve(factor, gradient)
        polak_ribiere = _ratio(_column_dots(gradient, scaled - last_scaled), last_size)
        direction = np.maximum(polak_ribiere, 0) * direction - scaled
        last_scaled, last_size = scaled, _column_dots(gradient, scaled)

        change = scores_of(direction)
        step = np.zeros(targets.shape[1])
        for _ in range(4):  # Newton's method on a piecewise quadratic
            moved = errors + step * change
            active = change * (moved * signs < 0)
            pull = _column_dots(direction, weights + step * direction)
            step -= _ratio(
                _column_dots(active, moved) + ridge * pull,
                _column_dots(active, change) + ridge * _column_dots(direction, direction),
            )
        weights, scores = weights + step * direction, scores + step * change
    yield weights, scores


def _column_dots(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", A, B)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)


def _transposed_product(features: np.ndarray, right: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """``features.T @ right``, summed in float64."""
    total = np.zeros((right.shape[1], features.shape[1]))
    for_each(
        lambda rows: right[rows].T.astype(features.dtype) @ features[rows],
        row_chunks(len(features), total.size),
        n_jobs,
        total.__iadd__,
    )
    return total.T
