"""The same pictures in another unit or depth give the same codes, or an error."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits

from adl.cli import main

DIGITS = load_digits().images[:20] / 16


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, form):
    """``form`` is "array" or "files", a dtype, and the values of black and white."""
    kind, dtype, black, white = form.split()
    values = float(black) + DIGITS * (float(white) - float(black))
    values = (values if dtype[0] == "f" else values.round()).astype(dtype)
    if kind == "array":
        np.save(name, values)
        return f"{name}.npy"
    Path(name).mkdir()
    for number, image in enumerate(values):
        tifffile.imwrite(f"{name}/{number:02}.tif", image)
    return name


def encode(trained, given):
    old, new = save("old", trained), save("new", given)
    quick = "--set max_iter=1 --set n_components=8 --set n_nonzero_coefs=8"
    assert main(f"train {old} -o m.adl --estimator ADL {quick}".split()) == 0
    assert main(f"encode m.adl {old} -o a.npy".split()) == 0
    return main(f"encode m.adl {new} -o b.npy".split())


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        ("array f8 0 4095", "files u2 0 4095"),
        ("array f8 0 4095", "files u2 0 65535"),
        ("array f8 0 4095", "files f4 0 4095"),
        ("array f8 0 4095", "files f4 0 1"),
        ("array f4 0 16383", "files u2 0 16383"),
        ("array u2 0 4095", "files u2 0 4095"),
        ("array u2 0 4095", "files i4 0 4095"),
        ("array u1 0 255", "files u2 0 255"),
        ("array u1 0 255", "files f4 0 255"),
        ("array f8 0 16", "files u1 0 16"),
        ("array i2 -1000 3000", "files i2 -1000 3000"),
        ("array f8 -1 1", "files f4 -1 1"),
        ("array f8 -1 1", "files f4 0 1"),
        ("files u2 0 4095", "files f4 0 4095"),
        ("files f4 0 4095", "files u2 0 4095"),
        ("files u1 0 255", "files u2 0 65535"),
    ],
)
def test_the_same_codes(trained, given):
    assert encode(trained, given) == 0
    expected = np.load("a.npy")
    assert_allclose(np.load("b.npy"), expected, atol=0.01 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        ("array f8 0 1", "files u2 0 4095"),
        ("array u2 0 4095", "files u1 0 255"),
        ("array u2 0 4095", "files u2 0 65535"),
        ("array f8 0 4095", "array u1 0 255"),
        ("files u1 0 255", "files u2 0 4095"),
        ("files u2 0 4095", "files u1 0 255"),
        ("files u2 0 1023", "array u2 0 1023"),
    ],
)
def test_another_unit_is_refused(trained, given, capsys):
    assert encode(trained, given) == 1
    assert "the model was trained on pixels" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("trained", "given", "share"),
    [
        ("array u1 0 255", "files u1 0 16", 16 / 255),
        ("array f8 0 1", "files u1 0 16", 16 / 255),
        ("array f8 0 4095", "files u2 0 256", 1 / 16),
        ("files u2 0 65535", "files u2 0 4096", 1 / 16),
    ],
)
def test_dark_pictures_stay_dark(trained, given, share):
    assert encode(trained, given) == 0
    expected = share * np.load("a.npy")
    assert_allclose(np.load("b.npy"), expected, atol=0.01 * np.abs(expected).max())
