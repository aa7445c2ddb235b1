import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

from adl._core.threads.budget import single_threaded_blas, thread_count
from adl._core.threads.parallel import for_each, interruptible, map_tasks, row_chunks


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@given(st.integers(1, 10**4), st.floats(0, 1e11), st.integers(1, 10**9))
def test_chunks_cover_each_row_once(n_rows, cost, row_bytes):
    chunks = row_chunks(n_rows, cost, row_bytes)
    assert [0] + [rows.stop for rows in chunks] == [rows.start for rows in chunks] + [n_rows]
    assert all(rows.stop > rows.start for rows in chunks)


def test_results_arrive_in_order(rng):
    delays = rng.random(60) / 1000
    assert map_tasks(lambda i: time.sleep(delays[i]) or i, range(60), 4) == list(range(60))


def test_threads_run_together():
    barrier = threading.Barrier(3, timeout=60)
    assert sorted(map_tasks(lambda _: barrier.wait(), range(3), 3)) == [0, 1, 2]


def test_an_error_stops_the_run():
    done = []

    def work(index):
        if index == 5:
            raise KeyError(index)
        done.append(index)

    with pytest.raises(KeyError):
        for_each(work, range(1000), 3, lambda _: None)
    assert len(done) < 30


def test_nested_calls_stay_on_their_thread():
    def work(_):
        inner = map_tasks(lambda _: threading.get_ident(), range(9), 4)
        return set(inner) == {threading.get_ident()}

    assert all(map_tasks(work, range(4), 2))


def test_blas_is_held_then_restored():
    with threadpool_limits(2):
        with single_threaded_blas():
            assert map_tasks(lambda _: blas_threads(), range(2), 2) == [{1}, {1}]
            assert blas_threads() == {1}
        assert blas_threads() == {2}


def test_users_limits_are_honoured(monkeypatch):
    with threadpool_limits(1):
        assert (thread_count(None), thread_count(5)) == (1, 5)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert thread_count(None) == 1


@pytest.mark.usefixtures("ctrl_c")
def test_ctrl_c_leaves_a_long_factorisation_behind():
    release, large = threading.Event(), np.empty((1001, 1001))

    def stuck(_):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        release.wait(60)

    with pytest.raises(KeyboardInterrupt):
        interruptible(stuck, large)
    release.set()
    assert interruptible(len, large) == 1001
    with pytest.raises(TypeError):
        interruptible(float, large)


def test_blas_is_held_from_any_thread():
    def held():
        with single_threaded_blas():
            return blas_threads()

    with threadpool_limits(2), ThreadPoolExecutor(1) as other:
        assert other.submit(held).result() == {1}
        assert blas_threads() == {2}
        with threadpool_limits(3):  # the user's thread is still heeded
            assert blas_threads() == {3}


@pytest.mark.usefixtures("ctrl_c")
def test_ctrl_c_leaves_factorisations_inside_tasks_behind():
    release, large, finished = threading.Event(), np.empty((1001, 1001)), []
    main = threading.main_thread().ident
    entered = threading.Barrier(3, lambda: signal.pthread_kill(main, signal.SIGINT))

    def stuck(_):
        entered.wait()
        finished.append(release.wait(60))

    with pytest.raises(KeyboardInterrupt):
        for_each(lambda _: interruptible(stuck, large), range(3), 3)
    assert not finished
    release.set()


def test_work_goes_on_when_no_thread_can_start(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert map_tasks(abs, range(99), 99) == list(range(99))
