"""Dictionaries and signals like those that people bring, which Gaussian data does not resemble."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from skimage.data import camera

ATOM_KINDS = ("0/1", "signs", "peaks", "decays", "patches", "offset", "low rank", "normal")
SIGNAL_KINDS = ("exact", "noisy", "offset", "gross rows")
_photograph = cache(camera)


def unit_rows(A):
    return A / np.maximum(np.linalg.norm(A, axis=1, keepdims=True), 1e-300)


def peaks(n_features, centres, width):
    return 1 / (1 + ((np.arange(n_features) - np.asarray(centres)[:, None]) / width) ** 2)


def atoms_like(rng, kind, n_atoms, n_features):
    shape = n_atoms, n_features
    match kind:
        case "0/1":
            return (rng.random(shape) < 0.5) * 1.0
        case "signs":
            return rng.choice([-1.0, 1.0], shape)
        case "peaks":
            widths = rng.choice([2, 5, 15], (n_atoms, 1))
            return unit_rows(peaks(n_features, np.linspace(0, n_features, n_atoms), widths))
        case "decays":
            rates = np.geomspace(0.3, 100, n_atoms)[:, None]
            return unit_rows(np.exp(-rates * np.linspace(0, 1, n_features)))
        case "patches":
            side = int(np.ceil(n_features**0.5))
            windows = sliding_window_view(_photograph(), (side, side))
            chosen = windows[*rng.integers(len(windows), size=(2, n_atoms))]
            return unit_rows(chosen.reshape(n_atoms, -1)[:, :n_features] + 1.0)
        case "offset":
            return rng.standard_normal(shape) + 1000
        case "low rank":
            return rng.standard_normal((n_atoms, 3)) @ rng.standard_normal((3, n_features))
    return rng.standard_normal(shape)


def signals_like(rng, kind, n_samples, D, n_mixed=3):
    """Positive mixes of a few atoms; with a tenth as much noise unless they are ``exact``."""
    chosen = rng.integers(len(D), size=(n_samples, n_mixed))
    X = (rng.uniform(0.5, 1.5, (n_samples, 1, n_mixed)) @ D[chosen])[:, 0]
    if kind != "exact":
        size = np.linalg.norm(X, axis=1, keepdims=True)
        X += 0.1 * size * unit_rows(rng.standard_normal(X.shape))
    if kind == "offset":
        X += 300 * X.std()
    if kind == "gross rows":
        X[::7] *= 1e4
    return X
