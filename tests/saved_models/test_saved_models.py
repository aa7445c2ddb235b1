import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import adl
from tests.contract.test_estimators import output
from tests.saved_models import FOLDER, PUBLIC_ESTIMATORS
from tests.saved_models.cases import CASES
from tests.saved_models.record import facts, kind, outputs, resumed, storable

RECORDED = sorted(FOLDER.glob("v*/*/*.adl"))


def kept(path):
    with np.load(path.with_suffix(".npz")) as arrays:
        return dict(arrays)


def notes(path):
    return json.loads(kept(path)["notes"].item())


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}-{p.stem}")


def assert_same(found, expected, name=""):
    """To rounding, since the files may come from another processor."""
    if expected.dtype.kind == "f":
        assert_allclose(found, expected, atol=1e-4 * abs(expected).max(), err_msg=name)
    else:
        assert_array_equal(found, expected, err_msg=name)


def test_every_estimator_and_case_has_a_file():
    assert {type(case.model).__name__ for case in CASES.values()} >= set(PUBLIC_ESTIMATORS)
    written = {path.stem for path in RECORDED}
    assert written >= CASES.keys(), "run python -m tests.saved_models"


@each(sorted(FOLDER.glob("v*/*.adl")))
def test_old_files_give_their_main_output(path):
    assert_same(output(adl.load(path), kept(path)["X"]), kept(path)["output"])


@each(RECORDED)
def test_old_files_open_whole(path):
    """A later release may add parameters and attributes."""
    expected, found = notes(path)["facts"], facts(adl.load(path))
    assert {name: found.get(name) for name in expected} == expected


@each(RECORDED)
def test_old_files_give_all_their_outputs(path, tmp_path):
    arrays, model = kept(path), adl.load(path)
    adl.save(model, tmp_path / "again.adl")
    for opened in (model, adl.load(tmp_path / "again.adl")):
        found = outputs(opened, arrays["X"], arrays["y"])
        for name, expected in notes(path)["kinds"].items():
            assert kind(found[name]) == expected, name
            assert_same(storable(found[name]), arrays[name], name)


@each([path for path in RECORDED if "resumed" in kept(path)])
def test_old_files_go_on_learning(path):
    """Learning may improve, but must start from what the file remembers."""
    arrays, model = kept(path), adl.load(path)
    step = np.linalg.norm(arrays["resumed"] - model.components_)
    atoms = resumed(model, arrays["batch"])
    assert atoms.dtype == arrays["resumed"].dtype
    assert np.linalg.norm(atoms - arrays["resumed"]) < step / 10
