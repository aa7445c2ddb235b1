"""A plain NumPy twin of K-SVD's atom update."""

import numpy as np


def coefficients(E, atom, observed, threshold):
    lengths = np.sqrt(observed @ atom**2)
    projections = E @ atom / np.where(lengths > 0, lengths, np.inf)
    return np.where(abs(projections) > threshold, projections / lengths.clip(1e-300), 0)


def sweep(X, atoms, codes, exact=False, mask=None, thresholds=None, inertia=None, support=None):
    """Return the atoms and codes after each atom in turn is refitted to its users."""
    atoms, codes = atoms.copy(), codes.copy()
    mask = np.ones(X.shape, bool) if mask is None else mask
    for k, old in enumerate(atoms.copy()):
        users = np.flatnonzero((codes if support is None else support)[:, k])
        threshold = 0 if thresholds is None else thresholds[k]
        held = 0 if inertia is None else inertia[k] ** 2
        codes[:, k] = 0
        E = np.where(mask, X - codes @ atoms, 0)[users]
        g = coefficients(E, old, mask[users], threshold)
        if g.any():
            weights = g**2 @ mask[users] + held
            atom = np.where(weights > 0, (g @ E + held * old) / weights.clip(1e-300), old)
            if exact:
                atom = np.linalg.svd(E, full_matrices=False)[2][0]
                atom *= np.sign(atom @ old)
            atoms[k] = atom / np.linalg.norm(atom)
        codes[users, k] = coefficients(E, atoms[k], mask[users], threshold)
    return atoms, codes
