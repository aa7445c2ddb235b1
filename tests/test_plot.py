import io
import sys

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import coo_array

import adl
from adl import plot
from adl._numeric.mosaic import mosaic


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.mark.parametrize(("shape", "given"), [((3, 3), None), ((2, 2, 3), None), ((2, 5), (2, 5))])
def test_atom_grid_shows_each_atom(ax, rng, shape, given):
    tiles = rng.standard_normal((5, *shape))
    plot.atom_grid(tiles.reshape(5, -1), given, max_atoms=2, columns=1, ax=ax)
    picture = ax.images[0].get_array()
    assert len(picture) == 2 * shape[0] + 3
    assert_allclose(picture[shape[0] + 2 : -1, 1:-1], 0.5 + tiles[1] / (2 * abs(tiles[1]).max()))


def test_estimators_and_their_coders_are_read(ax, rng):
    model = adl.ADLClassifier(16, whiten=False, max_iter=3).fit(rng.random((20, 9)), [0, 1] * 10)
    plot.convergence({"ADL": model, "other": [3, 2]}, ax=ax)
    assert_array_equal(ax.lines[0].get_ydata(), model.coder_.objective_)
    assert_array_equal(ax.lines[1].get_xydata(), [[1, 3], [2, 2]])
    assert plot.atom_grid(model, ax=ax).images[0].get_array().shape == (17, 17)


@pytest.mark.parametrize("preprocess", ["unit", "affine", "whiten"])
def test_synthesis_atoms_are_drawn_in_pixels(ax, rng, preprocess):
    """SRC's atoms are its samples, which are centred unless preprocess is "unit"."""
    X = rng.standard_normal((20, 9)) * np.arange(1, 10)
    X = np.vstack([X, -X])
    model = adl.SRCClassifier(preprocess=preprocess).fit(X, np.arange(40) // 20)
    picture = plot.atom_grid(model, ax=ax).images[0].get_array()
    assert_allclose(picture, mosaic(X.reshape(40, 3, 3)), atol=1e-9)


def test_analysis_atoms_are_drawn_as_filters_on_pixels(ax, rng):
    X = rng.standard_normal((20, 9)) * np.arange(1, 10)
    model = adl.ADLClassifier(16, n_nonzero_coefs=16, whiten=True).fit(X, [0, 1] * 10)
    responses = model.encode(model.mean_ + np.eye(9)).T
    picture = plot.atom_grid(model, ax=ax).images[0].get_array()
    assert_allclose(picture, mosaic(responses.reshape(16, 3, 3)), atol=1e-9)


def test_kernel_atoms_are_drawn_as_mixtures_of_samples(ax, rng):
    model = adl.KernelADL(4, n_landmarks=16, max_iter=1).fit(rng.random((20, 9)))
    assert plot.atom_grid(model, ax=ax).images[0].get_array().shape == (9, 9)


@pytest.mark.parametrize("form", [np.array, coo_array])
def test_codes_show_magnitudes(ax, form):
    plot.codes(form([[0, -2.0], [1, 0], [5, 5]]), max_samples=2, ax=ax)
    assert_array_equal(ax.images[0].get_array(), [[0, 2], [1, 0]])


def test_robustness_keeps_names_as_text(ax):
    names = ["_first", r"$\oops$"]
    plot.robustness([0, 1], dict(zip(names, [[9, 8], [7, 6]], strict=True)), xlabel=names[1], ax=ax)
    ax.figure.savefig(io.BytesIO())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == names
    assert_array_equal(ax.lines[1].get_xydata(), [[0, 7], [1, 6]])


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.atom_grid(np.ones((2, 7))), "give a shape"),
        (lambda: plot.atom_grid(np.ones((2, 8)), (2, 2, 2)), "give a shape"),
        (lambda: plot.atom_grid(adl.ADL()), "fitted"),
        (lambda: plot.convergence([]), "histories"),
        (lambda: plot.codes([[np.nan]]), "NaN"),
        (lambda: plot.robustness([1, 2], {"a": [1]}), "2 levels, but 1 scores"),
    ],
)
def test_bad_input(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()


def test_new_figure_needs_matplotlib(monkeypatch):
    pyplot.switch_backend("Agg")
    ax = plot.convergence([2, 1])
    assert ax.get_legend() is None
    pyplot.close(ax.figure)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        plot.convergence([2, 1])


def test_noise_is_drawn_against_brightness_and_frequency(rng):
    estimate = adl.image.estimate_noise(rng.poisson(np.linspace(5, 90, 96), (2, 96, 96)).T)
    left, right = plot.noise(estimate, ax=Figure().subplots(1, 2))
    assert len(left.lines) == len(right.lines) == 2
    brightness, level = left.lines[1].get_data()
    assert np.interp(49, brightness, level) == pytest.approx(7, rel=0.1)
    assert_allclose(right.lines[0].get_ydata(), estimate.sigma[0])
    with pytest.raises(ValueError, match="two Axes"):
        plot.noise(estimate, ax=left)
    with pytest.raises(ValueError, match="estimate_noise"):
        plot.noise(3.0)
