import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import adl
from adl._core import kernels
from adl.metrics import atom_recovery
from tests.reference.ksvd import sweep
from tests.reference.planted import planted, unit_atoms

pytestmark = pytest.mark.native


def test_earlier_batches_hold_the_atoms_back(rng):
    X, start = planted(rng, 505, 12, 15, 2, snr_db=20)[0], unit_atoms(rng, 15, 12)
    first, second = X[:500], X[500:]
    model = adl.MiniBatchKSVD(n_nonzero_coefs=2, init=start).partial_fit(first).partial_fit(second)
    atoms, codes = sweep(first, start, adl.omp(first, start, n_nonzero_coefs=2).toarray())
    inertia = np.linalg.norm(codes, axis=0) * (500 / 505) ** 8
    codes = adl.omp(second, atoms, n_nonzero_coefs=2).toarray()
    assert_allclose(model.components_, sweep(second, atoms, codes, inertia=inertia)[0], atol=1e-9)
    assert (model.n_samples_seen_, model.n_iter_) == (505, 2)


@pytest.mark.parametrize("batch", [50, 1000])
def test_recovers_a_planted_dictionary_from_a_stream(rng, batch):
    X, D, _ = planted(rng, 40_000, 20, 50, 3, snr_db=20)
    model = adl.MiniBatchKSVD(50, n_nonzero_coefs=3, random_state=0)
    for start in range(0, len(X), batch):
        model.partial_fit(X[start : start + batch])
    assert atom_recovery(D, model.components_) >= 0.9


def test_learns_around_missing_entries(rng):
    X, D, _ = planted(rng, 5000, 30, 40, 2)
    mask = rng.random(X.shape) < 0.7
    model = adl.MiniBatchKSVD(40, n_nonzero_coefs=2, random_state=0)
    assert atom_recovery(D, model.fit(np.where(mask, X, np.nan), mask=mask).components_) >= 0.9


@pytest.mark.parametrize("unit", [1e-25, 1, 1e25])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("apart", [False, True])
def test_a_split_follows_the_leading_singular_vector(rng, apart, dtype, unit):
    rows, users = (
        rng.standard_normal((90, 7)) * [9, 3, 1, 1, 1, 1, 1],
        np.arange(90, dtype="i")[::2],
    )
    atom, (direction, scratch) = np.eye(7, dtype=dtype)[0], np.empty((2, 7), dtype)
    spread = kernels.ksvd.leading_direction(
        (rows * unit).astype(dtype), users, atom if apart else None, direction, scratch
    )
    _, values, axes = np.linalg.svd(rows[users] * (1 - apart * atom))
    assert abs(direction @ axes[0]) == pytest.approx(1, abs=1e-3)
    assert spread / unit**2 == pytest.approx(values[0] ** 2 / len(users), rel=1e-3)


def test_a_bad_batch_changes_nothing(rng):
    X = rng.standard_normal((60, 8))
    model = adl.MiniBatchKSVD(10, batch_size=20, random_state=0).partial_fit(X)
    before = model.components_.copy()
    X[-1, -1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(X)
    assert_array_equal(model.components_, before)
    assert model.n_samples_seen_ == 60


def test_a_memmap_is_never_copied(rng, tmp_path):
    np.save(tmp_path / "X.npy", rng.integers(0, 256, (100_000, 128), np.uint8))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = adl.MiniBatchKSVD(16, n_nonzero_coefs=1, max_iter=1, n_jobs=1)
    tracemalloc.start()
    model.fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
