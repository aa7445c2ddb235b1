"""Signals made from a known dictionary."""

import numpy as np


def unit_atoms(rng, n_atoms, n_features):
    atoms = rng.standard_normal((n_atoms, n_features))
    return atoms / np.linalg.norm(atoms, axis=1, keepdims=True)


def planted(rng, n_samples, n_features, n_atoms, k, snr_db=np.inf):
    """Signals, their dictionary and their codes, which have k normal entries each."""
    D = unit_atoms(rng, n_atoms, n_features)
    codes = np.zeros((n_samples, n_atoms))
    supports = rng.random(codes.shape).argsort(axis=1)[:, :k]
    np.put_along_axis(codes, supports, rng.standard_normal((n_samples, k)), axis=1)
    X = codes @ D
    return X + X.std() * 10 ** (-snr_db / 20) * rng.standard_normal(X.shape), D, codes
