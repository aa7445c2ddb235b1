import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

import adl
from tests.reference import patch as reference

pytestmark = pytest.mark.native


def quick(**options):
    return adl.PatchADL(
        **{"n_components": 12, "n_patches": 400, "max_iter": 3, "random_state": 0} | options
    )


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((16, 16), {}),
        ((13, 29, 3), {"patch_size": 3, "grid": 5, "n_levels": 4}),
        ((21, 18), {"scale": (1, 2.5), "intensity": "log", "n_nonzero_coefs": 12}),
        ((9, 9, 2), {"patch_size": (2, 11), "grid": 1, "n_nonzero_coefs": 1}),
    ],
)
def test_matches_the_twin(shape, options, rng):
    X = rng.random((7, *shape))
    model = quick(**options).fit(X)
    features = model.transform(X)
    assert_allclose(features, reference.transform(model, X), atol=1e-10)
    assert features.shape[1] == len(model.get_feature_names_out())


@settings(max_examples=25)
@given(
    shape=st.tuples(st.integers(1, 3), st.integers(1, 20), st.integers(1, 20), st.integers(1, 4)),
    grid=st.integers(1, 25),
    scale=st.floats(1, 30),
    unit=st.sampled_from([1e-44, 1e-15, 1, 1e15, 3e38]),
    intensity=st.sampled_from(["linear", "log"]),
)
def test_any_size_and_unit_gives_features_of_length_one_or_zero(
    shape, grid, scale, unit, intensity
):
    X = (np.random.default_rng(0).uniform(-1, 1, shape) * unit).astype(np.float32)
    model = quick(grid=grid, scale=scale, intensity=intensity, patch_size=3, n_patches=50)
    lengths = np.linalg.norm(model.fit_transform(X), axis=1)
    assert_allclose(lengths, lengths > 0, atol=1e-5)


@pytest.mark.parametrize("intensity", ["linear", "log"])
def test_brightness_and_contrast_of_each_image_do_not_matter(intensity, rng):
    X = rng.random((6, 10, 10))
    model = quick(intensity=intensity).fit(X)
    changed = X * rng.uniform(0.01, 100, (6, 1, 1)) + rng.normal(0, 50, (6, 1, 1))
    assert_allclose(model.transform(changed), model.transform(X), atol=1e-7)


def test_features_do_not_depend_on_the_batch(rng):
    X = rng.random((300, 12, 12), np.float32)
    X[1] = 0.3
    model = quick().fit(X)
    features = model.transform(X)
    assert_array_equal(model.transform(X[200:201]), features[200:201])
    assert not features[1].any()


def test_learning_lowers_the_objective_and_atoms_ignore_the_mean():
    model = quick(n_components=24, max_iter=10).fit(load_digits().images)
    assert model.objective_[-1] < model.objective_[0]
    assert (np.diff(model.objective_) <= 0).all()
    assert model.components_.shape == (48, 49)
    assert_allclose(model.components_.sum(axis=1), 0, atol=1e-12)


def test_rows_with_an_image_shape_are_images(rng):
    X = rng.random((5, 6, 8, 3))
    model = quick(image_shape=(6, 8, 3)).fit(X.reshape(5, -1))
    assert_array_equal(model.transform(X.reshape(5, -1)), quick().fit_transform(X))
    assert_array_equal(model.transform(X), quick().fit_transform(X))


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.ones((4, 64)), {}, "set image_shape"),
        (np.ones((4, 64)), {"image_shape": (7, 7)}, "image_shape must be"),
        (np.ones((4, 8, 8)), {"image_shape": (4, 16)}, "image_shape is"),
        (np.ones((0, 8, 8)), {}, "non-empty"),
        (np.ones((4, 3, 8, 8)), {}, "channels first"),
        (np.ones((1, 8, 8, 65)), {}, "limit is 64"),
        (np.ones((4, 8, 8), complex), {}, "real numbers"),
        (np.ma.masked_all((4, 8, 8)), {}, "masked"),
        ([np.ones((8, 8)), np.ones((8, 9))], {}, "differ in size"),
        (np.ones((4, 8, 8)), {"patch_size": ()}, "patch_size"),
        (np.ones((4, 8, 8)), {"patch_size": 1}, "patch_size"),
        (np.ones((4, 8, 8)), {"scale": 0.5}, "scale"),
        (np.ones((4, 8, 8)), {"n_nonzero_coefs": 13}, "n_nonzero_coefs"),
    ],
)
def test_bad_input_is_named(X, options, message):
    with pytest.raises(ValueError, match=message):
        quick(**options).fit(X)


def test_other_size_and_huge_output_are_refused(rng):
    model = quick().fit(rng.random((3, 8, 8)))
    with pytest.raises(ValueError, match=r"fitted on \(8, 8, 1\)"):
        model.transform(np.ones((3, 8, 9)))
    with pytest.raises(MemoryError, match="GiB"):
        model.transform(np.broadcast_to(1.0, (10**10, 8, 8)))
