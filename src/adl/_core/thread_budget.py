"""How many threads a call may use, and holding BLAS at one thread while it uses them."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from numbers import Integral

import joblib
import scipy.linalg  # noqa: F401  (loads both BLAS libraries before they are listed)
from threadpoolctl import LibController, ThreadpoolController


@cache
def _blas_libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@cache
def _cores() -> int:
    """Cores allowed by the container's quota and by affinity at first use."""
    return joblib.cpu_count()


class _BlasHold:
    """BLAS's thread limit is process-wide: the first holder sets it and the last restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders: list[int] = []
        self.limits: list[int] = []

    def user_limits(self) -> list[int]:
        with self.lock:
            return self.limits if self.holders else [b.num_threads for b in _blas_libraries()]

    def acquire(self) -> None:
        with self.lock:
            if not self.holders:
                self.limits = [blas.num_threads for blas in _blas_libraries()]
                for blas, limit in zip(_blas_libraries(), self.limits, strict=True):
                    if limit != 1:
                        blas.set_num_threads(1)
            self.holders.append(threading.get_ident())

    def release(self) -> None:
        with self.lock:
            self.holders.remove(threading.get_ident())
            if not self.holders:
                self._restore()

    def forget_other_threads(self) -> None:
        """After a fork, only the forking thread can still release its holds."""
        self.lock = threading.Lock()
        was_held = bool(self.holders)
        self.holders = [ident for ident in self.holders if ident == threading.get_ident()]
        if was_held and not self.holders:
            self._restore()

    def _restore(self) -> None:
        for blas, limit in zip(_blas_libraries(), self.limits, strict=True):
            if limit != 1:
                blas.set_num_threads(limit)


_hold = _BlasHold()
os.register_at_fork(after_in_child=_hold.forget_other_threads)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS at one thread, so that results do not depend on its thread count."""
    _hold.acquire()
    try:
        yield
    finally:
        _hold.release()


def check_n_jobs(n_jobs: int | None) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a non-zero integer, not {n_jobs!r}.")


def thread_count(n_jobs: int | None) -> int:
    """Resolve ``n_jobs``: None and -1 are all usable cores, -2 all but one, and so on."""
    check_n_jobs(n_jobs)
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    limits = [_cores(), *_hold.user_limits()]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    if outermost.isdecimal():
        limits.append(int(outermost))
    return max(1, min(limits) + 1 + (n_jobs or -1))
