import re

import numpy as np
import pytest
from scipy.io import savemat
from sklearn.datasets import load_digits

from adl._io.pictures.files import Picture, write_picture
from bench.reproduce import shekhar, wu_kamata
from bench.reproduce.__main__ import SECTIONS, main


@pytest.fixture(autouse=True)
def no_outside_data(monkeypatch):
    def refuse(**options):
        raise OSError("no route")

    monkeypatch.delenv("ADL_DATA", raising=False)
    monkeypatch.setattr("adl.datasets.usps.fetch_openml", refuse)


def test_every_section_runs_on_small_files(tmp_path, monkeypatch, rng):
    for module, name, value in [
        (shekhar, "find_spec", lambda name: None),
        (shekhar, "best_time", lambda coder: (1.0, coder())),
        (wu_kamata, "PASSES", [1, 2]),
        (wu_kamata, "PLANTED_TRIALS", 1),
        (wu_kamata, "RATIOS", [0.3]),
        *((module, "ATOMS", 64) for module in (shekhar, shekhar.methods)),
        *((module, "KEPT", 40) for module in (shekhar, shekhar.methods)),
        *((module, "FEW_ATOMS", 32) for module in (shekhar, shekhar.methods)),
    ]:
        monkeypatch.setattr(module, name, value)
    X, y = load_digits(n_class=3, return_X_y=True)
    large = np.kron(X.reshape(-1, 8, 8), np.ones((2, 2))).reshape(-1, 256) / 8 - 1
    large += 0.1 * rng.standard_normal(large.shape)
    parts = {"X_train": large[:90], "y_train": y[:90], "X_test": large[-30:], "y_test": y[-30:]}
    np.savez(tmp_path / "usps.npz", **parts)
    savemat(tmp_path / "AR_DAT.mat", {"fea": X[:90], "gnd": y[:90]})
    write_picture(tmp_path / "grey.png", Picture(rng.integers(256, size=(32, 32), dtype=np.uint8)))
    monkeypatch.setenv("ADL_DATA", str(tmp_path))

    main(["--image", str(tmp_path / "grey.png"), "--output", str(tmp_path / "out")])
    text = (tmp_path / "out" / "report.md").read_text(encoding="utf-8")
    assert text.count("\n## ") == len(SECTIONS)
    assert re.findall(r"Not run: it needs `(\S+)", text) == ["--yaleb"]
    assert float(re.search(r"\| DLSI \| 96.0 \| (\S+)", text)[1]) > 80
    figures = re.findall(r"\]\((\S+\.png)\)", text)
    assert len(figures) == 6
    assert sorted(figures) == sorted(file.name for file in (tmp_path / "out").glob("*.png"))


@pytest.mark.parametrize(
    ("arguments", "message"), [([], "--usps FOLDER"), (["--ar", "nowhere.mat"], "nowhere.mat")]
)
def test_missing_data_stops_the_run(tmp_path, capsys, arguments, message):
    with pytest.raises(SystemExit, match="1"):
        main([*arguments, "--output", str(tmp_path / "out")])
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
