"""What every public call promises. A module in cases/ lists its ``CODERS`` and ``ESTIMATORS``."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse


@dataclass
class Coder:
    """``encode(X, atoms, unit, **options)`` multiplies its thresholds by ``unit``."""

    name: str
    encode: Callable


@dataclass
class Model:
    """``build(unit)`` returns a small estimator, its thresholds multiplied by ``unit``."""

    name: str
    build: Callable
    sample_shape: tuple = (16,)
    # scikit-learn's checks that cannot apply, each with its reason; None runs none of them
    excused_checks: dict | None = field(default_factory=dict)


def listed(kind):
    modules = pkgutil.iter_modules([Path(__file__).parent / "cases"])
    found = [import_module(f"tests.contract.cases.{module.name}") for module in modules]
    return [case for module in found for case in getattr(module, kind, [])]


def dense(codes):
    return codes.toarray() if scipy.sparse.issparse(codes) else np.asarray(codes)


def layouts(X, folder):
    """The same values as users may hold them."""
    np.save(folder / "X.npy", X)
    forms = {
        "fortran": np.asfortranarray(X),
        "strided": np.repeat(X, 2, axis=-1)[..., ::2],
        "reversed": X[::-1].copy()[::-1],
        "memmap": np.load(folder / "X.npy", mmap_mode="r"),
        "big-endian": X.astype(X.dtype.newbyteorder(">")),
        "list": X.tolist(),
    }
    return forms | ({"frame": pd.DataFrame(X)} if X.ndim == 2 else {})
