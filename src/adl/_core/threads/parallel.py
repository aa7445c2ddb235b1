"""The one owner of threads: runs GIL-free kernels over chunks of work.

Chunks do not depend on the thread count and results are consumed in order, so sums have the same
bits at any thread count. Ctrl-C takes effect between chunks, and at kernels' checkpoints.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

import numpy as np

from adl._core.threads.budget import check_n_jobs, single_threaded_blas, thread_count
from adl._core.tuning import THREAD_COST

Task = TypeVar("Task")
Result = TypeVar("Result")

_USUAL_COST = 2e8  # of a chunk, in the units of tuning.py
_GREATEST_COST = 8e9  # keeps Ctrl-C prompt
_PROMPT_FACTORISATION = 1000**3  # rows x columns x rank; takes a third of a second
_CHUNK_BYTES = 2**23
_WANTED_CHUNKS = 32
_POLL_SECONDS = 0.1


def row_chunks(n_rows: int, cost: float, row_bytes: int = 1, least_rows: int = 256) -> list[slice]:
    """Cut rows into even chunks, given each row's cost and scratch.

    ``least_rows`` is the size below which the kernel loses efficiency.
    """
    cost = max(cost, 1)
    rows = min(max(n_rows / _WANTED_CHUNKS, THREAD_COST / cost), _USUAL_COST / cost)
    rows = max(min(rows, _CHUNK_BYTES / row_bytes), least_rows)
    rows = max(1, min(rows, _GREATEST_COST / cost, 8 * _CHUNK_BYTES / row_bytes))
    count = max(1, round(n_rows / rows))
    if count > 1 or (n_rows * cost > 2 * THREAD_COST and 2 * n_rows >= least_rows):
        count = min(count + count % 2, n_rows)
    return [slice(n_rows * i // count, n_rows * (i + 1) // count) for i in range(count)]


class _Pool:
    """Daemon threads that wait for work. Unlike an executor's, they serve until the very exit."""

    def __init__(self) -> None:
        self.idle: list[tuple[threading.Thread, SimpleQueue]] = []

    def submit(self, work: Callable[[], Result]) -> Future[Result] | None:
        """Start ``work`` on a thread of its own, or return None if none is to be had."""
        try:
            _, inbox = self.idle.pop()
        except IndexError:
            inbox = SimpleQueue()
            thread = threading.Thread(None, self._serve, "adl", [inbox], daemon=True)
            try:
                thread.start()
            except RuntimeError:  # at the system's limit, or at exit from Python 3.12 on
                return None
        outcome: Future[Result] = Future()
        inbox.put((work, outcome))
        return outcome

    def _serve(self, inbox: SimpleQueue) -> None:
        while job := inbox.get():
            self._do(inbox, *job)
            del job  # or it would keep its arrays alive

    def _do(self, inbox: SimpleQueue, work: Callable, outcome: Future) -> None:
        try:
            report = partial(outcome.set_result, work())
        except BaseException as error:
            report = partial(outcome.set_exception, error)
        self.idle.append((threading.current_thread(), inbox))  # before the caller can ask again
        report()

    def dismiss(self) -> None:
        """End the idle threads, since Python warns of a fork while there are any."""
        with suppress(IndexError):
            while True:
                thread, inbox = self.idle.pop()
                inbox.put(None)
                thread.join()
                while os.path.exists(f"/proc/self/task/{thread.native_id}"):
                    os.sched_yield()  # Linux counts a joined thread a moment longer


class _ThisThread(threading.local):
    run: "_Run | None" = None  # the run that it takes part in


class _Stopped(Exception):
    """Another thread of the run has failed or was interrupted."""


_pool = _Pool()
_this_thread = _ThisThread()
os.register_at_fork(before=_pool.dismiss, after_in_child=_pool.idle.clear)


class _Run:
    """Tasks shared out among threads; whoever finishes the next result in order consumes it."""

    def __init__(
        self, work: Callable, tasks: Sequence, consume: Callable | None, n_threads: int
    ) -> None:
        self.work, self.tasks, self.consume = work, tasks, consume
        self.lead = 4 * n_threads if consume else len(tasks)  # bounds the results that wait
        self.changed = threading.Condition()
        self.started = self.consumed = 0
        self.waiting: dict[int, Any] = {}
        self.stopped = False

    def take_part(self) -> None:
        _this_thread.run = self
        try:
            with single_threaded_blas():  # some libraries have a limit for each thread
                while (index := self._claim()) is not None:
                    self._deliver(index, self.work(self.tasks[index]))
        except _Stopped:
            pass
        except BaseException:
            self.stop()
            raise
        finally:
            _this_thread.run = None

    def stop(self) -> None:
        with self.changed:
            self.stopped = True
            self.changed.notify_all()

    def _claim(self) -> int | None:
        with self.changed:
            while not self.stopped and self.started < len(self.tasks):
                if self.started < self.consumed + self.lead:
                    self.started += 1
                    return self.started - 1
                self.changed.wait()
        return None

    def _deliver(self, index: int, result: Any) -> None:
        if self.consume is None:
            return
        with self.changed:
            if index != self.consumed:
                self.waiting[index] = result
                return
        while True:
            self.consume(result)
            with self.changed:
                self.consumed += 1
                self.changed.notify_all()
                if self.consumed not in self.waiting:
                    return
                result = self.waiting.pop(self.consumed)


def stop_if_asked() -> None:
    """Raise if another thread of this one's run has failed. Being Python, it lets Ctrl-C in too."""
    if _this_thread.run and _this_thread.run.stopped:
        raise _Stopped


def for_each(
    work: Callable[[Task], Result],
    tasks: Sequence[Task],
    n_jobs: int | None,
    consume: Callable[[Result], object] | None = None,
) -> None:
    """Call ``work`` on each task in parallel, and ``consume`` on each result in order.

    The calling thread takes part. A call from inside another's ``work`` runs on that thread alone.
    """
    check_n_jobs(n_jobs)
    alone = _this_thread.run or len(tasks) < 2
    n_threads = 1 if alone else min(thread_count(n_jobs), len(tasks))
    with single_threaded_blas():
        if n_threads == 1:
            for task in tasks:
                stop_if_asked()
                result = work(task)
                if consume:
                    consume(result)
            return
        run = _Run(work, tasks, consume, n_threads)
        others: list[Future] = []
        try:
            others.extend(filter(None, map(_pool.submit, [run.take_part] * (n_threads - 1))))
            run.take_part()
            for other in others:
                other.result()
        except BaseException:
            run.stop()
            wait(others)
            raise


def map_tasks(
    work: Callable[[Task], Result], tasks: Sequence[Task], n_jobs: int | None
) -> list[Result]:
    """``[work(task) for task in tasks]``, in parallel."""
    results: list[Result] = []
    for_each(work, tasks, n_jobs, results.append)
    return results


def on_one_thread(work: Callable[..., Result], *arguments: Any) -> Result:
    """Call ``work`` without further threads, for a caller that has threads of its own."""
    outer = _this_thread.run
    _this_thread.run = outer or _Run(work, (), None, 1)
    try:
        with single_threaded_blas():
            return work(*arguments)
    finally:
        _this_thread.run = outer


def interruptible(work: Callable[[np.ndarray], Result], matrix: np.ndarray) -> Result:
    """Factorise a matrix, which cannot be cut into chunks. Ctrl-C abandons it to finish unseen.

    ``work`` must release the GIL: NumPy's factorisations do, and most of SciPy's do not.
    """
    large = matrix.size * min(matrix.shape) >= _PROMPT_FACTORISATION
    outcome = _pool.submit(partial(on_one_thread, work, matrix)) if large else None
    if outcome is None:
        return work(matrix)
    while wait([outcome], _POLL_SECONDS).not_done:
        stop_if_asked()
    return outcome.result()
