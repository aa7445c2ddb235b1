"""A model file holds what the estimator lists in ``_saved``: all its state, and nothing else."""

import copy
from inspect import signature

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator

import adl
from adl._io import model_file
from tests.saved_models import FOLDER, PUBLIC_ESTIMATORS
from tests.saved_models.cases import CASES, N_TRAINING
from tests.saved_models.record import outputs

FRAMEWORK_STATE = {"_sklearn_output_config"}


def undeclared(model):
    known = {*model.get_params(deep=False), *model_file.saved_names(type(model)), *FRAMEWORK_STATE}
    own = [f"{type(model).__name__}.{name}" for name in vars(model).keys() - known]
    parts = [part for part in vars(model).values() if isinstance(part, BaseEstimator)]
    return own + [name for part in parts for name in undeclared(part)]


def reopened(model, folder):
    adl.save(model, folder / "model.adl")
    return adl.load(folder / "model.adl")


@pytest.mark.parametrize("name", CASES)
def test_fitted_state_is_declared(name):
    case = copy.deepcopy(CASES[name])
    model = case.fitted()
    outputs(model, *(part[N_TRAINING:] for part in case.data()))
    assert undeclared(model) == [], "list these in _saved; a cache belongs in kept()"


def test_state_in_old_files_is_declared_or_migrated():
    assert {
        name for path in FOLDER.glob("**/*.adl") for name in undeclared(adl.load(path))
    } == set()


@pytest.fixture
def model():
    return adl.ADL(max_iter=1).fit(np.random.default_rng(0).random((12, 4)))


def test_other_attributes_are_not_saved(model, tmp_path):
    model._cache = np.zeros(1000)
    assert undeclared(model) == ["ADL._cache"]
    assert not hasattr(reopened(model, tmp_path), "_cache")


def test_version_1_keeps_the_users_own_attributes(model, tmp_path, monkeypatch):
    model.note = "mine"
    with monkeypatch.context() as old:
        old.setattr(model_file, "FORMAT_VERSION", 1)
        old.setattr(model_file, "saved_names", lambda kind: {"note"})
        adl.save(model, tmp_path / "old.adl")
    assert adl.load(tmp_path / "old.adl").note == "mine"


def test_a_migration_renames_an_attribute(model, tmp_path, monkeypatch):
    def migrate(self, state, version):
        assert version == model_file.FORMAT_VERSION
        state["_atoms"] = state.pop("components_")
        return state

    monkeypatch.setattr(adl.ADL, "_saved", adl.ADL._saved + " _atoms")
    monkeypatch.setattr(adl.ADL, "_migrate", migrate)
    assert_array_equal(reopened(model, tmp_path)._atoms, model.components_)


def test_a_callback_is_left_out(tmp_path):
    for name in PUBLIC_ESTIMATORS:
        if "callback" in signature(kind := getattr(adl, name)).parameters:
            model = adl.SparseCodeClassifier(kind(callback=print))
            assert reopened(model, tmp_path).coder.callback is None
            assert model.coder.callback is print
