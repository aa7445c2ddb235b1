"""Pictures of atoms, convergence, codes, robustness and noise.

They need Matplotlib, the extra ``plot``.
Each function draws on the Matplotlib ``ax`` that it is given, or on a new figure, and returns it.
"""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from adl._estimator.validation import as_matrix, as_rows, check_integer
from adl._numeric.mosaic import mosaic

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from adl.image import Noise

__all__ = ["atom_grid", "codes", "convergence", "noise", "robustness"]

_MOST_CHANNELS = 8


def atom_grid(
    atoms: Any,
    shape: Sequence[int] | None = None,
    *,
    max_atoms: int = 256,
    columns: int | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw atoms as tiles, each scaled by its own peak, with zero at mid-grey.

    Parameters
    ----------
    atoms : fitted estimator, or array-like of shape (n_atoms, n_features)
        An estimator's atoms are taken back through its whitening or kernel, to pixels.
    shape : (height, width) or (height, width, 3), optional
        Of one atom. By default a square, grey or else in colour.
    max_atoms : int
        Only the first this many are drawn.
    columns : int, optional
    ax : matplotlib.axes.Axes, optional
    """
    rows = as_rows(_learned(atoms, "components_"), "atoms")
    rows = as_matrix(rows[: check_integer(max_atoms, "max_atoms")], "atoms", np.float64)
    rows = _on_pixels(rows, atoms)
    tiles = rows.reshape(len(rows), *_tile_shape(shape, rows.shape[1]))
    picture = mosaic(tiles, None if columns is None else check_integer(columns, "columns"))
    ax = _axes(ax)
    ax.imshow(picture, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
    ax.set_axis_off()
    return ax


def convergence(histories: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw the objective after each pass.

    Parameters
    ----------
    histories : fitted estimator or 1-D array-like, or a dict of them by name
    ax : matplotlib.axes.Axes, optional
    """
    named = histories if isinstance(histories, Mapping) else {None: histories}
    values = {
        name: _series(_learned(own, "objective_"), "histories") for name, own in named.items()
    }
    ax = _lines({name: (np.arange(len(y)) + 1, y) for name, y in values.items()}, ".", ax)
    ax.set(xlabel="Pass", ylabel="Objective")
    ax.locator_params(axis="x", integer=True)
    return ax


def codes(Z: Any, *, max_samples: int = 200, ax: "Axes | None" = None) -> "Axes":
    """Draw the magnitudes of codes, one row a sample, with zero as white.

    Parameters
    ----------
    Z : array-like or sparse array of shape (n_samples, n_atoms)
    max_samples : int
        Only the first this many are drawn.
    ax : matplotlib.axes.Axes, optional
    """
    first = slice(check_integer(max_samples, "max_samples"))
    sparse = scipy.sparse.issparse(Z)
    shown = scipy.sparse.csr_array(Z)[first].toarray() if sparse else as_rows(Z, "Z")[first]
    sizes = np.abs(as_matrix(shown, "Z"))
    ax = _axes(ax)
    image = ax.imshow(sizes, cmap="gray_r", vmin=0, vmax=sizes.max() or 1, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="Magnitude")
    ax.set(xlabel="Atom", ylabel="Sample")
    return ax


def robustness(
    levels: ArrayLike,
    scores: Mapping[str, ArrayLike],
    *,
    xlabel: str = "Distortion",
    ylabel: str = "Accuracy",
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw each method's score as the data gets worse.

    Parameters
    ----------
    levels : 1-D array-like
        The amounts of noise, of missing pixels or the like.
    scores : dict
        From a method's name to its score at each level.
    xlabel, ylabel : str
    ax : matplotlib.axes.Axes, optional
    """
    x = _series(levels, "levels")
    if not isinstance(scores, Mapping):
        raise ValueError("scores must be a dict from each method's name to its scores.")
    curves = {name: (x, _series(y, "scores")) for name, y in scores.items()}
    for name, (_, y) in curves.items():
        if len(y) != len(x):
            raise ValueError(f"There are {len(x)} levels, but {len(y)} scores for {name!r}.")
    ax = _lines(curves, "o", ax)
    ax.set_xlabel(xlabel, parse_math=False)
    ax.set_ylabel(ylabel, parse_math=False)
    return ax


def noise(estimate: "Noise", *, ax: "Sequence[Axes] | None" = None) -> "Sequence[Axes]":
    """Draw each channel's noise against brightness, and against spatial frequency.

    Parameters
    ----------
    estimate : adl.image.Noise
        From :func:`adl.image.estimate_noise`.
    ax : two matplotlib.axes.Axes, optional
    """
    from adl.image.noise.model import Noise

    if not isinstance(estimate, Noise):
        raise ValueError("estimate must come from adl.image.estimate_noise.")
    if ax is None:
        ax = _pyplot().subplots(1, 2, figsize=(9, 3.6), layout="constrained")[1]
    elif np.shape(np.array(ax, object)) != (2,):
        raise ValueError("ax must be two Axes: one for brightness and one for frequency.")
    brightness, frequency = np.linspace(*estimate.limits, 200), np.linspace(0, 0.5, 100)
    count = len(estimate.sigma)
    shown = np.unique(np.linspace(0, count - 1, _MOST_CHANNELS).round().astype(int))
    for own, x, curves, labels in (
        (ax[0], brightness, estimate.level(brightness), ("Brightness", "Standard deviation")),
        (ax[1], frequency, estimate.spectrum(frequency), ("Cycles a pixel", "As strong as sigma")),
    ):
        _lines({f"Channel {c}" if count > 1 else None: (x, curves[c]) for c in shown}, "", own)
        own.set(xlabel=labels[0], ylabel=labels[1], ylim=(0, 1.1 * curves.max() or 1))
    return ax


def _axes(ax: "Axes | None") -> "Axes":
    return _pyplot().subplots(layout="constrained")[1] if ax is None else ax


def _pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("adl.plot needs Matplotlib: pip install matplotlib") from error
    return pyplot


def _learned(source: Any, attribute: str) -> Any:
    """An estimator's attribute, or its coder's; anything else is returned as it is."""
    if not hasattr(source, "fit"):
        return source
    for holder in (source, getattr(source, "coder_", None)):
        if hasattr(holder, attribute):
            return getattr(holder, attribute)
    raise ValueError(f"This {type(source).__name__} has no {attribute}. Has it been fitted?")


def _on_pixels(atoms: np.ndarray, model: Any) -> np.ndarray:
    """Analysis atoms become filters on the model's input, and synthesis atoms parts of it."""
    coder = model if hasattr(model, "components_") else getattr(model, "coder_", None)
    if coder is not model and coder is not None:
        atoms = _on_pixels(atoms, coder)
    if hasattr(model, "landmarks_"):  # weights on samples
        return atoms @ (model.landmarks_ - model.landmarks_.mean(axis=0))
    if getattr(model, "height_", None) is not None:  # a constant feature was appended
        atoms = atoms[:, :-1]
    if (projection := getattr(model, "projection_", None)) is None:
        return atoms
    return atoms @ (np.linalg.pinv(projection) if coder is model else projection.T)


def _tile_shape(shape: Sequence[int] | None, size: int) -> Sequence[int]:
    squares = [(math.isqrt(size),) * 2, (math.isqrt(size // 3),) * 2 + (3,)]
    for option in squares if shape is None else [shape]:
        if np.ndim(option) == 1 and len(option) > 1 and tuple(option[2:]) in ((), (3,)):
            lengths = [check_integer(length, "shape", low=0) for length in option]
            if math.prod(lengths) == size:
                return lengths
    raise ValueError(
        f"Atoms have {size} entries: give a shape, (height, width) or (height, width, 3), of "
        "that size."
    )


def _series(values: ArrayLike, name: str) -> np.ndarray:
    series = np.asarray(values)
    if series.ndim != 1 or not series.size or series.dtype.kind not in "fiu":
        raise ValueError(f"{name} must hold non-empty 1-D arrays of numbers.")
    return series


def _lines(curves: Mapping[Any, tuple], marker: str, ax: "Axes | None") -> "Axes":
    ax = _axes(ax)
    lines = [ax.plot(x, y, marker=marker)[0] for x, y in curves.values()]
    if curves and None not in curves:
        # Before Matplotlib 3.10, a legend leaves out names that start with an underscore.
        for text, name in zip(
            ax.legend(lines, ["-"] * len(lines)).get_texts(), curves, strict=True
        ):
            text.set(text=str(name), parse_math=False)
    ax.grid(alpha=0.3)
    return ax
