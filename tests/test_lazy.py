import os
import subprocess
import sys

import dask
import dask.array
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context

import adl
from tests.contract import dense
from tests.contract.test_estimators import MODELS, build, labelled

TRANSFORMERS = [case for case in MODELS if hasattr(case.build(1), "transform")]


def lazily(method, *arguments, **options):
    def refuse(*args, **options):
        raise AssertionError("computed too early")

    with dask.config.set(scheduler=refuse):
        lazy = method(*arguments, **options)
    return dense(lazy.compute())


def assert_close(found, expected):
    assert_allclose(found, dense(expected), atol=1e-4 * abs(dense(expected)).max())


@pytest.mark.parametrize("case", TRANSFORMERS, ids=lambda case: case.name)
def test_data_frame_output_leaves_dask_arrays_lazy(case):
    X, y = labelled(case)
    model, blocks = build(case).fit(X, y), dask.array.from_array(X, 25)
    expected = model.transform(X)
    with config_context(transform_output="pandas"):
        assert_close(lazily(model.transform, blocks), expected)
    model.set_output(transform="pandas")
    assert_close(lazily(model.transform, blocks), expected)
    assert isinstance(model.fit_transform(blocks, y), dask.array.Array)
    assert isinstance(model.fit_transform(X, y), pd.DataFrame)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("kind", [adl.ADL, adl.KernelADL, adl.KSVD])
def test_codes_are_decoded_lazily(kind, sparse, rng):
    X = rng.random((60, 8))
    model = kind(10, max_iter=2, sparse_output=sparse, random_state=0).fit(X)
    codes = model.transform(dask.array.from_array(X, ((25, 0, 35), 5)))
    expected = model.inverse_transform(model.transform(X))
    assert_close(lazily(model.inverse_transform, codes), expected)


@pytest.mark.parametrize("sparse", [False, True])
def test_masks_follow_the_blocks(sparse, rng):
    X, mask = rng.random((60, 8)), rng.random((60, 8)) < 0.7
    coder = adl.SparseCoder(rng.random((12, 8)), n_nonzero_coefs=2, sparse_output=sparse)
    blocks = dask.array.from_array(np.where(mask, X, np.nan), ((25, 0, 35), 5))
    for form in (mask, mask.tolist(), dask.array.from_array(mask, 7)):
        assert_close(lazily(coder.transform, blocks, mask=form), coder.transform(X, mask=mask))
    with pytest.raises(ValueError, match="mask has shape"):
        coder.transform(blocks, mask=mask[1:])

    whole = dask.array.from_array(X, 25)
    for form in (mask[0], dask.array.from_array(mask[0], 3)):
        assert_close(lazily(coder.transform, whole, mask=form), coder.transform(X, mask=mask[0]))
    unknown, rows = whole[whole[:, 0] < 0.5], X[X[:, 0] < 0.5]
    expected = coder.transform(rows, mask=rows < 0.8)
    assert_close(lazily(coder.transform, unknown, mask=unknown < 0.8), expected)


def test_dask_may_plan_its_queries():
    code = """import adl, dask.array, numpy
X = numpy.random.default_rng(0).random((60, 8))
blocks = dask.array.from_array(X, 5)
lazy, eager = (adl.ADL(max_iter=2, random_state=0).fit(x).transform(x) for x in (blocks, X))
numpy.testing.assert_allclose(lazy.compute(), eager, atol=1e-9)
adl.KSVD(4, max_iter=1).fit(blocks, mask=blocks > 0.1)
adl.PatchADL(4, patch_size=2, max_iter=1, image_shape=(2, 4)).fit(blocks)"""
    environment = os.environ | {"DASK_ARRAY__QUERY_PLANNING": "True"}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
