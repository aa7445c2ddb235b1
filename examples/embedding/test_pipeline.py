"""The extension gives the Python API's results. `make dist-test` builds it and runs this."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pipeline
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

import adl


@pytest.fixture(params=[np.float32, np.float64])
def problem(request):
    rng = np.random.default_rng(0)
    with threadpool_limits(1, "blas"):  # the extension has threads of its own
        yield [rng.standard_normal(shape, request.param) for shape in [(300, 40), (70, 40)]]


def test_thresholds(problem):
    scores, identity = problem[0], np.eye(40)
    expected = adl.analysis_encode(scores, identity, n_nonzero_coefs=5)
    assert_array_equal(pipeline.threshold(scores, k=5).dense(), expected.toarray())
    expected = adl.analysis_encode(scores, identity, alpha=1.0)
    assert_array_equal(pipeline.threshold(scores, alpha=1.0).dense(), expected.toarray())


@pytest.mark.parametrize("name", ["analysis_encode", "omp"])
def test_coders(problem, name):
    expected = getattr(adl, name)(*problem, n_nonzero_coefs=6).toarray()
    assert_allclose(getattr(pipeline, name)(*problem, 6).dense(), expected, atol=1e-4)


def test_atom_update_tends_to_the_svd(problem):
    X, D = problem
    X += 3 * D[0]
    atom, rows = X[0] / np.linalg.norm(X[0]), np.arange(0, 300, 3, dtype=np.intc)
    coefs, residuals = X[rows] @ atom, X.copy()
    residuals[rows] -= np.outer(coefs, atom)
    pipeline.update_atom(atom, residuals, rows, coefs, 50)
    assert abs(atom @ np.linalg.svd(X[rows])[2][0]) == pytest.approx(1, abs=1e-5)
    assert_allclose(residuals[rows] + np.outer(coefs, atom), X[rows], atol=1e-4)


@pytest.mark.parametrize("name", ["analysis_encode", "omp"])
def test_statuses(problem, name):
    X, D = problem
    with pytest.raises(ValueError, match="status 1"):
        getattr(pipeline, name)(X, D, 71).dense()
    X[7, 7] = np.nan
    with pytest.raises(ValueError, match="status 3"):
        getattr(pipeline, name)(X, D, 6).dense()


COUNTER = """
#include <stddef.h>
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_memalign(size_t, size_t);
_Atomic long allocations;
void *malloc(size_t n) { allocations++; return __libc_malloc(n); }
void *calloc(size_t n, size_t m) { allocations++; return __libc_calloc(n, m); }
int posix_memalign(void **p, size_t a, size_t n) {
    allocations++;
    return !(*p = __libc_memalign(a, n));
}
"""
COUNTED_CALLS = """
import ctypes, numpy as np, pipeline
count = ctypes.c_long.in_dll(ctypes.CDLL(None), "allocations")
X, D = np.random.default_rng(0).standard_normal((2, 2000, 256))
rows, coefs, atom = np.arange(2000, dtype=np.intc), np.ones(2000), np.eye(256)[0]
for _ in range(2):  # the first round starts the threads
    before = count.value
    pipeline.threshold(X, 10), pipeline.threshold(X, alpha=1.0)
    pipeline.analysis_encode(X, D[:300], 10), pipeline.omp(X, D[:300], 10)
    pipeline.update_atom(atom, X, rows, coefs, 3)
print(count.value - before)
"""


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="counts through glibc")
def test_kernels_do_not_allocate(tmp_path):
    counter = tmp_path / "counter.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", counter], input=COUNTER.encode(), check=True
    )
    environment = os.environ | {"LD_PRELOAD": str(counter), "OPENBLAS_NUM_THREADS": "1"}
    allocations = int(
        subprocess.check_output([sys.executable, "-c", COUNTED_CALLS], env=environment)
    )
    assert 0 < allocations < 100  # the wrappers' own arrays, over 8,000 kernel calls
