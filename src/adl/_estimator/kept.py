"""Keeping what is derived from a model's arrays between calls.

It is held beside the model rather than in it, so that it is never pickled or saved.
"""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from adl._core import kernels
from adl._estimator.validation import read_rows, working_dtype

Derived = TypeVar("Derived")
_kept: WeakKeyDictionary[Any, dict] = WeakKeyDictionary()


def kept(
    owner: Any, key: Hashable, derive: Callable[..., Derived], *sources: np.ndarray
) -> Derived:
    """``derive`` of copies of the matrices, reused while ``owner`` lives and none changes."""
    matrices = [read_rows(source, slice(None), working_dtype(source), None) for source in sources]
    own = _kept.setdefault(owner, {})
    copies, derived = own.get(key, (None, None))
    if copies is None or not all(map(_same, copies, matrices)):
        copies = [np.array(matrix) for matrix in matrices]
        derived = derive(*copies)
        own[key] = copies, derived
    return derived


def _same(A: np.ndarray, B: np.ndarray) -> bool:
    return A.shape == B.shape and A.dtype == B.dtype and kernels.atoms.same(A, B)
