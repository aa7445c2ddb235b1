import gzip
from urllib.error import URLError

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file

from adl.datasets import Split, load_usps
from adl.datasets.usps import _TEST_COUNTS, _TRAIN_COUNTS

FETCHER = "adl.datasets.usps.fetch_openml"


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    def refuse(**options):
        raise URLError("no route")

    monkeypatch.setattr(FETCHER, refuse)


@pytest.fixture
def digits(rng):
    X = rng.uniform(-1, 1, (13, 256)).round(3)
    return Split(X[:12], np.arange(12) % 10, X[12:], np.array([7]))


def write_text(folder, digits, suffix="", **options):
    for name, X, y in ("train", *digits[:2]), ("test", *digits[2:]):
        np.savetxt(folder / f"zip.{name}{suffix}", np.column_stack([y, X]), "%.4f", **options)


def assert_same(found, expected):
    for part, wanted in zip(found, expected, strict=True):
        assert_allclose(part, wanted, atol=1e-12, strict=True)


@pytest.mark.parametrize(
    "options",
    [{}, {"suffix": ".gz"}, {"newline": " \r\n", "encoding": "utf-8-sig"}, {"delimiter": "\t"}],
)
def test_text_files(tmp_path, digits, options):
    write_text(tmp_path, digits, **options)
    for path in (tmp_path, *tmp_path.iterdir()):
        assert_same(load_usps(str(path)), digits)


def test_libsvm_files(tmp_path, digits):
    for name, X, y in ("usps", *digits[:2]), ("usps.t", *digits[2:]):
        dump_svmlight_file(X, y + 1, str(tmp_path / name), zero_based=False)
    assert_same(load_usps(tmp_path), digits)


def test_archive(tmp_path, digits):
    np.savez(tmp_path / "usps.npz", **digits._asdict())
    assert_same(load_usps(tmp_path), digits)
    np.savez(tmp_path / "other.npz", X_train=digits.X_train)
    with pytest.raises(ValueError, match=r"other\.npz.*lacks y_train"):
        load_usps(tmp_path / "other.npz")


def test_missing_files_say_what_to_get(tmp_path, digits):
    write_text(tmp_path, digits)
    (tmp_path / "zip.test").unlink()
    for path in (tmp_path, tmp_path / "zip.train", tmp_path / "nowhere"):
        with pytest.raises(FileNotFoundError, match=r"Get zip\.train\.gz and zip\.test\.gz"):
            load_usps(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress(b"1 2 3\n"), "2 pixels"),
        (gzip.compress(b"10" + b" 0" * 256), "digits 0 to 9"),
        (gzip.compress(b"0.5" + b" 0" * 256), "whole numbers"),
        (gzip.compress(b"1" + b" nan" * 256), "NaN"),
        (gzip.compress(b"1" + b" 0" * 256)[:-9], "ended"),
        (b"<html>", "gzip"),
    ],
    ids=range(6),
)
def test_bad_files_are_named(tmp_path, digits, content, cause):
    write_text(tmp_path, digits, ".gz")
    (tmp_path / "zip.test.gz").write_bytes(content)
    with pytest.raises(ValueError, match=rf"zip\.test\.gz.*{cause}"):
        load_usps(tmp_path)


def test_no_network_says_what_to_do():
    with pytest.raises(OSError, match=r"no route.*pass their folder"):
        load_usps()


def test_download_is_split_and_checked(monkeypatch, tmp_path):
    y = np.repeat(np.arange(20) % 10, _TRAIN_COUNTS + _TEST_COUNTS)
    X, labels = np.tile(y[:, None] / 9, 256), (y + 1).astype(str).astype(object)
    calls = []
    monkeypatch.setattr(FETCHER, lambda **given: calls.append(given) or (X, labels))
    assert_same(load_usps(data_home=tmp_path), (X[:7291], y[:7291], X[7291:], y[7291:]))
    assert (calls[0]["data_id"], calls[0]["data_home"]) == (41082, tmp_path)
    labels.sort()
    with pytest.raises(OSError, match="not in the standard order"):
        load_usps()


def test_original_files(data_dir, usps):
    found = load_usps(data_dir / "originals")
    assert_same(found, usps)
    assert_array_equal(np.bincount(found.y_train), _TRAIN_COUNTS)
    assert_array_equal(np.bincount(found.y_test), _TEST_COUNTS)
