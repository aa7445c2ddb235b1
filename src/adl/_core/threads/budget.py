"""How many threads a call may use, and holding BLAS at one thread while it uses them."""

import os
import sys
import threading
from contextlib import ContextDecorator
from functools import cache
from numbers import Integral

import scipy.linalg  # noqa: F401  (loads both BLAS libraries before they are listed)
from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

from adl._core.threads import cgroups

_BLAS_CEILING = 64  # NumPy's OpenBLAS reports no more threads, however many cores there are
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
    """Cores allowed by the quotas at first use."""
    return min([os.cpu_count() or 1, *cgroups.core_limits()])


@cache
def _openmp() -> list[LibController]:
    return ThreadpoolController().select(user_api="openmp").lib_controllers


class _Hold:
    """The first holder sets the libraries' limits to one, and the last restores them."""

    per_thread = False

    def __init__(self) -> None:
        self.libraries = _blas_libraries(self.per_thread)
        self.lock = threading.Lock()
        self.holders: list[int] = []
        self.limits: list[int] = []
        self.owed = False  # the last limits could not be restored

    def user_limits(self) -> list[int]:
        """The libraries' thread counts, except those that are not the user's wish."""
        with self.lock:
            counts = self.limits if self.holders else self._counts()
        pairs = zip(self.libraries, counts, strict=True)
        return [n for blas, n in pairs if 1 < n < _BLAS_CEILING or (n == 1 and self._meant(blas))]

    def _meant(self, blas: LibController) -> bool:
        """Whether the user chose a count of one.

        Some libraries start so, and our own hold may have left it. OpenMP's limit belongs to this
        thread, so it confirms a ``threadpool_limits(1)`` made here.
        """
        layer = getattr(blas, "threading_layer", None)
        doubtful = self.owed or blas.internal_api == "blis" or layer == "disabled"
        openmp = _openmp() if doubtful and "sklearn.base" in sys.modules else []
        return not doubtful or any(library.num_threads == 1 for library in openmp)

    def _counts(self) -> list[int]:
        return [blas.num_threads for blas in self.libraries]

    def acquire(self) -> None:
        with self.lock:
            if not self.holders:
                counts = self._counts()
                if max(counts) > 1:
                    self.limits = counts
                    # threadpoolctl heeds one thread's limits on OpenBLAS; take that role.
                    OpenBLASController.clear_controlling_thread(force=True)
                    self._set([1] * len(counts))
                elif not self.owed:
                    self.limits = counts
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
        """A thread that set a limit meanwhile prevails, and will later restore our one."""
        if max(self.limits) > 1:
            self._set(self.limits)
            self.owed = self._counts() != self.limits

    def _set(self, counts: list[int]) -> None:
        for blas, count in zip(self.libraries, counts, strict=True):
            blas.set_num_threads(count)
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
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS"):
        outermost = os.environ.get(name, "").partition(",")[0]
        if outermost.isdecimal() and int(outermost):
            limits.append(int(outermost))
    return max(1, min(limits) + 1 + (n_jobs or -1))
