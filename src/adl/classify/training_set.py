"""A labelled training set with its weights applied."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.class_weight import compute_class_weight

from adl._validation import as_sample_weights, check_option


class TrainingSet(NamedTuple):
    X: np.ndarray
    labels: np.ndarray  # indices into classes
    weights: np.ndarray  # all positive
    classes: np.ndarray


def training_set(
    X: np.ndarray,
    labels: np.ndarray,
    classes: np.ndarray,
    sample_weight: ArrayLike | None,
    class_weight: dict | str | None,
) -> TrainingSet:
    """Drop weightless rows and merge repeated ones.

    A weight of two is then the same as a repeat, and no row is on both sides of a validation split.
    """
    weights = as_sample_weights(sample_weight, len(X))
    keys = np.vecdot(X, np.asarray(np.random.default_rng(0).normal(size=X.shape[1]), X.dtype))
    order = np.lexsort((keys, labels))
    order = order[weights[order] > 0]
    repeats = np.append(False, (np.diff(keys[order]) == 0) & (np.diff(labels[order]) == 0))
    suspects = np.flatnonzero(repeats)
    repeats[suspects] = (X[order[suspects]] == X[order[suspects - 1]]).all(axis=1)
    if repeats.any() or (weights != 1).any():
        firsts = np.flatnonzero(~repeats)
        weights = np.add.reduceat(weights[order], firsts)
        X, labels = X[order[firsts]], labels[order[firsts]]

    if isinstance(class_weight, dict):
        factors = compute_class_weight(class_weight, classes=classes, y=classes)
        if not (np.isfinite(factors) & (factors >= 0)).all():
            raise ValueError("class_weight must hold finite numbers that are not negative.")
        weights = weights * factors[labels]
    else:
        check_option(class_weight, "class_weight, unless a dict,", (None, "balanced"))
    if class_weight == "balanced":
        totals = np.bincount(labels, weights)
        weights = weights * totals[totals > 0].mean() / totals[labels]
    if not weights.all():
        X, labels, weights = X[weights > 0], labels[weights > 0], weights[weights > 0]
    present, labels = np.unique(labels, return_inverse=True)
    if len(present) < 2:
        raise ValueError("The weights leave one class at most; at least two are needed.")
    return TrainingSet(X, labels, weights, classes[present])
