import numpy as np
import pytest
from numpy.testing import assert_allclose

import adl
from adl.persistence import FORMAT_VERSION
from tests.contract.test_estimators import output
from tests.saved_models import FOLDER, PUBLIC_ESTIMATORS


def test_every_estimator_has_a_file():
    kept = {path.stem for path in FOLDER.glob(f"v{FORMAT_VERSION}/*.adl")}
    assert kept >= set(PUBLIC_ESTIMATORS), "run python -m tests.saved_models"


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("v*/*.adl")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_old_files_give_their_old_outputs(path):
    """To rounding, since they may come from another processor."""
    with np.load(path.with_suffix(".npz")) as kept:
        X, expected = kept["X"], kept["output"]
    assert_allclose(output(adl.load(path), X), expected, atol=1e-4 * abs(expected).max())
