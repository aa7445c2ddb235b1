"""The learners that read batches: memmaps, Dask arrays, and memory."""

import tracemalloc
from functools import partial

import dask.array
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import adl
from adl.synthesis import batches


@pytest.fixture(params=["MiniBatchKSVD", "DictionaryLearning"])
def learner(request):
    return partial(getattr(adl, request.param), 4, max_iter=2, random_state=0)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("masked", [None, "numpy", "dask", "features"])
def test_a_dask_array_gives_the_same_atoms(rng, learner, method, masked):
    X, mask = rng.standard_normal((2500, 8)), None
    if masked:
        mask = np.arange(8) != 3 if masked == "features" else rng.random(X.shape) < 0.8
        X = np.where(mask, X, np.nan)
    expected = getattr(learner(), method)(X, mask=mask).components_
    if masked in ("dask", "features"):
        mask = dask.array.from_array(mask, 900)
    blocks = dask.array.from_array(X, ((1000, 0, 700, 800), 5))
    assert_array_equal(getattr(learner(), method)(blocks, mask=mask).components_, expected)


def test_blocks_may_have_unknown_sizes(rng, learner):
    X = rng.standard_normal((1500, 8))
    blocks = dask.array.from_array(X, 400)
    chosen, rows = blocks[blocks[:, 0] > 0], X[X[:, 0] > 0]
    found = learner().fit(chosen, mask=chosen < 1).components_
    assert_array_equal(found, learner().fit(rows, mask=rows < 1).components_)
    assert np.isnan(chosen.shape[0])


def test_bad_dask_input_is_named(rng, learner):
    X = dask.array.from_array(rng.random((40, 8)), 10)
    for samples, mask, message in [
        (X[:0], None, "non-empty"),
        (X[:, 0], None, "2-D"),
        (X * np.nan, None, "NaN"),
        (X, X[1:] > 0, "mask has shape"),
        (X, X[:, 1:] > 0, "mask has shape"),
        (X, X, "mask must be boolean"),
        (X, X > 2, "nothing is observed"),
        (dask.array.ma.masked_less(X, 0.1), None, "masked entries"),
    ]:
        with pytest.raises(ValueError, match=message):
            learner().fit(samples, mask=mask)


def peak_memory(work, *arguments):
    tracemalloc.start()
    work(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_a_dask_array_is_never_loaded_whole(learner, monkeypatch):
    monkeypatch.setattr(batches, "_LOAD_BYTES", 2**20)
    X = dask.array.random.default_rng(0).random((40_000, 128), chunks=(2000, 128))
    with dask.config.set(scheduler="synchronous"):
        assert peak_memory(learner(max_iter=1, n_jobs=1).fit, X) < X.nbytes / 3


def test_memory_does_not_grow_with_the_rows(rng, tmp_path):
    np.save(tmp_path / "X.npy", rng.random((2_000_000, 3), np.float32))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = adl.DictionaryLearning(2, max_iter=1, n_jobs=1).fit(X[:10])
    assert peak_memory(model.fit, X) < 1.5 * peak_memory(model.fit, X[:400_000]) < X.nbytes / 4


@pytest.mark.parametrize("n_rows", [1, 99, 160, 161, 3001])
def test_a_shuffle_has_each_row_once_in_even_batches(rng, n_rows, monkeypatch):
    monkeypatch.setattr(batches, "_SPAN", 10)
    X = np.arange(n_rows)
    parts = [X[rows] for rows in batches.shuffled(X, 50, rng)]
    assert_array_equal(np.sort(np.concatenate(parts)), X)
    assert max(map(len, parts)) <= min(50, min(map(len, parts)) + 1)


def test_spread_batches_cover_the_rows_evenly(rng):
    drawn = batches.spread(np.empty(1003), 50, rng)
    counts = np.bincount(np.concatenate([next(drawn) for _ in range(100)]), minlength=1003)
    assert 3 <= counts.min() <= counts.max() <= 7
