from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from adl import image as restorers


class Restorer(NamedTuple):
    name: str
    restore: Callable


def inpaint(method, image, unit, **options):
    shape = np.shape(image)[1:] if options.get("channel_axis") == 0 else np.shape(image)[:2]
    missing = np.random.default_rng(0).random(shape) < 0.3
    missing.flat[:1] = False
    return restorers.inpaint(image, missing, method=method, **options)


def denoise(method, sigma, image, unit, **options):
    return restorers.denoise(image, sigma and sigma * unit, method=method, **options)


def deblur(image, unit, **options):
    n_axes = np.ndim(image) - (np.ndim(image) > 2 and min(np.shape(image)) <= 4)
    shape = np.shape(image)[options.get("channel_axis") == 0 :][:n_axes]
    psf = np.ones(np.clip(shape, 1, 2))
    psf.flat[0] = 8
    return restorers.deblur(image, psf, 5 * unit, n_rounds=6, **options)


def recover(method, image, unit, channel_axis=None, **options):
    sensed = restorers.sense(image, 0.5, block_size=8, channel_axis=channel_axis, random_state=0)
    return restorers.recover(sensed, method=method, **options)


# restore(image, unit, **options) multiplies its levels by ``unit``.
RESTORERS = [
    Restorer("inpaint", partial(inpaint, "adl")),
    Restorer("inpaint bayesian-ksvd", partial(inpaint, "bayesian-ksvd")),
    Restorer("deblur", deblur),
    Restorer("denoise", partial(denoise, "adl", 10)),
    Restorer("denoise blind", partial(denoise, "adl", None)),
    Restorer("denoise ksvd", partial(denoise, "ksvd", 10)),
    *(Restorer(f"recover {method}", partial(recover, method)) for method in ("adl", "bp", "omp")),
]
