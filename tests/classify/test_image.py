import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_digits
from sklearn.svm import SVC

import adl
from adl.classify.image.search import ladders, sample_rows


def fit_half(X, y, **options):
    """A small model of the first half, and its accuracy on the second."""
    half = len(X) // 2
    model = adl.ImageClassifier(16, max_iter=3, random_state=0, **options).fit(X[:half], y[:half])
    return model, model.score(X[half:], y[half:])


def test_beats_a_pixel_svm_on_few_digits_and_knows_its_accuracy():
    digits = load_digits()
    X, y = digits.images, digits.target
    model = adl.ImageClassifier(random_state=0).fit(X[:100], y[:100])
    accuracy, chances = model.score(X[100:], y[100:]), model.predict_proba(X[100:])
    assert accuracy > SVC().fit(digits.data[:100], y[:100]).score(digits.data[100:], y[100:]) + 0.03
    assert_allclose(chances.sum(axis=1), 1)
    assert_array_equal(chances.argmax(axis=1), model.predict(X[100:]))
    assert chances.max(axis=1).mean() == pytest.approx(accuracy, abs=0.08)


def test_fine_textures_get_full_resolution(rng):
    y = np.arange(60) % 2
    noise = rng.standard_normal((60, 64, 64))
    stripes = [(-1.0) ** np.arange(64), (-1.0) ** np.arange(64)[:, None]]
    X = np.array(
        [image + rng.choice([-0.3, 0.3]) * stripes[k] for image, k in zip(noise, y, strict=True)]
    )
    model, accuracy = fit_half(X, y)
    assert accuracy > 0.9
    assert model.settings_["scale"] == 1


def test_moving_digits_get_a_coarse_grid(rng):
    digits = load_digits()
    X = np.zeros((400, 24, 24))
    for canvas, image, (top, left) in zip(
        X, digits.images, rng.integers(17, size=(400, 2)), strict=False
    ):
        canvas[top : top + 8, left : left + 8] = image
    model, accuracy = fit_half(X, digits.target[:400])
    assert accuracy > fit_half(X, digits.target[:400], grid=6)[1] + 0.1
    assert model.settings_["grid"] <= 2


@pytest.mark.parametrize("cue", ["brightness", "contrast", "colour", "flat"])
def test_cues_that_patches_lose_are_kept(cue, rng):
    y = np.arange(80) % 2
    X, which = rng.random((80, 10, 10, 3)), y[:, None, None, None]
    X = {
        "brightness": X + which,
        "contrast": (X - 0.5) * (1 + which),
        "colour": X + which * [0.3, 0, -0.3],
        "flat": 0 * X + which,
    }[cue]
    assert fit_half(X, y)[1] > 0.95


@pytest.mark.parametrize("side_matters", [True, False])
def test_mirror_images_are_used_only_where_they_keep_the_class(side_matters, rng):
    y = np.arange(240) % 20
    patterns = gaussian_filter(rng.standard_normal((20, 10, 10)), (0, 0.7, 0.7))
    X = patterns[y % 10 if side_matters else y] + 0.3 * rng.standard_normal((240, 10, 10))
    turned = y >= 10 if side_matters else rng.random(240) < 0.5
    X[turned] = X[turned, :, ::-1]
    assert (fit_half(X, y)[0].settings_["distortion"] == "mirror") != side_matters


def test_class_weights_move_doubtful_images(rng):
    X, y = rng.random((200, 6, 6)), np.arange(200) % 2
    model, _ = fit_half(X, y, class_weight={0: 1, 1: 30}, alpha=1.0)
    assert model.predict(X[100:]).mean() > 0.9


def test_overflow_in_prediction_is_named(rng):
    X = rng.random((20, 6, 6))
    with pytest.raises(ValueError, match="X is too large"):
        fit_half(X, np.arange(20) % 2, pixel_weight=1)[0].predict(X * 1e300)


@pytest.mark.parametrize(
    ("white", "given", "count"),
    [(255, (0, 1), 1), (255, (0, 1), 40), (1, (0, 255), 1), (4095, (0, 255), 40), (1, (-1, 1), 1)],
)
def test_another_unit_gives_the_same_labels_or_an_error(white, given, count, rng):
    X, y = rng.random((40, 6, 6)), np.arange(40) % 2
    X[0] /= 1000  # one dark frame does not widen the range
    new = (given[0] + (given[1] - given[0]) * X)[-count:]
    blind, _ = fit_half(white * X, y, pixel_weight=0)
    assert_array_equal(blind.predict(new), blind.predict(white * X[-count:]))
    with pytest.raises(ValueError, match="trained on pixels from"):
        fit_half(white * X, y, pixel_weight=1)[0].predict(new)


def test_dark_images_in_the_same_unit_are_classified(rng):
    y = np.arange(80) % 2
    X = rng.random((80, 6, 6)) * np.array([100, 255])[y, None, None]
    model, _ = fit_half(X, y, pixel_weight=1)
    for dark in (X[:1] / 20, 0 * X[:1], X[y == 0] / 2):
        assert not model.predict(dark).any()


def test_a_gross_image_does_not_hide_brightness(rng):
    y = np.arange(120) % 2
    X = rng.random((120, 6, 6)) + y[:, None, None]
    X[0] *= 1e4
    assert fit_half(X, y)[1] > 0.95


def test_one_image_a_class(rng):
    originals = gaussian_filter(rng.standard_normal((5, 16, 16)), (0, 1, 1))
    X = np.vstack([originals, originals + 0.03 * rng.standard_normal(originals.shape)])
    assert fit_half(X, np.arange(10) % 5)[1] == 1


def test_given_settings_are_kept(rng):
    given = {
        "intensity": "log",
        "grid": 3,
        "scale": 1.5,
        "pixel_weight": 0.3,
        "alpha": 0.7,
        "distortion": "warp",
    }
    model, _ = fit_half(rng.random((20, 9, 9)), np.arange(20) % 2, **given)
    assert model.settings_ == given


def test_search_sample_is_balanced_and_keeps_classes_whole(rng):
    skewed = np.repeat([0, 1], [9000, 100])
    assert np.bincount(skewed[sample_rows(skewed, rng)])[1] == 100
    many = np.arange(8000) % 2000
    assert set(np.bincount(many[sample_rows(many, rng)])) == {0, 4}


@pytest.mark.parametrize("size", [(1, 1), (45, 45), (46, 46), (1, 90_000), (3000, 4000)])
def test_search_starts_on_its_ladders(size):
    start, choices = ladders(100, *size, 3)
    assert all(getattr(start, name) in ladder for name, ladder in choices.items())


def test_yale_faces(yaleb):
    X, y, new, truth = yaleb
    model = adl.ImageClassifier(image_shape=(32, 32), random_state=0).fit(X, y)
    assert model.settings_["intensity"] == "log"
    assert model.score(new, truth) >= 0.985


def test_a_tenth_of_usps_beats_the_papers_figure_for_all_of_it(usps):
    X, y, new, truth = usps
    model = adl.ImageClassifier(image_shape=(16, 16), random_state=0).fit(X[:729], y[:729])
    assert model.score(new, truth) > 0.945
