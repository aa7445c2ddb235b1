"""The promises that the image restorers share."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from skimage.data import astronaut

from tests.contract import layouts, listed

CASES = listed("RESTORERS")
COLOUR = astronaut()[90:126, 190:230].astype(float)
GREY = COLOUR[..., 1].copy()


@pytest.fixture(params=CASES, ids=lambda case: case.name)
def restore(request):
    return lambda image, unit=1, **options: request.param.restore(image, unit, **options)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.mark.parametrize("dtype", ["u1", "u2", "i8", "f2", "f4"])
def test_dtype_is_kept_and_integers_are_rounded(restore, dtype):
    result = restore(GREY.astype(dtype))
    assert (result.shape, result.dtype) == (GREY.shape, dtype)
    lowest = 0 if dtype[0] == "u" else None
    assert_allclose(
        result,
        restore(GREY).clip(lowest, 255 if dtype == "u1" else 1e4),
        atol=0.5 if dtype[0] != "f" else 2,
    )


def test_integers_are_clipped_not_wrapped(restore):
    image = np.where(GREY > 150, 255, 0).astype(np.uint8)
    assert_array_equal(restore(image), restore(image.astype(float)).round().clip(0, 255))


def test_layout_does_not_matter_and_input_is_kept(restore, tmp_path):
    image = GREY[:16, :20].copy()
    expected = restore(image)
    assert_array_equal(image, GREY[:16, :20])
    for name, form in layouts(image, tmp_path).items():
        assert_array_equal(restore(form), expected, err_msg=name)


def test_channel_axis(restore):
    first = restore(np.moveaxis(COLOUR, 2, 0), channel_axis=0)
    assert_array_equal(np.moveaxis(first, 0, 2), restore(COLOUR))


@pytest.mark.parametrize(
    ("unit", "dtype"), [(1e-15, "f4"), (1e15, "f4"), (1e-200, "f8"), (1e200, "f8")]
)
def test_unit_does_not_matter(restore, unit, dtype):
    """Rounding may break a tie between patches or atoms the other way."""
    expected = restore(GREY)
    scaled = restore((GREY * unit).astype(dtype), unit) / unit
    assert rms(scaled - expected) < 0.3 * rms(expected - GREY)


def test_thread_count_does_not_matter(restore):
    image = astronaut()[:40, :210, 0].astype(np.float32)
    assert_array_equal(restore(image, n_jobs=1), restore(image, n_jobs=3))


@pytest.mark.native
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
@settings(max_examples=settings().max_examples // 5)
@given(
    st.sampled_from([1, 2, 3, 7, 8, 9, 21]),
    st.sampled_from([1, 2, 5, 8, 17, 45]),
    st.sampled_from([(), (1,), (2,), (3,), (4,)]),
    st.sampled_from(["noise", "two levels", "spike", "constant", "subnormal"]),
)
def test_any_shape_and_content(case, height, width, channels, content):
    image = 100 * np.random.default_rng(0).random((height, width, *channels))
    if content == "two levels":
        image = 100.0 * (image > 50)
    if content in ("spike", "constant"):
        image[:] = 70
        image.flat[-1] += 1e9 * (content == "spike")
    if content == "subnormal":
        image = (image * 1e-44).astype(np.float32)
    result = case.restore(image, 1)
    assert result.shape == image.shape
    assert abs(result).max() <= 5 * abs(image).max()
    if content == "constant":
        assert_allclose(result, image, rtol=1e-4)


def test_bad_input_is_named(restore):
    for value, word in [(np.nan, "NaN"), (np.inf, "infinity")]:
        with pytest.raises(ValueError, match=f"image contains {word}"):
            restore(np.where(GREY > 150, value, GREY))
    for bad in (GREY[:0], GREY[0, 0], GREY[None, None], COLOUR[None, None], GREY + 1j, [["a"]]):
        with pytest.raises(ValueError, match="image"):
            restore(bad)
    with pytest.raises(ValueError, match="n_jobs"):
        restore(GREY, n_jobs=0)
    with pytest.raises(ValueError, match="channel_axis"):
        restore(GREY, channel_axis=2)
    for bad in (np.ones((5, 60)), np.ones((5, 64)), np.full((5, 64), np.nan)):
        with pytest.raises(ValueError, match="dictionary"):
            restore(GREY, dictionary=bad)
