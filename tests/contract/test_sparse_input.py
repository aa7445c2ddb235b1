"""Sparse input gives the result of its dense form, or a TypeError."""

import pickle
import tracemalloc

import dask.array
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import coo_array, csr_array
from sklearn.base import is_classifier
from sklearn.utils import get_tags

import adl
from tests.contract import dense, listed
from tests.contract.test_estimators import MODELS, build, fit_output, labelled, output

pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
each_coder = pytest.mark.parametrize("case", listed("CODERS"), ids=lambda case: case.name)
LEARNERS = [adl.KSVD, adl.BayesianKSVD, adl.MiniBatchKSVD]


def untidy(X):
    """Each entry in two halves, the indices descending, and zeros stored too."""
    n, d = X.shape
    halves = np.tile(X[:, ::-1] / 2, 2).ravel()
    return csr_array((halves, np.tile(np.arange(d)[::-1], 2 * n), 2 * d * np.arange(n + 1)))


def sparse_forms(X):
    formats = ("csr", "csc", "coo", "bsr", "dia", "dok", "lil")
    names = [f"{format}_{kind}" for format in formats for kind in ("array", "matrix")]
    forms = {name: getattr(scipy.sparse, name)(X) for name in names}
    forms |= {"untidy csr": untidy(X), "untidy csc": untidy(X.T).T, "untidy coo": untidy(X).tocoo()}
    return forms | {"frame": pd.DataFrame(X).astype(pd.SparseDtype(X.dtype, 0))}


def thinned(X):
    kept = np.random.default_rng(0).random(X.shape) < 0.4
    kept[1] = kept[:, 1] = False
    return np.where(kept, X, 0)  # without negative zeros, which no sparse form keeps


@each_coder
def test_coders_give_the_dense_result(case, rng):
    X, D = thinned(3 * rng.standard_normal((30, 12))), thinned(rng.standard_normal((21, 12)))
    expected = dense(case.encode(X, D, 1))
    for name, form in sparse_forms(X).items():
        assert_array_equal(dense(case.encode(form, D, 1)), expected, err_msg=name)
    assert_array_equal(dense(case.encode(X, coo_array(D), 1)), expected)
    for dtype in ("f4", "u1", "?"):
        values = abs(X).astype(dtype)
        codes, expected = (dense(case.encode(A, D, 1)) for A in (csr_array(values), values))
        assert_array_equal(codes, expected, strict=True)


@each_coder
def test_bad_sparse_input_is_named(case, rng):
    X, D = rng.standard_normal((5, 12)), rng.standard_normal((21, 12))
    for bad in (X[:0], X[:, :0], X[0], X + 1j):
        with pytest.raises(ValueError, match="X must be"):
            case.encode(coo_array(bad), D, 1)
    X[-1, -1] = np.nan
    with pytest.raises(ValueError, match="X contains NaN"):
        case.encode(csr_array(X), D, 1)


@pytest.mark.parametrize("case", MODELS, ids=lambda case: case.name)
def test_estimators_do_as_their_tags_say(case):
    X, y = labelled(case)
    X = thinned(X)
    X[5] *= 100  # gross rows take a path of their own
    model = build(case).fit(X, y)
    takes_sparse = get_tags(model).input_tags.sparse
    assert takes_sparse != (is_classifier(model) or isinstance(model, adl.PatchADL))
    if not takes_sparse:
        rows = csr_array(X.reshape(len(X), -1))
        with pytest.raises(TypeError, match="X is sparse"):
            output(model, rows)
        with pytest.raises(TypeError, match="X is sparse"):
            model.fit(rows, y)
        return
    expected = output(model, X)
    for name, form in sparse_forms(X).items():
        assert_array_equal(fit_output(case, form, y), expected, err_msg=name)
    rows = untidy(X)
    before = pickle.dumps(rows)
    fit_output(case, rows, y)
    assert pickle.dumps(rows) == before
    if hasattr(model, "score_samples"):
        assert_array_equal(model.score_samples(rows), model.score_samples(X))
    if hasattr(model, "partial_fit"):
        assert_array_equal(*(build(case).partial_fit(A).components_ for A in (rows, X)))
    blocks = dask.array.from_array(X, ((25, 0, 35), -1))
    forms = blocks.map_blocks(csr_array), blocks
    assert_allclose(*(build(case).fit(A).transform(A).compute() for A in forms))


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_sparse_mask_is_its_dense_form(rng, learner):
    X = thinned(rng.random((60, 8)))
    model = learner(6, n_nonzero_coefs=2, max_iter=3, random_state=0)
    expected, rows = model.fit_transform(X, mask=X != 0), csr_array(X)
    scores = model.score_samples(X, X != 0, feature_folds=2)
    for mask in (rows != 0, coo_array(1 * (X != 0)), untidy(1.0 * (X != 0))):
        assert_array_equal(model.fit_transform(rows, mask=mask), expected)
        assert_array_equal(model.score_samples(rows, mask, feature_folds=2), scores)
        assert_allclose(model.transform(dask.array.from_array(X, 25), mask).compute(), expected)
    assert_array_equal(model.transform(X, coo_array(X[0] > 0)), model.transform(X, X[0] > 0))
    for bad, words in ((rows, "only 0 and 1"), (rows[1:] > 0, "shape"), (rows > 1, "everywhere")):
        with pytest.raises(ValueError, match=f"mask .*{words}"):
            model.fit(rows, mask=bad)


def test_pictures_must_be_dense():
    with pytest.raises(TypeError, match="image is sparse"):
        adl.image.denoise(csr_array(np.eye(16)), 1)
    with pytest.raises(TypeError, match="missing is sparse"):
        adl.image.inpaint(np.eye(16), csr_array(np.eye(16) > 0))


def test_a_sparse_dictionary_is_saved(rng, tmp_path):
    X, D = rng.random((9, 8)), thinned(rng.random((12, 8)))
    adl.save(adl.SparseCoder(csr_array(D)), tmp_path / "coder.adl")
    assert_array_equal(adl.load(tmp_path / "coder.adl").transform(X), dense(adl.omp(X, D)))


@pytest.mark.parametrize(
    "job",
    [
        lambda X, D: adl.omp(X, D, n_nonzero_coefs=1, n_jobs=1),
        lambda X, D: adl.analysis_encode(X, D, n_jobs=1),
        lambda X, D: adl.ADL(4, max_iter=1, n_jobs=1).fit(X),
        lambda X, D: adl.MiniBatchKSVD(4, n_nonzero_coefs=1, max_iter=1, n_jobs=1).fit(X).score(X),
    ],
    ids=["omp", "analysis", "ADL", "MiniBatchKSVD"],
)
def test_rows_are_never_all_dense(rng, job):
    X = csr_array((rng.random(60_000), rng.integers(256, size=60_000), np.arange(60_001)))
    D = np.eye(4, 256)
    tracemalloc.start()
    job(X, D)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 60_000 * 256 / 4
