"""Time a SPAMS function in a process of its own.

SPAMS bundles an OpenBLAS and an OpenMP runtime, whose idle workers would spin against ours.
That OpenBLAS misjudges some processors, and in float32 some processes return all-zero codes
very quickly. So a call is tried under its own choice of BLAS kernels and under NumPy's, retried
in a new process until its output is valid, and credited with its best valid time.
"""

import os
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from threadpoolctl import threadpool_info

ATTEMPTS = 10
_processes = {}


def time_spams(function, *arrays, threads, repeats=2, valid=None, **options):
    """Return the best time of ``spams.<function>(*arrays, **options)``, and its output.

    Samples and atoms are rows, in `arrays` and in the output: both are transposed here.
    `valid` judges an output; by default it must be finite and not all zero.
    """
    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    runs = []
    for kernel in [None, *sorted(kernels)]:
        for _ in range(ATTEMPTS):
            key = (threads, kernel)
            if key not in _processes:
                _processes[key] = ProcessPoolExecutor(1, mp_context=get_context("spawn"))
            call = _processes[key].submit(_run, function, arrays, options, repeats, *key)
            seconds, output = call.result()
            if (valid or _finite_and_nonzero)(output):
                runs.append((seconds, output))
                break
            _processes.pop(key).shutdown()
    if not runs:
        raise RuntimeError(f"spams.{function} gave no valid output in any process")
    return min(runs, key=lambda run: run[0])


def _finite_and_nonzero(output):
    return 0 < abs(output).sum() < np.inf


def _run(function, arrays, options, repeats, threads, kernel):
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(threads)
    if kernel:
        os.environ["OPENBLAS_CORETYPE"] = kernel
    import spams  # reads the variables above as it loads

    columns = [np.asfortranarray(array.T) for array in arrays]
    times = []
    time.sleep(0.15)  # the idle workers of the contender before spin for a while
    while len(times) < repeats or sum(times) < 0.03:
        start = time.perf_counter()
        output = getattr(spams, function)(*columns, numThreads=threads, **options)
        times.append(time.perf_counter() - start)
    return min(times), output.T
