"""A labelled training set with its weights applied."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from sklearn.utils.class_weight import compute_class_weight

from adl._core.threads.parallel import row_chunks
from adl._estimator.validation import as_sample_weights, check_option, read_rows, working_dtype


class TrainingSet(NamedTuple):
    X: np.ndarray
    labels: np.ndarray  # indices into classes
    weights: np.ndarray  # all positive
    classes: np.ndarray
    counts: np.ndarray  # of the rows that were merged into each


def training_set(
    X: np.ndarray,
    labels: np.ndarray,
    classes: np.ndarray,
    sample_weight: ArrayLike | None,
    class_weight: dict | str | None,
) -> TrainingSet:
    """Drop weightless rows and merge repeated ones. Rows are finite, and may be images.

    A weight of two is then the same as a repeat, and no row is on both sides of a validation split.
    """
    weights = as_sample_weights(sample_weight, len(X))
    keys = row_keys(X, working_dtype(X))
    order = np.lexsort((keys, labels))
    order = order[weights[order] > 0]
    keys, ordered = keys[order], labels[order]
    repeats = np.append(False, (keys[1:] == keys[:-1]) & (ordered[1:] == ordered[:-1]))
    suspects = np.flatnonzero(repeats)
    alike = X[order[suspects]] == X[order[suspects - 1]]
    repeats[suspects] = alike.all(axis=tuple(range(1, X.ndim)))
    counts = np.ones(len(X))
    if repeats.any() or (weights != 1).any():
        firsts = np.flatnonzero(~repeats)
        weights = np.add.reduceat(weights[order], firsts)
        counts = np.diff(firsts, append=len(order)).astype(np.float64)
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
        X, labels, weights, counts = (A[weights > 0] for A in (X, labels, weights, counts))
    labels, classes = remaining_classes(labels, classes)
    return TrainingSet(X, labels, weights, classes, counts)


def remaining_classes(labels: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labels renumbered over the classes that they hold, and those classes."""
    present = np.bincount(labels, minlength=len(classes)) > 0
    if present.sum() < 2:
        raise ValueError("The weights leave one class at most; at least two are needed.")
    return (present.cumsum() - 1)[labels], classes[present]


def row_keys(X: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """A number for each sample, on which equal samples agree and others hardly ever."""
    size = X[0].size
    direction = (np.sin(np.arange(1, size + 1) ** 2.0) / size).astype(dtype)
    blocks = (read_rows(X, rows, dtype, None) for rows in row_chunks(len(X), size, 8 * size, 1))
    return np.concatenate([np.vecdot(block.reshape(-1, size), direction) for block in blocks])
