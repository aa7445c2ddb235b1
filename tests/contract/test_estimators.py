import copy
import pickle

import dask
import dask.array
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.contract import dense, layouts, listed

MODELS = listed("ESTIMATORS")
TABULAR = [case for case in MODELS if case.excused_checks is not None]
EXCUSES = {repr(case.build(1)): case.excused_checks for case in TABULAR}


@parametrize_with_checks(
    [case.build(1) for case in TABULAR],
    expected_failed_checks=lambda model: EXCUSES.get(repr(model), {}),
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture(params=MODELS, ids=lambda case: case.name)
def case(request):
    return request.param


def labelled(case, n_samples=60):
    rng = np.random.default_rng(0)
    y = np.arange(n_samples) % 3
    centres = rng.uniform(0, 4, (3, *case.sample_shape))
    return centres[y] + rng.random((n_samples, *case.sample_shape)), y


def build(case, unit=1, **options):
    model = case.build(unit)
    seeds = {name: 0 for name in model.get_params() if name.endswith("random_state")}
    return model.set_params(**seeds | options)


def output(model, X):
    return dense(model.decision_function(X) if is_classifier(model) else model.transform(X))


def fit_output(case, X, y, unit=1, **options):
    return output(build(case, unit, **options).fit(X, y), X)


@pytest.mark.parametrize(("given", "expected"), [("f4", "f4"), ("f8", "f8"), ("u1", "f8")])
def test_dtype(case, given, expected):
    X, y = labelled(case)
    X = (4 * X).round()
    result = fit_output(case, X.astype(given), y)
    assert result.dtype == expected or is_classifier(case.build(1))
    assert_array_equal(result, fit_output(case, X.astype(expected), y))


def test_layout_does_not_matter_and_input_is_kept(case, tmp_path):
    X, y = labelled(case)
    expected = fit_output(case, X, y)
    assert_array_equal(X, labelled(case)[0])
    for name, form in layouts(X, tmp_path).items():
        assert_array_equal(fit_output(case, form, y), expected, err_msg=name)


@pytest.mark.parametrize("unit", [1e-15, 1e-4, 255, 1e15])
def test_unit_does_not_matter(case, unit):
    X, y = labelled(case)
    expected, scaled = fit_output(case, X, y), fit_output(case, X * unit, y, unit)
    assert_allclose(scaled / abs(scaled).max(), expected / abs(expected).max(), atol=5e-3)


@pytest.mark.parametrize("unit", [1e-15, 1e15])
def test_extreme_units_in_single_precision(case, unit):
    X, y = labelled(case)
    result = fit_output(case, (X * unit).astype(np.float32), y, unit)
    assert np.isfinite(result).all()
    assert np.ptp(result, axis=0).any()


def test_thread_count_does_not_matter(case):
    X, y = labelled(case, 1500)
    assert_array_equal(fit_output(case, X, y, n_jobs=1), fit_output(case, X, y, n_jobs=3))


def test_fit_transform_is_fit_then_transform(case):
    if not hasattr(case.build(1), "transform"):
        pytest.skip("not a transformer")
    X, y = labelled(case)
    expected = build(case).fit(X, y).transform(X)
    assert_array_equal(dense(build(case).fit_transform(X, y)), dense(expected))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["zero rows", "constant", "few", "rank one", "all zero"])
def test_degenerate_input_is_ordinary(case, kind):
    X, y = labelled(case, 6 if kind == "few" else 60)
    if kind == "zero rows":
        X[::4] = 0
    if kind == "constant":
        X[:, :3] = 1
    if kind == "rank one":
        X = np.multiply.outer(y + 1, X[0])
    if kind == "all zero":
        X[:] = 0
    assert np.isfinite(fit_output(case, X, y)).all()


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_non_finite_input_is_named(case, value, word):
    X, y = labelled(case)
    model = build(case).fit(X, y)
    X.flat[-1] = value
    with pytest.raises(ValueError, match=f"X contains {word}"):
        output(model, X)
    with pytest.raises(ValueError, match=f"X contains {word}"):
        build(case).fit(X, y)


def test_a_failed_fit_changes_nothing(case):
    X, y = labelled(case)
    spoilt = X[:, 1:].copy()
    spoilt.flat[-1] = np.nan
    model = build(case)
    with pytest.raises(ValueError, match="X "):
        model.fit(spoilt, y)
    if get_tags(model).requires_fit:
        with pytest.raises(NotFittedError):
            output(model, X)
    before = pickle.dumps(model.fit(X, y))
    with pytest.raises(ValueError, match="X "):
        model.fit(spoilt, y % 2)
    assert pickle.dumps(model) == before


def test_atoms_edited_in_place_are_used(case):
    """Nothing derived from the old atoms may outlive them."""
    X, y = labelled(case)
    model = build(case).fit(X, y)
    if not hasattr(model, "components_"):
        pytest.skip("has no atoms of its own")

    def outputs(model):
        result = output(model, X)
        return model.inverse_transform(result) if hasattr(model, "inverse_transform") else result

    model = copy.deepcopy(model)
    outputs(model)
    model.components_[:] = np.roll(model.components_, 1, axis=1)
    assert_array_equal(outputs(model), outputs(copy.deepcopy(model)))


def test_impossible_parameters_are_named(case):
    X, y = labelled(case)
    for name, value in case.build(1).get_params(deep=False).items():
        if not hasattr(value, "fit"):
            with pytest.raises(ValueError, match=name):
                fit_output(case, X, y, **{name: "nonsense"})


def test_any_label_type(case):
    if not is_classifier(case.build(1)):
        pytest.skip("not a classifier")
    X, y = labelled(case)
    names = np.array(["ä", "b", "三"])
    expected = names[build(case).fit(X, y).predict(X)]
    assert_array_equal(build(case).fit(X, names[y]).predict(X), expected)


@pytest.mark.parametrize("odd", [None, np.nan, pd.NA, 1])
def test_missing_labels_are_named(case, odd):
    if not is_classifier(case.build(1)):
        pytest.skip("not a classifier")
    X, _ = labelled(case, 6)
    with pytest.raises(ValueError, match="y has missing labels"):
        build(case).fit(X, pd.Series([*"ababa", odd], dtype=object))


def test_asking_for_data_frames_changes_no_value(case):
    X, y = labelled(case)
    with config_context(transform_output="pandas"):
        result = fit_output(case, X, y)
    assert_array_equal(result, fit_output(case, X, y))


def test_lazy_result_outlives_a_refit():
    X, y = labelled(MODELS[0])
    model = build(MODELS[0]).fit(X, y)
    expected, lazy = model.transform(X), model.transform(dask.array.from_array(X))
    model.fit(X**2, y)
    assert_allclose(lazy.compute(), expected)


def test_lazy_on_dask_arrays(case):
    def refuse(*args, **options):
        raise AssertionError("computed too early")

    X, y = labelled(case)
    model = build(case).fit(X, y)
    blocks = dask.array.from_array(X, chunks=((25, 0, 35), *[5] * (X.ndim - 1)))
    for name in ("transform", "predict", "decision_function", "predict_proba"):
        if hasattr(model, name):
            with dask.config.set(scheduler=refuse):
                lazy = getattr(model, name)(blocks)
            expected = dense(getattr(model, name)(X))
            assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
            assert_allclose(dense(lazy.compute()), expected, atol=1e-4 * abs(expected).max())


def test_dask_tells_two_fits_apart(case):
    X, y = labelled(case)
    first, second = (build(case, 1).fit(A, y) for A in (X, X[::-1] ** 2))
    learns = not np.array_equal(output(first, X), output(second, X))
    assert (dask.base.tokenize(first) != dask.base.tokenize(second)) == learns
