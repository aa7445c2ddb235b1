"""How many threads a call may use, and holding BLAS at one thread while it uses them."""

import os
import threading
from contextlib import ContextDecorator
from functools import cache
from numbers import Integral

import joblib
import scipy.linalg  # noqa: F401  (loads both BLAS libraries before they are listed)
from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

_BLAS = ThreadpoolController().select(user_api="blas").lib_controllers


def _blas_libraries(per_thread: bool) -> list[LibController]:
    """The libraries whose limit belongs to each thread, or else to the whole process."""
    return [
        blas
        for blas in _BLAS
        if per_thread
        == (blas.internal_api == "mkl" or blas.info().get("threading_layer") == "openmp")
    ]


@cache
def _cores() -> int:
    """Cores allowed by the container's quota and by affinity at first use."""
    return joblib.cpu_count()


class _Hold:
    """The first holder sets the libraries' limits to one, and the last restores them."""

    per_thread = False

    def __init__(self) -> None:
        self.libraries = _blas_libraries(self.per_thread)
        self.lock = threading.Lock()
        self.holders: list[int] = []
        self.limits: list[int] = []

    def user_limits(self) -> list[int]:
        with self.lock:
            return self.limits if self.holders else [blas.num_threads for blas in self.libraries]

    def acquire(self) -> None:
        with self.lock:
            if not self.holders:
                self.limits = [blas.num_threads for blas in self.libraries]
                self._set(restore=False)
            self.holders.append(threading.get_ident())

    def release(self) -> None:
        with self.lock:
            self.holders.remove(threading.get_ident())
            if not self.holders:
                self._set(restore=True)

    def forget_other_threads(self) -> None:
        """After a fork, only the forking thread can still release its holds."""
        self.lock = threading.Lock()
        was_held = bool(self.holders)
        self.holders = [ident for ident in self.holders if ident == threading.get_ident()]
        if was_held and not self.holders:
            self._set(restore=True)

    def _set(self, restore: bool) -> None:
        if all(limit == 1 for limit in self.limits):
            return
        # threadpoolctl heeds one thread's limits on OpenBLAS; take that role, then give it up.
        OpenBLASController.clear_controlling_thread(force=True)
        for blas, limit in zip(self.libraries, self.limits, strict=True):
            blas.set_num_threads(limit if restore else 1)
        OpenBLASController.clear_controlling_thread()


class _ThreadHold(_Hold, threading.local):
    per_thread = True


_holds = [hold for hold in (_Hold(), _ThreadHold()) if hold.libraries]
for _hold in _holds:
    os.register_at_fork(after_in_child=_hold.forget_other_threads)


class single_threaded_blas(ContextDecorator):
    """Hold BLAS at one thread, so that results do not depend on its thread count."""

    def __enter__(self) -> None:
        for hold in _holds:
            hold.acquire()

    def __exit__(self, *error: object) -> None:
        for hold in _holds:
            hold.release()


def check_n_jobs(n_jobs: int | None) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a non-zero integer, not {n_jobs!r}.")


def thread_count(n_jobs: int | None) -> int:
    """Resolve ``n_jobs``: None and -1 are all usable cores, -2 all but one, and so on."""
    check_n_jobs(n_jobs)
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    limits = [_cores(), *(limit for hold in _holds for limit in hold.user_limits())]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    if outermost.isdecimal():
        limits.append(int(outermost))
    return max(1, min(limits) + 1 + (n_jobs or -1))
