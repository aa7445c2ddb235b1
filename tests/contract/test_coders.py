import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from tests.contract import dense, layouts, listed

pytestmark = pytest.mark.native


@pytest.fixture(params=listed("CODERS"), ids=lambda case: case.name)
def encode(request):
    return lambda X, atoms, unit=1, **options: request.param.encode(X, atoms, unit, **options)


@pytest.fixture
def X(rng):
    return rng.standard_normal((30, 12))


@pytest.fixture
def atoms(rng):
    return rng.standard_normal((21, 12)) * rng.uniform(0.2, 1, (21, 1))


@pytest.mark.parametrize(
    ("given", "expected"), [("f4", "f4"), ("f8", "f8"), ("u1", "f8"), ("i8", "f8")]
)
def test_dtype(encode, X, atoms, given, expected):
    values = np.abs(4 * X).round()
    codes = encode(values.astype(given), atoms)
    assert isinstance(codes, csr_array)
    assert (codes.shape, codes.dtype) == ((30, 21), expected)
    assert codes.has_canonical_format
    assert codes.nnz > 0
    assert_array_equal(dense(codes), dense(encode(values.astype(expected), atoms)))


def test_layout_does_not_matter(encode, X, atoms, tmp_path):
    expected = dense(encode(X, atoms))
    for name, form in layouts(X, tmp_path).items():
        assert_array_equal(dense(encode(form, atoms)), expected, err_msg=name)
    for name, form in layouts(atoms, tmp_path).items():
        assert_array_equal(dense(encode(X, form)), expected, err_msg=name)


def test_inputs_are_not_modified(encode, X, atoms):
    X_before, atoms_before = X.copy(), atoms.copy()
    encode(X, atoms)
    assert_array_equal(X, X_before)
    assert_array_equal(atoms, atoms_before)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("unit", [1e-15, 1e-4, 255, 1e15])
def test_unit_does_not_matter(encode, X, atoms, unit, dtype):
    expected = dense(encode(X.astype(dtype), atoms))
    scaled = dense(encode((X * unit).astype(dtype), atoms, unit))
    assert_allclose(scaled / unit, expected, atol=np.finfo(dtype).eps ** 0.35)


def test_thread_count_does_not_matter(encode, rng):
    X, atoms = rng.standard_normal((4000, 24)), rng.standard_normal((100, 24)) / 5
    one, three = (encode(X, atoms, n_jobs=n_jobs) for n_jobs in (1, 3))
    assert_array_equal(dense(one), dense(three))


def test_degenerate_input_is_ordinary(encode, X, atoms):
    atoms[1], atoms[2] = atoms[0], 0
    X[0], X[1], X[2] = 0, 3 * atoms[0], atoms[3] - atoms[4]
    codes = dense(encode(X, atoms))
    assert np.isfinite(codes).all()
    assert not codes[0].any()
    assert not codes[:, 2].any()


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
@pytest.mark.parametrize("n_samples", [1, 30])
def test_non_finite_input_is_named(encode, X, atoms, value, word, n_samples):
    X = X[:n_samples]
    bad_X, bad_atoms = X.copy(), atoms.copy()
    bad_X[-1, -1] = bad_atoms[-1, -1] = value
    with pytest.raises(ValueError, match=f"X contains {word}"):
        encode(bad_X, atoms)
    with pytest.raises(ValueError, match=f"(W|D|dictionary) contains {word}"):
        encode(X, bad_atoms)


def test_bad_shapes_are_named(encode, X, atoms):
    for bad in (X[:0], X[:, :0], X[0], X[None], X + 1j, [["a"] * 12]):
        with pytest.raises(ValueError, match="X must be"):
            encode(bad, atoms)
    with pytest.raises(ValueError, match="features"):
        encode(X[:, :5], atoms)
    with pytest.raises(ValueError, match="n_jobs"):
        encode(X, atoms, n_jobs=0)
