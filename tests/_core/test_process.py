"""What a call does to its process, and how it fares in one that is unusual."""

import os
import subprocess
import sys

import pytest

JOB = """import atexit, multiprocessing, os, threading, adl, numpy
X = numpy.random.default_rng(0).random((3000, 32))
def job(verbose=False):
    print(adl.KSVD(64, max_iter=1, n_jobs=3, verbose=verbose).fit(X).components_.shape)
"""
NINETY_SIX_CORES = """import os, threading, sklearn.cluster
from threadpoolctl import threadpool_info, threadpool_limits
os.cpu_count, os.sched_getaffinity = lambda: 96, lambda _: range(96)
from adl._core.threads import budget as thread_budget
from adl._core.threads.budget import single_threaded_blas, thread_count
thread_budget.cgroups.core_limits = list
def blas():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}
"""


def printed(code):
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert "Error" not in done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize("first", ["", "job()"], ids=["first call", "later call"])
def test_calls_run_after_the_script_has_ended(first):
    late = """
atexit.register(job)
threading.Thread(target=lambda: (threading.main_thread().join(), job())).start()"""
    assert printed(JOB + first + late) == ["(64, 32)"] * (3 if first else 2)


def test_fits_leave_no_start_method_nor_any_thread_at_a_fork():
    code = """job(), job(verbose=True)
print(multiprocessing.get_start_method(allow_none=True))
if not os.fork():
    os._exit(0)
print(threading.active_count())
job()"""
    assert printed(JOB + code)[2:] == ["None", "1", "(64, 32)"]


def test_only_the_users_blas_limits_count():
    code = """
for limit in (64, 5, 1):  # the first is OpenBLAS's own ceiling
    with threadpool_limits(limit):
        print(thread_count(None))
with threadpool_limits(1, "blas"):
    print(thread_count(None))
    for library in thread_budget._BLAS:
        library.internal_api = "blis"  # which starts with one thread
    print(thread_count(None))"""
    assert printed(NINETY_SIX_CORES + code) == ["96", "5", "1", "1", "96"]


def test_a_limit_that_scikit_learn_sets_in_another_thread_is_not_ours():
    code = """
step = threading.Barrier(2)
def like_kmeans():
    step.wait()
    with threadpool_limits(1, "blas"):
        step.wait(), step.wait()
with threadpool_limits(64, "blas"):
    (other := threading.Thread(target=like_kmeans)).start()
    with single_threaded_blas():
        step.wait(), step.wait()  # so it finds our limit of one, and restores that
    print(thread_count(None))
    step.wait(), other.join()
    with single_threaded_blas():
        print(thread_count(None))
    print(min(blas()) > 1)
    with threadpool_limits(1):
        print(thread_count(None))"""
    assert printed(NINETY_SIX_CORES + code) == ["96", "96", "True", "1"]


def test_limits_of_one_are_honoured_beside_idle_threads_as_in_a_notebook():
    code = """
import joblib
from concurrent.futures import ThreadPoolExecutor
threading.Thread(target=threading.Event().wait, daemon=True).start()
with threadpool_limits(64):
    with single_threaded_blas():
        print(thread_count(None))
    for api in (None, "blas"):
        with threadpool_limits(1, api), ThreadPoolExecutor(1) as pool:
            print(thread_count(None), pool.submit(thread_count, None).result())
            with single_threaded_blas():
                print(thread_count(None))
    print(thread_count(None))
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        print(*joblib.Parallel(2)([joblib.delayed(thread_count)(None)]))
    os.environ["OMP_NUM_THREADS"] = "1"
    print(thread_count(None))"""
    assert printed(NINETY_SIX_CORES + code) == ["96", "1 1", "1", "1 1", "1", "96", "1", "1"]
