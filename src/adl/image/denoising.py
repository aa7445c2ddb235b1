"""Removing Gaussian noise."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from adl._core.threads.budget import single_threaded_blas
from adl._core.threads.parallel import map_tasks
from adl._estimator.progress import progress_bar
from adl._estimator.validation import check_finite, check_number
from adl.image.filters.analysis import AnalysisFilter
from adl.image.filters.groups import Search
from adl.image.filters.synthesis import SynthesisFilter
from adl.image.layout import as_real_array, channels_last, count_colours, resolve_channel_axis
from adl.image.noise.white import noise_level
from adl.image.planes import ColourSpace
from adl.image.settings import Settings, check_settings

_LEAST_NOISE, _MOST_NOISE = 1e-15, 1e3  # of the image's range; their squares suit float32


class _Pass(NamedTuple):
    search: Search
    level: float  # in sigmas
    noisy_share: float | None  # of the input to a threshold; None for a Wiener pass


_PASSES = (
    _Pass(Search(16, 4, 32), 2.3, 1.0),
    _Pass(Search(16, 4, 32), 0.84, None),
    _Pass(Search(16, 4, 32), 1.35, 0.5),
    _Pass(Search(32, 4, 32), 0.84, None),
)
_GUIDE_NOISE = 0.35  # matching on the estimate alone would confirm its own errors
_LEARNING_LEVEL = 2.0

_RESIDUAL = 1.15  # in sigmas; this and the passes are Elad and Aharon's
_KSVD_PASSES = 10
_KSVD_SAMPLES = 60_000


def _analysis_passes(noisy: np.ndarray, sigmas: list[float], settings: Settings) -> np.ndarray:
    estimate = noisy.copy()
    stage = AnalysisFilter(noisy.shape[1:], settings)
    with progress_bar(len(_PASSES) * (len(noisy) + 1), "Denoising", settings.verbose) as bar:
        for number, (search, level, share) in enumerate(_PASSES):
            guide = estimate[0] + (share or _GUIDE_NOISE) * (noisy[0] - estimate[0])
            stage.regroup(guide, estimate[0], search)
            if number == 1:  # from the first estimate; later ones teach no more
                stage.learn(estimate[0], _LEARNING_LEVEL * sigmas[0])
            bar.update()
            for plane, out, sigma in zip(noisy, estimate, sigmas, strict=True):
                if share is None:
                    stage.shrink(plane, level * sigma, out, pilot=out)
                else:
                    stage.shrink(out + share * (plane - out), level * sigma, out)
                bar.update()
    return estimate


def _synthesis_pass(planes: np.ndarray, sigmas: list[float], settings: Settings) -> np.ndarray:
    stage = SynthesisFilter(settings)
    with progress_bar(len(planes) + 1, "Denoising", settings.verbose) as bar:
        stage.learn(
            planes[0], _RESIDUAL * sigmas[0], _KSVD_SAMPLES, _KSVD_PASSES, replace_atoms=True
        )
        bar.update()
        for plane, sigma in zip(planes, sigmas, strict=True):
            stage.code(plane, _RESIDUAL * sigma, stride=1)
            bar.update()
    return planes


def _colour_space(image: np.ndarray, axis: int | None, has_alpha: bool | None) -> ColourSpace:
    pixels = channels_last(image, axis)
    n_colours = count_colours(pixels.shape[2], has_alpha)
    check_finite(pixels[..., n_colours:], "image")
    return ColourSpace(pixels[..., :n_colours])


def estimate_sigma(
    image: ArrayLike,
    *,
    channel_axis: int | None = None,
    has_alpha: bool | None = None,
    n_jobs: int | None = None,
) -> float:
    """Estimate the standard deviation of noise, in the image's units.

    It is read from the small eigenvalues of the patches' covariance (Chen, Zhu and Heng, 2015).
    Noise that a camera or JPEG has smeared gets the level of the white noise that hides as much.
    For colour it is the root mean square over channels. Parameters are as for :func:`denoise`.
    """
    image = as_real_array(image, "image")
    with single_threaded_blas():
        space = _colour_space(image, resolve_channel_axis(image.shape, channel_axis), has_alpha)
        levels = map_tasks(noise_level, list(space.planes()), n_jobs)
    return float(np.linalg.norm(levels) * space.scale / max(space.n_varying, 1) ** 0.5)


def denoise(
    image: ArrayLike,
    sigma: float | None = None,
    *,
    method: str = "adl",
    dictionary: Any = None,
    channel_axis: int | None = None,
    has_alpha: bool | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> np.ndarray:
    """Remove white noise with a sparse model learned from the noisy image.

    Method "adl" stacks similar patches (Dabov, Foi, Katkovnik and Egiazarian, 2007) and shrinks
    each stack Y in analysis dictionaries W learned to lower ``|WY - X|^2 + t^2 |X|_0``. The K-SVD
    methods code every patch to within the noise (Elad and Aharon, 2006).

    Parameters
    ----------
    image : array-like of shape (height, width), or with a third axis of channels
        Integers or floats in any range.
    sigma : float, optional
        The noise's standard deviation in each channel, in the image's units. By default estimated.
    method, dictionary, channel_axis, n_jobs, verbose
        As for :func:`inpaint`.
    has_alpha : bool, optional
        Whether the last channel is opacity, which is left as it is.
        By default true for four channels.

    Returns
    -------
    ndarray
        Of the image's shape and dtype.
    """
    settings = check_settings(method, dictionary, n_jobs, verbose)
    sigma = None if sigma is None else check_number(sigma, "sigma")
    image = as_real_array(image, "image")
    axis = resolve_channel_axis(image.shape, channel_axis)
    with single_threaded_blas():
        space = _colour_space(image, axis, has_alpha)
        if sigma is None:
            sigmas = map_tasks(noise_level, list(space.planes()), n_jobs)
        else:
            sigmas = [space.plane_noise(sigma)] * len(space.basis)
        if max(sigmas, default=0) <= _LEAST_NOISE:
            return image.copy()
        sigmas = np.clip(sigmas, _LEAST_NOISE, _MOST_NOISE).tolist()
        restorer = _analysis_passes if settings.method == "adl" else _synthesis_pass
        planes = restorer(space.planes(settings.least_side), sigmas, settings)
        result = image.copy()
        space.write(planes, channels_last(result, axis)[..., : space.pixels.shape[2]])
    return result
