"""Like things are alike in every public signature, as docs/api.md says."""

import copy
import inspect

import numpy as np
import pytest
from sklearn.base import is_classifier

import adl
from tests.saved_models import PUBLIC_ESTIMATORS
from tests.saved_models.cases import CASES

PUBLIC = {
    f"{module.__name__}.{name}": found
    for module in (adl, adl.datasets, adl.image, adl.metrics, adl.plot)
    for name in getattr(module, "__all__", dir(module))
    if not name.startswith("_")
    and callable(found := getattr(module, name))
    and (hasattr(module, "__all__") or found.__module__ == module.__name__)
    and not hasattr(found, "_fields")
}
ORDERS = (
    ("n_nonzero_coefs", "max_residual", "selection", "alpha"),
    ("init", "max_iter", "tol", "warm_start", "sparse_output", "random_state", "n_jobs"),
    ("n_jobs", "verbose", "callback"),
)
DEFAULTS = {"selection": "omp"}
DEFAULTS |= dict.fromkeys(("warm_start", "sparse_output", "verbose"), False)
DEFAULTS |= dict.fromkeys(("random_state", "n_jobs", "callback", "class_weight", "mask", "ax"))
OTHER_SPELLINGS = {"seed", "rng", "n_iter", "n_threads", "progress", "sparsity", "tolerance"}
BAD_VALUES = {
    "n_components": 0,
    "n_nonzero_coefs": -1,
    "max_iter": -1,
    "tol": -1,
    "random_state": "seed",
    "n_jobs": 0,
    "verbose": "yes",
    "callback": 3,
}


@pytest.mark.parametrize("name", PUBLIC)
def test_shared_options_have_one_name_order_and_default(name):
    parameters = inspect.signature(PUBLIC[name]).parameters
    assert not parameters.keys() & OTHER_SPELLINGS
    for order in ORDERS:
        assert [key for key in parameters if key in order] == [k for k in order if k in parameters]
    defaults = DEFAULTS | ({"random_state": 0} if name.startswith("adl.datasets") else {})
    for key in parameters.keys() & defaults.keys():
        assert parameters[key].kind is inspect.Parameter.KEYWORD_ONLY, key
        assert parameters[key].default == defaults[key], key


@pytest.mark.parametrize("name", PUBLIC_ESTIMATORS)
def test_estimators_take_their_arguments_alike(name):
    kind = getattr(adl, name)
    parameters = inspect.signature(kind).parameters
    positional = [key for key, each in parameters.items() if each.kind is not each.KEYWORD_ONLY]
    assert positional in ([], ["n_components"], ["dictionary"], ["coder"])
    assert "n_jobs" in parameters
    assert "max_iter" not in parameters or {"random_state", "verbose"} <= parameters.keys()
    _, X, y, *rest = inspect.signature(kind.fit).parameters
    assert (X, y) == ("X", "y")
    assert rest in ([], ["mask"], ["sample_weight"])


@pytest.mark.parametrize("name", PUBLIC_ESTIMATORS)
def test_fitted_attributes_are_alike(name):
    case = copy.deepcopy(CASES[f"{name}-plain"])
    model, (X, y) = case.fitted(), case.data()
    assert model.n_features_in_ == X[0].size
    if is_classifier(model):
        assert list(model.classes_) == list(np.unique(y))
    else:
        assert len(model.components_) == len(model.get_feature_names_out()) or name == "PatchADL"
    if hasattr(model, "max_iter"):
        learner = getattr(model, "coder_", model)
        assert len(learner.objective_) == model.n_iter_ <= model.max_iter


@pytest.mark.parametrize("name", PUBLIC_ESTIMATORS)
def test_fit_names_a_bad_option(name):
    for key in CASES[f"{name}-plain"].model.get_params(deep=False).keys() & BAD_VALUES.keys():
        case = copy.deepcopy(CASES[f"{name}-plain"])
        case.model.set_params(**{key: BAD_VALUES[key]})
        with pytest.raises(ValueError, match=key):
            case.fitted()
