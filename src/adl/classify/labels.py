"""Where each class lies among rows that are sorted by their labels 0, 1, ..."""

import numpy as np


def class_starts(labels: np.ndarray) -> np.ndarray:
    """Each class's first row, and then the number of rows."""
    return np.append(0, np.cumsum(np.bincount(labels)))


def class_slices(labels: np.ndarray) -> list[slice]:
    starts = class_starts(labels).tolist()
    return list(map(slice, starts[:-1], starts[1:]))
