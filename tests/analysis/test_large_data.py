import os
import signal
import tracemalloc

import dask.array
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

from adl import ADL, analysis_encode


def model():
    return ADL(24, n_nonzero_coefs=3, max_iter=6, tol=0, random_state=0)


@pytest.fixture
def X(rng):
    return rng.laplace(size=(3000, 16)) * np.linspace(1, 3, 16)


def test_a_memmap_is_streamed(rng, tmp_path):
    values = rng.integers(0, 256, (400_000, 16), np.uint8)
    np.save(tmp_path / "X.npy", values)
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    tracemalloc.start()
    W = model().set_params(max_iter=1, n_jobs=2).fit(X).components_
    analysis_encode(X, W, n_nonzero_coefs=1, n_jobs=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * X.size / 2  # so no float64 copy was made
    assert_array_equal(W, model().set_params(max_iter=1).fit(values.astype(float)).components_)


def test_dask_blocks_of_any_shape(X):
    expected = model().fit(X).components_
    ragged = dask.array.from_array(X, chunks=((1000, 0, 1, *[199] * 10, 9), 5))
    assert_allclose(model().fit(ragged).components_, expected, atol=1e-9)
    unknown = ragged[ragged[:, 0] < np.inf]
    assert_allclose(model().fit(unknown).components_, expected, atol=1e-9)


def test_dask_errors_name_the_cause(X):
    X[-1, 0] = np.nan
    with pytest.raises(ValueError, match="X contains NaN"):
        model().fit(dask.array.from_array(X, 500))
    with pytest.raises(ValueError, match="no samples"):
        model().fit(dask.array.zeros((0, 4)))


def test_cluster_survives_a_killed_worker(X, tmp_path):
    def die_on_third_read(block, block_id=None):
        if block_id == (2, 0):
            with (tmp_path / "reads").open("a") as reads:
                reads.write(".")
            if (tmp_path / "reads").read_text() == "...":
                os.kill(os.getpid(), signal.SIGKILL)
        return block

    expected = model().fit(X)
    blocks = dask.array.from_array(X, (500, -1))
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster):
        steady = model().fit(blocks)
        shaken = model().fit(blocks.map_blocks(die_on_third_read, meta=X[:0]))
        codes = steady.transform(blocks).compute()
    assert len((tmp_path / "reads").read_text()) > 3
    assert_array_equal(shaken.components_, steady.components_)
    assert_allclose(steady.components_, expected.components_, atol=1e-9)
    assert_allclose(codes, expected.transform(X), atol=1e-8)
