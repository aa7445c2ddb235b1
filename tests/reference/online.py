"""Dictionary learning with an l1 penalty, in plain NumPy around scikit-learn's lasso."""

import numpy as np
from sklearn.decomposition import sparse_encode


def objective(X, codes, atoms, alpha, l2_weight=0, mask=True):
    errors = np.where(mask, X - codes @ atoms, 0)
    return (errors**2).sum() / 2 + alpha * abs(codes).sum() + l2_weight * (codes**2).sum() / 2


def alternate(X, atoms, alpha, positive):
    """One coding of all samples, and one sweep of Mairal et al.'s algorithm 2."""
    codes = sparse_encode(X, atoms, algorithm="lasso_cd", alpha=alpha, positive=positive)
    A, B, atoms = codes.T @ codes, codes.T @ X, atoms.copy()
    for k in range(len(atoms)):
        atom = atoms[k] + (B[k] - A[k] @ atoms) / A[k, k]
        atom = atom.clip(0) if positive else atom
        atoms[k] = atom / np.linalg.norm(atom)
    return atoms


def mixtures(rng, n_samples, n_features, n_atoms, noise=0.01):
    """Positive mixes of alike positive atoms, as stains and spectra are; and those atoms."""
    atoms = 0.3 + rng.random((n_atoms, n_features)) ** 2
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    shares = rng.dirichlet(np.full(n_atoms, 0.2), n_samples) * rng.uniform(0.5, 2, (n_samples, 1))
    return shares @ atoms + noise * rng.standard_normal(
        (n_samples, n_features)
    ) / n_features**0.5, atoms
