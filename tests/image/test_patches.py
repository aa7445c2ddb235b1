import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.image import extract_patches_2d, reconstruct_from_patches_2d

from adl.image import average_patches, extract_patches, iter_patches
from tests.contract import layouts
from tests.reference import image as reference

pytestmark = pytest.mark.native


def triples(low, high):
    return st.tuples(*[st.integers(low, high)] * 3)


@given(
    st.integers(1, 3),
    triples(1, 19),
    triples(0, 14),
    triples(1, 6),
    st.sampled_from([(), (1,), (3,), (5,)]),
    st.sampled_from(["u1", "i2", "f4", "f8"]),
    st.integers(1, 50),
)
def test_both_equal_their_twins(n_axes, size, margin, stride, channels, dtype, batch_size):
    rng = np.random.default_rng(0)
    size, margin = size[:n_axes], margin[:n_axes]
    if n_axes == 3:  # small, but too wide to be taken for colour
        size, margin = np.add(np.mod(size, 5), 1), np.mod(margin, 4) + np.array([0, 0, 4])
    stride = tuple(map(min, stride, size))
    options = {"stride": stride, "channel_axis": -1 if channels else None}
    image = (200 * rng.random((*np.add(size, margin), *channels))).astype(dtype)
    patches = extract_patches(image, size, **options)
    assert_array_equal(patches, reference.extract(image, size, stride), strict=True)
    batches = list(iter_patches(image, size, batch_size=batch_size, **options))
    assert_array_equal(np.concatenate(batches), patches, strict=True)
    assert max(map(len, batches)) == min(batch_size, len(patches))

    batches = [(200 * rng.random(batch.shape)).astype(dtype) for batch in batches]
    expected = reference.average(np.concatenate(batches), image.shape, stride)
    for form in (np.concatenate(batches), batches, iter(batches), list(np.concatenate(batches))):
        mean = average_patches(form, image.shape, **options)
        assert mean.dtype == dtype
        assert_allclose(mean, expected if dtype[0] == "f" else expected.round(), rtol=1e-5)


@pytest.mark.parametrize("shape", [(20, 31), (20, 31, 3)])
def test_agrees_with_scikit_learn(rng, shape):
    image = rng.random(shape)
    patches = extract_patches(image, (4, 7))
    assert_array_equal(patches, extract_patches_2d(image, (4, 7)))
    patches += rng.random(patches.shape)
    assert_allclose(average_patches(patches, shape), reconstruct_from_patches_2d(patches, shape))


@pytest.mark.parametrize("shape", [(1, 1), (3, 20), (20, 3), (5, 2, 3)])
def test_round_trip_below_the_patch_size(rng, shape):
    image = rng.integers(65536, size=shape, dtype=np.uint16)
    patches = extract_patches(image, 8, stride=3)
    assert patches.shape[1:3] == (8, 8)
    assert_array_equal(average_patches(patches, shape, stride=3), image, strict=True)


def test_layouts_channel_axes_and_threads(rng, tmp_path):
    image = rng.random((150, 160, 3))
    patches = extract_patches(image, 8, n_jobs=1)
    for name, form in layouts(image, tmp_path).items():
        assert_array_equal(extract_patches(form, 8, n_jobs=3), patches, err_msg=name)
    assert_array_equal(extract_patches(np.moveaxis(image, 2, 0), 8, channel_axis=0), patches)
    first = average_patches(patches, (3, 150, 160), channel_axis=0, n_jobs=3)
    assert_array_equal(np.moveaxis(first, 0, 2), average_patches(patches, image.shape, n_jobs=1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: extract_patches(np.ones((9, 9)), 0), "patch_size"),
        (lambda: extract_patches(np.ones((9, 9)), (2, 2, 2)), "patch_size"),
        (lambda: extract_patches(np.ones((9, 9)), 3, stride=4), "gaps"),
        (lambda: extract_patches(np.full((9, 9), np.nan), 3), "image contains NaN"),
        (lambda: iter_patches(np.ones((9, 9)), 3, batch_size=0), "batch_size"),
        (lambda: average_patches(np.ones((48, 3, 3)), (9, 9)), "takes 49 patches; got 48"),
        (lambda: average_patches(np.ones((50, 3, 3)), (9, 9)), "takes 49 patches; got 50"),
        (lambda: average_patches(np.ones((49, 9)), (9, 9)), "patches has shape"),
        (lambda: average_patches(np.ones((49, 3, 3)), (9, 9, 3)), "patches has shape"),
        (lambda: average_patches(np.full((49, 3, 3), np.inf), (9, 9)), "patches contains inf"),
        (lambda: average_patches([], (9, 9)), "empty"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_too_many_patches_are_refused_at_once():
    with pytest.raises(MemoryError, match="GiB"):
        extract_patches(np.zeros((3000, 3000), np.uint8), 1500)
