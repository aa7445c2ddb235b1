"""Objectives of independent learners, as one history."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike


def sum_histories(histories: Sequence[ArrayLike]) -> np.ndarray:
    """Sum them by iteration; one that stopped early keeps its last value."""
    length = max(map(np.size, histories))
    return np.sum([np.pad(own, (0, length - np.size(own)), "edge") for own in histories], axis=0)
