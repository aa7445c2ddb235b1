"""What a benchmark case is, and how it is timed.

A module in cases/ has ``CASES``, a dict from a name to a function that prepares a ``Trial``.
"""

import os
import pkgutil
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Unavailable(Exception):
    """A case needs data that is not here."""


@dataclass
class SelfTimed:
    """A peer that runs elsewhere. ``run()`` returns its best seconds and its result."""

    run: Callable[[], tuple[float, Any]]


@dataclass
class Trial:
    """One job, done by us and by peers. Peers are imported inside their functions."""

    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any] | SelfTimed] = field(default_factory=dict)
    floor: Callable[[], Any] | None = None  # the bare matrix products that the job needs
    quality: Callable[[Any], float] | None = None  # of any contender's result
    quality_name: str = ""


class Shape(NamedTuple):
    n_samples: int
    n_features: int
    n_atoms: int
    n_nonzero: int
    dtype: str
    order: str = "C"
    threads: int = 0  # set by the sweep

    def problem(self) -> tuple[np.ndarray, np.ndarray]:
        """Gaussian samples and unit atoms."""
        rng = np.random.default_rng(0)
        X = rng.standard_normal((self.n_samples, self.n_features), self.dtype)
        atoms = rng.standard_normal((self.n_atoms, self.n_features), self.dtype)
        return np.asarray(X, order=self.order), atoms / np.linalg.norm(atoms, axis=1)[:, None]


def data_path(name: str) -> Path:
    if "ADL_DATA" not in os.environ:
        raise Unavailable(f"set ADL_DATA to a folder that holds {name}")
    return Path(os.environ["ADL_DATA"]) / name


def all_cases(table: str = "CASES") -> dict[str, Callable[..., Trial]]:
    topics = [module.name for module in pkgutil.iter_modules([Path(__file__).parent / "cases"])]
    return {
        f"{topic}: {name}": prepare
        for topic in topics
        for name, prepare in getattr(import_module(f"bench.cases.{topic}"), table, {}).items()
    }


def best_time(contender: Callable[[], Any] | SelfTimed, budget: float = 0.6) -> tuple[float, Any]:
    """The least time of repeated runs, and a result. Only a run of over 5 s is not repeated."""
    if isinstance(contender, SelfTimed):
        return contender.run()
    time.sleep(0.15)  # BLAS's idle workers spin for a while after the contender before
    best, spent, runs = float("inf"), 0.0, 0
    while spent < budget or (runs < 3 and spent < 5):
        result = None
        start = time.perf_counter()
        result = contender()
        seconds = time.perf_counter() - start
        best, spent, runs = min(best, seconds), spent + seconds, runs + 1
    return best, result
