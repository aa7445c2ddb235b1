"""Filling in missing pixels."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adl._core.threads.budget import single_threaded_blas
from adl._estimator.progress import progress_bar
from adl._estimator.validation import check_finite
from adl.image.inverse.missing import fill_planes, wide_holes
from adl.image.inverse.no_data import find_no_data
from adl.image.layout import (
    as_real_array,
    channels_last,
    copy_into,
    count_axes,
    count_colours,
    pad_to,
    resolve_channel_axis,
)
from adl.image.pieces import cut_into_pieces
from adl.image.planes import ColourSpace
from adl.image.settings import Settings, check_settings

_MARGIN = 4  # patch sides of context around the damage
_KSVD_MARGIN = 16  # it learns from that context
_SIGNAL_MARGIN = 4096  # samples: a signal repeats itself further away


def _check_missing(missing: ArrayLike, shape: tuple[int, ...], axis: int | None) -> np.ndarray:
    """A boolean (*spatial, 1), or (*spatial, channels) if the channels differ."""
    missing = as_real_array(missing, "missing")
    check_finite(missing, "missing")
    plane_shape = tuple(n for i, n in enumerate(shape) if i != axis)
    if missing.shape not in (plane_shape, shape):
        raise ValueError(f"missing has shape {missing.shape} but image has shape {shape}.")
    missing = channels_last(missing != 0, axis if missing.shape == shape else None)
    if missing.all(axis=tuple(range(missing.ndim - 1))).any():
        raise ValueError("Every pixel is marked as missing, so nothing is known.")
    return missing[..., :1] if (missing == missing[..., :1]).all() else missing


def _surroundings(missing: np.ndarray, margin: int) -> tuple[slice, ...]:
    """The box around all missing pixels, with a margin."""
    axes = set(range(missing.ndim))
    lines = (np.flatnonzero(missing.any(tuple(axes - {axis}))) for axis in sorted(axes))
    return tuple(slice(max(each[0] - margin, 0), each[-1] + margin + 1) for each in lines)


def _context(missing: np.ndarray, share: float, settings: Settings) -> tuple[slice, ...]:
    """The box that has a say in the fill."""
    margin = (_MARGIN if settings.method == "adl" else _KSVD_MARGIN) * settings.side
    if count_axes(missing.shape) == 1:
        margin = max(margin, _SIGNAL_MARGIN)
    area = _surroundings(missing, margin)
    if missing[area].size < missing.size and (holes := wide_holes(missing[area], share, settings)):
        return _surroundings(missing, max(margin, *(hole.reach for hole in holes.each)))
    return area


def _fill(pixels: np.ndarray, missing: np.ndarray, settings: Settings) -> None:
    """In place."""
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        check_finite(pixels[~np.isfinite(pixels) & ~missing[..., None]], "image")
    if not missing.any():
        return
    share = float(missing.mean())
    area = _context(missing, share, settings)
    wanted = unknown = missing[area]
    marked = find_no_data(pixels[area], wanted[..., None])
    if marked is not None and not (wanted | marked.any(axis=-1)).all():
        unknown = wanted | marked.any(axis=-1)
    space = ColourSpace(pixels[area], unknown)
    planes = space.planes(settings.least_side)
    if len(planes):
        padded = np.ascontiguousarray(pad_to(unknown, *planes.shape[1:]))
        fill_planes(planes, padded, share, settings)
    no_data = unknown & ~wanted
    marks = pixels[area][no_data]
    space.write(planes, pixels[area])
    pixels[area][no_data] = marks


def _fill_in_pieces(out: np.ndarray, missing: np.ndarray, settings: Settings) -> None:
    """In place. A piece takes the earlier ones' fills as known, so they join up."""
    pieces = [tuple(zip(*piece, strict=True)) for piece in cut_into_pieces(out.shape)]
    if len(pieces) == 1 or missing[pieces[0][0]].all():
        _fill(out, missing, settings)
        return
    left = missing.copy()
    with progress_bar(len(pieces), "Inpainting", settings.verbose, "piece") as bar:
        for read, kept, inner in pieces:
            filled = np.array(out[read])
            _fill(filled, left[read], settings._replace(verbose=False))
            out[kept], left[kept] = filled[inner], False
            bar.update()


def inpaint(
    image: ArrayLike,
    missing: ArrayLike | None = None,
    *,
    method: str = "adl",
    dictionary: Any = None,
    n_rounds: int | None = None,
    channel_axis: int | None = None,
    has_alpha: bool | None = None,
    out: np.ndarray | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> np.ndarray:
    """Fill in missing pixels with a sparse model learned from the known ones.

    Method "adl" seeks the image that agrees with the known pixels and whose groups of similar
    patches Y have the least ``|WY - X|^2 + t^2 |X|_0``, learning W as t falls (after Shekhar, Patel
    and Chellappa, 2014). The K-SVD methods code each patch to within t (after Wu and Kamata).
    Under "adl", wide holes and gaps are then filled from windows that match their surroundings.

    Parameters
    ----------
    image : array-like
        A signal, picture or volume, perhaps with an axis of channels.
        Integers or floats in any range. Missing pixels may hold anything, NaN too.
    missing : array-like of the image's shape, with or without its channels, optional
        True, or non-zero, where a pixel is unknown. By default the NaNs.
    method : {"adl", "ksvd", "bayesian-ksvd"}
    dictionary : fitted estimator or array-like of shape (n_atoms, side ** n_spatial_axes), optional
        Atoms for grey patches, used instead of learning. An array is an analysis dictionary under
        "adl" and a synthesis dictionary otherwise; an estimator is used as what it is.
    n_rounds : int, optional
        Rounds of filtering; time is in proportion. By default 12 to 42, more for denser damage.
        With 0 the result is the first guess, a smooth fill.
    channel_axis : int, optional
        By default the last axis of three or four, if it has at most four entries.
    has_alpha : bool, optional
        Whether the last channel is opacity, which is filled on its own.
        By default true for four channels.
    out : ndarray, optional
        As for :func:`denoise`. The mask is held in memory.
    n_jobs : int, optional
        Threads; by default all usable cores.
    verbose : bool
        Show a progress bar.

    Returns
    -------
    ndarray
        Of the image's shape and dtype, with every known pixel exactly as it was. Filled values stay
        within the range of the known ones.
    """
    image = as_real_array(image, "image")
    axis = resolve_channel_axis(image.shape, channel_axis)
    n_axes = image.ndim - (axis is not None)
    settings = check_settings(method, dictionary, n_jobs, verbose, n_rounds, n_axes=n_axes)
    missing = _check_missing(np.isnan(image) if missing is None else missing, image.shape, axis)
    result = copy_into(out, image)
    pixels = channels_last(result, axis)
    n_channels = pixels.shape[-1]
    together = count_colours(n_channels, has_alpha) if missing.shape[-1] == 1 else 1
    parts = [slice(together), *(slice(i, i + 1) for i in range(together, n_channels))]
    with single_threaded_blas():
        for part in parts:
            unknown = np.broadcast_to(missing, pixels.shape)[..., part.start or 0]
            _fill_in_pieces(pixels[..., part], unknown, settings)
    return result
