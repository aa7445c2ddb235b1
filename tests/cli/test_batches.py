"""Many files in one command, and what is said of their noise."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from adl.cli import main
from adl.image import denoise, estimate_noise


def noisy(sigma=10, shape=(40, 48)):
    return np.random.default_rng(sigma).normal(120, sigma, shape).astype("u1")


def save(name, pixels=None):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(noisy() if pixels is None else pixels).save(name)


def contents(folder="."):
    files = (file for file in Path(folder).rglob("*") if file.is_file())
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


def run(command):
    return main(["denoise", *command.split()])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("in/a.png")
    save("in/sub/b.JPG")


def test_a_folder_keeps_its_names_and_formats():
    save("in/a.webp")
    np.save("in/c.npy", noisy())
    Path("in/notes.txt").write_text("not a picture")
    Path("in/._a.png").write_text("from macOS")
    assert run("in -o new/out") == 0
    assert set(contents("new/out")) == {"a.png", "a.webp.png", "c.npy", "sub/b.JPG"}
    assert_array_equal(Image.open("new/out/a.png"), denoise(noisy()))


@pytest.mark.parametrize(
    ("command", "written"),
    [
        ("in/a.png", {"in/a-denoised.png"}),
        ("in/a.png in/../in/a.png --format tif", {"in/a-denoised.tif"}),
        ("in/", {"in-denoised/a.png", "in-denoised/sub/b.JPG"}),
        ("in/a.png -o out/", {"out/a.png"}),
        ("in/a.png in/sub -o out", {"out/a.png", "out/sub/b.JPG"}),
        ("in/a.png other/a.png -o out", {"out/in/a.png", "out/other/a.png"}),
    ],
)
def test_where_results_go(command, written):
    save("other/a.png")
    before = contents()
    assert run(command) == 0
    assert contents().keys() - before.keys() == written
    assert before.items() <= contents().items()


def test_bad_files_are_named_and_passed(capsys):
    Path("in/0.png").write_bytes(Path("in/a.png").read_bytes()[:200])
    np.save("in/1.npy", np.full((9, 9), np.nan))
    assert run("absent.png in -o out -q") == 1
    assert set(contents("out")) == {"in/a.png", "in/sub/b.JPG"}
    *errors, summary = capsys.readouterr().err.splitlines()
    for error, name in zip(errors, ["absent.png", "in/0.png", "in/1.npy"], strict=True):
        assert error.count(name) == 1
    assert "3 of 5 files failed" in summary


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("in -o in", "also an input"),
        ("in -o link", "also an input"),
        ("in -o hard", "also an input"),
        ("in/a.png in/a-denoised.png", "also an input"),
        ("in/a.png in/a.tif -o out --format png", "would both be written to out/a.png"),
        ("in/a.png in/a.tif -o out.png", "need a folder"),
        ("in -o out --sigma -1", "sigma must be"),
    ],
)
def test_a_plan_that_would_lose_a_file_is_refused_whole(command, message, capsys):
    save("in/a.tif")
    save("in/a-denoised.png")
    os.symlink("in", "link")
    os.mkdir("hard")
    os.link("in/a.tif", "hard/a.png")
    before = contents()
    assert run(f"{command} --overwrite") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert contents() == before


def test_a_file_that_was_not_named_is_replaced_only_on_request(capsys):
    save("out/a.png", noisy(3))
    assert run("in -o out") == 1
    assert "--overwrite" in capsys.readouterr().err
    assert_array_equal(Image.open("out/a.png"), noisy(3))
    assert Path("out/sub/b.JPG").exists()
    assert run("in -o out --overwrite") == 0
    assert_array_equal(Image.open("out/a.png"), denoise(noisy()))


def test_results_inside_the_input_folder_are_not_restored_again():
    assert run("in -o in/clean") == run("in -o in/clean --overwrite") == 0
    assert set(contents("in/clean")) == {"a.png", "sub/b.JPG"}


def test_one_bar_counts_the_files(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert run("in -o out") == 0
    assert "2/2" in (shown := capsys.readouterr().err)
    assert "Denoising" not in shown


def test_the_noise_is_reported_unless_quiet(capsys):
    assert run("in/a.png -o out.png") == 0
    assert capsys.readouterr().err == f"in/a.png: {estimate_noise(noisy())}\n"
    assert run("in/a.png -o out.png -q") == 0
    assert capsys.readouterr() == ("", "")


def test_one_estimate_serves_a_series_in_the_same_units(capsys):
    save("flat.png", noisy(3))
    save("in/deep.png", noisy() * np.uint16(257))
    assert run("in -o out --noise-from flat.png") == 1
    assert "noise was measured in uint8" in capsys.readouterr().err
    assert_array_equal(Image.open("out/a.png"), denoise(noisy(), noise=estimate_noise(noisy(3))))


def test_a_sigma_for_each_channel():
    save("colour.png", pixels := noisy(shape=(30, 30, 3)))
    assert run("--sigma 12,4,8 colour.png -o out.png") == 0
    assert_array_equal(Image.open("out.png"), denoise(pixels, [12, 4, 8]))
