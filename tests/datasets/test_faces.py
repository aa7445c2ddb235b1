import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat
from scipy.sparse import csc_array

from adl.datasets import load_ar, load_faces, load_yaleb


def matlab_rows(images):
    return np.array([image.ravel(order="F") for image in images])


@pytest.fixture
def file(tmp_path):
    return tmp_path / "faces.mat"


@pytest.mark.parametrize("prefix", ["New", ""])
def test_ar_layout(file, rng, prefix):
    images, y = rng.integers(256, size=(7, 60, 43), dtype=np.uint8), np.arange(7) % 2 + 1
    columns = matlab_rows(images).T
    arrays = {f"{prefix}Train_DAT": columns[:, :4], f"{prefix}Test_DAT": columns[:, 4:]}
    savemat(file, arrays | {"trainlabels": y[:4], "testlabels": y[4:]})
    split = load_ar(file)
    assert_array_equal(np.vstack(split[::2]).reshape(images.shape), images)
    assert_array_equal(np.concatenate(split[1::2]), y)


@pytest.mark.parametrize("names", [("fea", "gnd"), ("X", "Y")])
@pytest.mark.parametrize("form", [np.asarray, np.transpose, csc_array])
@pytest.mark.parametrize(("shape", "image_shape"), [((4, 4), None), ((3, 5), (3, 5))])
def test_one_matrix_is_split_by_person(file, names, form, shape, image_shape):
    images, y = np.arange(15.0 * 16)[: 12 * np.prod(shape)].reshape(12, *shape), np.arange(12) % 3
    savemat(file, dict(zip(names, (form(matlab_rows(images)), y[:, None] + 1.0), strict=True)))
    split = load_faces(file, train_per_class=3, image_shape=image_shape)
    assert np.bincount(split.y_train).tolist() == [0, 3, 3, 3]
    order = np.vstack(split[::2])[:, 0].argsort()
    assert_array_equal(np.vstack(split[::2])[order].reshape(images.shape), images)
    assert_array_equal(np.concatenate(split[1::2])[order], y + 1)


def test_the_seed_fixes_the_split(file, rng):
    savemat(file, {"fea": rng.random((40, 7)), "gnd": np.arange(40) % 2})
    assert len(load_faces(file).X_train) == 20
    assert_array_equal(load_yaleb(file).X_train, load_yaleb(file).X_train)
    assert (load_yaleb(file).X_train != load_yaleb(file, random_state=1).X_train).any()
    with pytest.raises(ValueError, match="lower train_per_class"):
        load_yaleb(file, train_per_class=20)
    with pytest.raises(ValueError, match="7 pixels, but image_shape"):
        load_faces(file, image_shape=(2, 3))


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"images": 1}, "holds images, but needs"),
        ({"fea": np.ones((4, 9)), "gnd": [1, 2, 3]}, "4 samples, but labels"),
        ({"fea": np.full((2, 9), np.nan), "gnd": [1, 2]}, "NaN"),
        ({"fea": {"a": 1}, "gnd": [1]}, ""),
    ],
)
def test_other_contents_are_explained(file, arrays, cause):
    savemat(file, arrays)
    with pytest.raises(ValueError, match=rf"faces\.mat.*{cause}"):
        load_faces(file)


def test_missing_cut_and_newer_files(file, rng):
    with pytest.raises(FileNotFoundError, match="get a copy"):
        load_ar(file)
    savemat(file, {"fea": rng.random((8, 9)), "gnd": np.arange(8) % 2}, do_compression=True)
    whole = file.read_bytes()
    for length in range(0, len(whole), 37):
        file.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"faces\.mat"):
            load_faces(file)
    file.write_bytes(whole[:124] + b"\0\2IM")
    with pytest.raises(ValueError, match="-v7"):
        load_faces(file)


def test_original_files(data_dir, yaleb):
    split = load_yaleb(data_dir / "originals" / "YaleB_32x32.mat")
    assert [len(part) for part in split] == [380, 380, 2034, 2034]
    assert_array_equal(np.vstack(split[::2]).sum(axis=0), np.vstack(yaleb[::2]).sum(axis=0))
    assert load_faces(data_dir / "originals" / "ORL.mat").X_train.shape == (200, 1024)
