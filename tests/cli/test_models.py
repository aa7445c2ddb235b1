import csv
import io
import shlex

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.datasets import load_digits

import adl
from adl.cli import main
from tests.saved_models import PUBLIC_ESTIMATORS

NAMES = ["=1+1", "ноль, или нет", "-2"]
QUICK = "--set n_components=8 --set max_iter=1 --set grid=2 --set intensity=linear"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs commands in a folder that holds the same digits as files and as arrays."""
    monkeypatch.chdir(tmp_path)
    X, y = load_digits(n_class=3, return_X_y=True)
    X, y = (15 * X[:45]).astype(np.uint8), y[:45]
    for i, (row, label) in enumerate(zip(X, y, strict=True)):
        folder = tmp_path / ("train" if i < 30 else "new") / NAMES[label]
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(row.reshape(8, 8)).save(folder / f"{i}.png")
    np.savez("digits.npz", X_train=X[:30], y_train=y[:30], X_test=X[30:], y_test=y[30:])
    np.save("bare.npy", X[30:].reshape(-1, 8, 8))

    def run(command, status=0):
        assert main(shlex.split(command)) == status
        return capsys.readouterr()

    return run


@pytest.mark.parametrize("options", [QUICK, "--estimator DPLClassifier"])
def test_train_and_predict_on_folders(options, run, tmp_path):
    assert "30 samples of 8x8 in 3 classes" in run(f"train train -o m.adl {options}").err
    printed = run("predict m.adl new")
    assert "(15 of 15)" in printed.err
    rows = list(csv.DictReader(io.StringIO(printed.out)))
    assert {row["label"] for row in rows} == {"'=1+1", *NAMES[1:]}
    run("predict m.adl new -o labels.csv")
    assert (tmp_path / "labels.csv").read_bytes().decode() == printed.out

    Image.open(rows[0]["sample"]).resize((40, 24)).convert("RGB").save("big.JPEG")
    assert f"big.JPEG,{rows[0]['label']}" in run("predict m.adl big.JPEG").out


@pytest.mark.parametrize("name", sorted({*PUBLIC_ESTIMATORS} - {"SparseCoder"}))
def test_every_learner_can_be_trained(name, run):
    options = {
        "SparseCodeClassifier": "--set coder=KSVD --set coder__max_iter=1",
        "SRCClassifier": "",
        "ImageClassifier": QUICK,
    }.get(name, "--set max_iter=1")
    run(f"train train -o m.adl --jobs 1 --estimator {name} {options}")
    model = adl.load("m.adl")
    assert (type(model).__name__, model.n_jobs) == (name, None)
    assert "15" in run(f"{'predict' if 'Classifier' in name else 'encode'} m.adl new -o o.npy").err


def test_a_classifier_fitted_in_python_knows_its_range(run):
    images = np.load("bare.npy") / 127.5 - 1
    images[-1, 0, 0] = 1
    model = adl.ImageClassifier(8, max_iter=1, grid=2, intensity="linear", pixel_weight=9.0)
    adl.save(model.fit(images, np.arange(15) % 2), "m.adl")
    Image.fromarray(np.load("bare.npy")[0]).save("first.png")
    chance = float(run("predict m.adl first.png").out.rpartition(",")[2])
    assert chance == pytest.approx(model.predict_proba(images[:1]).max(), abs=2e-4)


def test_arrays_give_what_the_library_gives(run):
    run(f"train digits.npz -o m.adl {QUICK}")
    model, images = adl.load("m.adl"), np.load("bare.npy")
    printed = run("predict m.adl digits.npz")
    assert printed.out == run("predict m.adl bare.npy").out
    labels = [int(row["label"]) for row in csv.DictReader(io.StringIO(printed.out))]
    assert_array_equal(labels, model.predict(images))
    assert "of 30" in run("predict m.adl digits.npz --split train").err
    run("encode m.adl digits.npz -o codes.npz")
    assert_array_equal(np.load("codes.npz")["codes"], model.coder_.transform(images))


@pytest.mark.parametrize(
    ("black", "white"), [(0, 1), (0, 255), (0, 65535), (-1, 1), (0, 16), (-0.4, 2.8), (0, 4095)]
)
def test_image_files_take_the_range_of_the_training_arrays(black, white, run):
    images = np.load("bare.npy")
    images[-1, 0, 0] = 255
    np.save("scaled.npy", black + images * ((white - black) / 255))
    Image.fromarray(images[0]).save("first.png")
    run("train scaled.npy -o m.adl --estimator ADL --set max_iter=1")
    run("encode m.adl scaled.npy -o all.npy")
    run("encode m.adl first.png -o first.npy")
    assert_allclose(np.load("first.npy")[0], np.load("all.npy")[0], atol=1e-4 * white)


def test_arrays_in_another_unit_or_shape_are_refused(run):
    np.save("unit.npy", np.load("bare.npy") / 255)
    np.save("oblong.npy", np.load("bare.npy").reshape(-1, 4, 16))
    for trained, given in [("bare", "unit"), ("unit", "bare"), ("bare", "oblong")]:
        run(f"train {trained}.npy -o m.adl --estimator ADL --set max_iter=1")
        error = run(f"encode m.adl {given}.npy -o codes.npy", 1).err
        assert ("not (8, 8, 1)" if given == "oblong" else "scale them") in error


def test_settings_may_be_spelled_in_lower_case(run):
    run("train bare.npy -o m.adl --estimator ADL --set max_iter=1 --set sparse_output=false")
    assert adl.load("m.adl").sparse_output is False


def test_coders_need_no_labels(run):
    run("train bare.npy -o m.adl --estimator ADL --set n_components=9 --set sparse_output=True")
    run("encode m.adl new train -o codes.npy")
    assert np.load("codes.npy").shape == (45, 9)
    assert "can only encode" in run("predict m.adl new", 1).err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train absent -o out.adl", "absent"),
        ("train train -o absent/out.adl", "folder does not exist"),
        ("train digits.npz -o digits.npz", "also an input"),
        ("train bare.npy -o out.adl", "no labels"),
        ("train train -o train/-2/2.png", "is a picture"),
        ("train m.adl -o out.adl", "neither a folder of images nor"),
        ("train bare.npy -o out.adl --estimator ADL --image-shape 4x16", "not (4, 16)"),
        ("train text.npz -o out.adl", "must be numbers"),
        ("train odd.npz -o out.adl", "--image-shape"),
        ("train odd.npz -o out.adl --image-shape 3x3", "not images of shape"),
        ("train keys.npz -o out.adl", "holds p, q"),
        ("train short.npz -o out.adl", "labels of shape"),
        ("train cut.npz -o out.adl", "Cannot read cut.npz"),
        ("train pickled.npz -o out.adl", "Cannot read pickled.npz"),
        ("train train -o out.adl --estimator omp", "must be one of"),
        ("train train -o out.adl --set colour=1", "colour"),
        ("train train -o out.adl --set grid__x=1", "ImageClassifier: "),
        ("predict digits.npz new", "not an adl model"),
        ("predict m.adl new", "not trained on images"),
        ("predict m.adl odd.npz", "5 features"),
        ("predict m.adl digits.npz new", "only input"),
        ("predict m.adl digits.npz -o m.adl", "also an input"),
        ("predict m.adl digits.npz -o train/-2/2.png", "is a picture"),
        ("encode m.adl digits.npz -o out.npz", "no codes"),
        ("encode m.adl digits.npz -o out.txt", ".npz or .npy"),
    ],
)
def test_failure_is_one_line_and_writes_nothing(command, message, run, tmp_path):
    np.savez("odd.npz", X=np.eye(4, 5), y=[0, 1, 0, 1])
    np.savez("text.npz", X=[["a"], ["b"]], y=[0, 1])
    np.savez("keys.npz", p=1, q=2)
    np.savez("short.npz", X=np.eye(4), y=[0, 1])
    np.savez("pickled.npz", X=np.eye(2), y=np.array(["a", None]))
    (tmp_path / "cut.npz").write_bytes((tmp_path / "digits.npz").read_bytes()[:99])
    run("train digits.npz -o m.adl --estimator DPLClassifier")
    before = {file: file.stat().st_mtime_ns for file in tmp_path.iterdir()}
    (line,) = run(command, 1).err.splitlines()
    assert message in line
    assert before == {file: file.stat().st_mtime_ns for file in tmp_path.iterdir()}


@pytest.mark.parametrize("whiten", [False, True])
def test_encode_gives_the_codes_that_adl_classifier_uses(whiten, run):
    run(f"train digits.npz -o m.adl --estimator ADLClassifier --set whiten={whiten}")
    run("encode m.adl digits.npz -o codes.npy")
    model = adl.load("m.adl")
    with np.load("digits.npz") as data:
        features = data["X_test"] - model.mean_
    expected = model.coder_.transform(features @ model.projection_ if whiten else features)
    assert_allclose(np.load("codes.npy"), expected, atol=1e-8)
