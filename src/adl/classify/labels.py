"""Where each class lies among rows that are sorted by their labels 0, 1, ..., and its weight."""

import numpy as np

_UNEVEN = 3  # the largest class over the smallest


def class_starts(labels: np.ndarray) -> np.ndarray:
    """Each class's first row, and then the number of rows."""
    return np.append(0, np.cumsum(np.bincount(labels)))


def balancing_weights(sizes: np.ndarray, balance: bool = True) -> np.ndarray:
    """Ones, unless uneven classes are to be balanced: then these give all one total."""
    uneven = sizes.max() > _UNEVEN * sizes.min()
    return sizes.mean() / sizes if balance and uneven else np.ones(len(sizes))


def class_slices(labels: np.ndarray) -> list[slice]:
    starts = class_starts(labels).tolist()
    return list(map(slice, starts[:-1], starts[1:]))
