import os
import subprocess
import sys
from pathlib import Path

import pytest

import adl
from adl._core import kernels
from adl._io.pictures.files import read_picture
from adl.cli import main


def run_python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_import_loads_no_dependency():
    assert run_python("import adl, sys; print('numpy' in sys.modules)").stdout == "False\n"


def test_coding_and_restoring_start_without_scikit_learn():
    code = """import sys, numpy, adl, adl.cli.images
X = numpy.random.default_rng(0).random((9, 9))
adl.omp(X, X), adl.lasso(X, X, alpha=1), adl.image.denoise(X), adl.image.inpaint(X, X < 0.2)
print("sklearn" in sys.modules)"""
    assert run_python(code).stdout == "False\n"


def test_every_public_name_loads_and_is_documented():
    assert [name for name in dir(adl) if not getattr(adl, name).__doc__] == []
    with pytest.raises(AttributeError, match="nothing"):
        _ = adl.nothing


def test_unusable_instruction_set_is_refused():
    assert "ADL_SIMD='mmx' does not run" in run_python("from adl import ADL", ADL_SIMD="mmx").stderr


def test_config(capsys):
    adl.show_config()
    assert f"instruction set: {kernels.INSTRUCTION_SET}" in capsys.readouterr().out
    assert Path(adl.get_include(), "adl", "cython_api.pxd").is_file()


def test_demo(tmp_path, capsys):
    assert main(["demo", "--output", str(tmp_path)]) == 0
    assert "SVM on pixels" in capsys.readouterr().out
    assert read_picture(tmp_path / "atoms.png").pixels.std() > 10
