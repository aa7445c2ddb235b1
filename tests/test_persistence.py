import io
import json
import os
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal, assert_equal
from sklearn.decomposition import PCA

import adl
from tests.contract.test_estimators import MODELS, build, labelled, output

SHAPES = arrays.array_shapes(min_dims=0, min_side=0)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("case", MODELS, ids=lambda case: case.name)
def test_loaded_model_gives_the_same_bits(case, dtype, tmp_path):
    X, y = labelled(case)
    X, y = X.astype(dtype), np.array(["ä", "b", "三"], object)[y]
    model = build(case).fit(X, y)
    adl.save(model, tmp_path / "model")
    loaded = adl.load(tmp_path / "model")
    assert repr(loaded) == repr(model)
    assert_array_equal(output(loaded, X), output(model, X), strict=True)
    adl.save(loaded, tmp_path / "again")
    assert_array_equal(output(adl.load(tmp_path / "again").fit(X, y), X), output(model, X))


def round_trip(model, folder):
    adl.save(model, folder / "model.adl")
    return adl.load(folder / "model.adl")


@pytest.mark.parametrize(
    "value",
    [
        (1, [2.5, None, True], "三\ud800"),
        {3: 1.0, "array": (), (1, 2): float("inf")},
        2**80,
        float("nan"),
        np.float32(0.1),
        np.str_("a"),
        np.dtype("f4"),
        np.array([["a", 1]], object),
        np.array(["2020-01-01"], "datetime64[D]"),
        np.zeros((0, 3), np.int8),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_keep_their_types(value, tmp_path):
    loaded = round_trip(adl.ADL(init=value), tmp_path).init
    assert type(loaded) is type(value)
    assert_equal(loaded, value)


def test_sparse_arrays_and_generators(tmp_path):
    codes = scipy.sparse.csr_array(np.triu(np.ones((3, 4))))
    assert_array_equal(round_trip(adl.ADL(init=codes), tmp_path).init.toarray(), codes.toarray())
    for source in (np.random.default_rng(1), np.random.RandomState(1)):
        assert round_trip(adl.ADL(random_state=source), tmp_path).random_state.random() == (
            source.random()
        )


def test_frames_in_and_out(tmp_path, rng):
    X = pd.DataFrame(rng.random((9, 3)), columns=["a", "b", "ü"])
    model = adl.ADL(max_iter=1).set_output(transform="pandas").fit(X)
    pd.testing.assert_frame_equal(round_trip(model, tmp_path).transform(X), model.transform(X))


def test_failed_save_names_the_cause_and_keeps_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "model.adl"
    path.write_bytes(b"old")
    with pytest.raises(ValueError, match="not PCA"):
        adl.save(PCA(), path)
    with pytest.raises(ValueError, match=r"ADL\.init: it holds a PCA"):
        adl.save(adl.ADL(init=PCA()), path)

    def fill_the_disk(*args, **options):
        raise OSError("no space")

    monkeypatch.setattr(os, "fsync", fill_the_disk)
    with pytest.raises(OSError, match="no space"):
        adl.save(adl.ADL(init=np.eye(2)), path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A scratch path, a sound file's bytes, and a check that a model is the one in it."""
    X = np.random.default_rng(0).random((12, 4))
    model, path = adl.ADL(max_iter=1).fit(X), tmp_path_factory.mktemp("saved") / "model.adl"
    adl.save(model, path)
    return path, path.read_bytes(), lambda m: assert_array_equal(m.transform(X), model.transform(X))


@given(
    arrays.arrays(arrays.scalar_dtypes() | arrays.unicode_string_dtypes(), SHAPES),
    st.sampled_from([np.asarray, np.transpose, np.flip]),
)
def test_any_array_comes_back_whole(saved, array, view):
    loaded = round_trip(adl.ADL(init=(expected := np.asarray(view(array)))), saved[0].parent).init
    assert_array_equal(loaded, expected)
    assert (loaded.shape, loaded.dtype) == (expected.shape, expected.dtype.newbyteorder("="))
    assert loaded.flags.aligned
    assert loaded.flags.writeable


def test_file_is_a_sound_zip_of_npy_files(tmp_path):
    adl.save(adl.ADL(init=np.arange(6).reshape(2, 3).T), tmp_path / "model.adl")
    with np.load(tmp_path / "model.adl") as archive:
        assert_array_equal(archive["0"], [[0, 3], [1, 4], [2, 5]])


def test_read_only_file_is_not_replaced(tmp_path, monkeypatch):
    (path := tmp_path / "model.adl").write_bytes(b"old")
    monkeypatch.setattr(os, "access", lambda file, mode: file != path)  # root may write anything
    with pytest.raises(PermissionError, match="read-only"):
        adl.save(adl.ADL(), path)
    assert path.read_bytes() == b"old"


def test_truncation_is_refused(saved):
    path, content, _ = saved
    for length in [*range(50), *range(50, len(content), 13), len(content) - 1]:
        path.write_bytes(content[:length])
        with pytest.raises(ValueError, match="truncated" if length >= 4 else "not an adl model"):
            adl.load(path)


@settings(max_examples=400)
@given(
    place=st.floats(0, 1),
    removed=st.integers(0, 8),
    added=st.binary(max_size=8),
    same=st.booleans(),
)
def test_damage_gives_the_same_model_or_a_clear_error(saved, place, removed, added, same):
    path, content, check = saved
    start = int(place * len(content))
    path.write_bytes(content[:start] + added + content[start + (len(added) if same else removed) :])
    try:
        model = adl.load(path)
    except ValueError as error:
        assert str(path) in str(error)  # noqa: PT017
    else:
        check(model)


def rewritten(saved, member, change):
    """The file with one member changed, and sound checksums."""
    path, content, _ = saved
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    return path


@pytest.mark.parametrize(
    ("member", "old", "new", "message"),
    [
        ("model.json", b'"version": 2', b'"version": 3', "newer release.*version 3"),
        ("model.json", b'"n_iter_"', b'"novelty_"', "newer release.*'novelty_'"),
        ("model.json", b'"class": "ADL"', b'"class": "Future"', "newer release.*'Future'"),
        ("model.json", b'"class": "ADL"', b'"class": "PCA"', "no estimator 'PCA'"),
        ("model.json", b'"class": "ADL"', b'"class": "save"', "no estimator 'save'"),
        ("model.json", b'"tol"', b'"novelty"', "newer release.*'novelty'"),
        ("model.json", b"adl-model", b"other", "not an adl model"),
        ("model.json", b'"0.npy"', b'"9.npy"', "damaged"),
        ("0.npy", b"(4, 4), }" + 12 * b" ", b"(4, 4000000000000), }", "damaged"),
        ("model.json", b'"n_features_in_": 4', b'"n_features_in_": 9', "damaged"),
        ("0.npy", b"(4, 4)", b"(8, 2)", "damaged"),
        ("0.npy", b"'<f8'", b"'|O' ", "damaged"),
    ],
)
def test_newer_and_inconsistent_files(saved, member, old, new, message):
    with pytest.raises(ValueError, match=message):
        adl.load(rewritten(saved, member, lambda content: content.replace(old, new)))


def test_foreign_files(tmp_path):
    np.savez(tmp_path / "arrays.npz", X=np.eye(2))
    (tmp_path / "pickled").write_bytes(pickle.dumps(adl.ADL()))
    (tmp_path / "text").write_text(json.dumps({"format": "adl-model"}))
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match="not an adl model file"):
            adl.load(path)
    with pytest.raises(FileNotFoundError):
        adl.load(tmp_path / "absent")
