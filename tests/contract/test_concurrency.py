import _thread
import gc
import multiprocessing
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info, threadpool_limits

import adl
from adl._core.threads.budget import single_threaded_blas, thread_count
from adl._core.threads.parallel import for_each


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def job(seed=0):
    X = np.random.default_rng(seed).standard_normal((3000, 32))
    atoms = adl.ADL(64, max_iter=2, random_state=0, n_jobs=2).fit(X).components_
    return adl.omp(X, atoms, n_nonzero_coefs=4, n_jobs=2).toarray()


def test_calls_from_several_threads():
    with threadpool_limits(2), ThreadPoolExecutor(4) as pool:
        results = list(pool.map(job, range(8)))
        assert blas_threads() == {2}
    for seed, result in enumerate(results):
        assert_array_equal(result, job(seed))


def job_and_blas_threads():
    return job(), blas_threads()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fork_while_another_thread_is_inside_a_call():
    expected, inside, release = job(), threading.Event(), threading.Event()

    def hold():
        with single_threaded_blas():
            inside.set()
            release.wait()

    with threadpool_limits(2), ThreadPoolExecutor(1) as other:
        other.submit(hold)
        inside.wait()
        try:
            with multiprocessing.get_context("fork").Pool(1) as child:
                result, in_child = child.apply_async(job_and_blas_threads).get(timeout=120)
        finally:
            release.set()
    assert_array_equal(result, expected)
    assert in_child == {2}


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.usefixtures("ctrl_c")
def test_ctrl_c_stops_every_thread(n_jobs):
    """Each task is an endless inner loop, as a hard SVM problem would be."""
    before, entered = blas_threads(), threading.Barrier(n_jobs, _thread.interrupt_main)

    def endless(_):
        entered.wait()
        for_each(lambda _: None, range(10**15), 1)

    with pytest.raises(KeyboardInterrupt):
        for_each(endless, range(9), n_jobs)
    assert blas_threads() == before
    assert_array_equal(job(), job())


def test_grid_search_workers_share_the_cores(rng):
    def threads_in_worker(model, X, y=None):
        return thread_count(model.n_jobs)

    search = GridSearchCV(adl.ADL(max_iter=1), {"tol": [0, 1]}, scoring=threads_in_worker, n_jobs=2)
    with pytest.MonkeyPatch.context() as patch:
        for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
            patch.delenv(name, raising=False)
        search.fit(rng.random((20, 4)))
    assert search.best_score_ <= max(1, multiprocessing.cpu_count() // 2)


def test_a_thousand_fits_keep_nothing(rng):
    X, y = rng.random((24, 6)), np.arange(24) % 2
    models = [
        adl.ADL(max_iter=1),
        adl.KSVD(8, max_iter=1),
        adl.BayesianKSVD(8, max_iter=1),
        adl.SparseCodeClassifier("passthrough", C=1.0, gamma=1.0),
    ]
    held = []
    tracemalloc.start()
    for rounds in (25, 250):
        for model in models * rounds:
            model.fit(X, y)
        gc.collect()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] - held[0] < 100_000
