"""A plain NumPy twin of K-SVD's atom update."""

import numpy as np

import adl
from adl.coding.collect import collect_codes
from adl.coding.dictionary import Dictionary
from adl.coding.omp import OMP
from adl.synthesis.prior import Prior


def coefficients(E, atom, observed, threshold, least_seen):
    lengths = np.sqrt(observed @ atom**2)
    projections = E @ atom / np.where(lengths > 0, lengths, np.inf)
    squares = np.maximum(lengths**2, least_seen * observed.mean(axis=1)).clip(1e-300)
    return np.where(abs(projections) > threshold, projections * lengths / squares, 0)


def sweep(
    X,
    atoms,
    codes,
    exact=False,
    mask=None,
    thresholds=None,
    inertia=None,
    support=None,
    least_seen=0,
):
    """Return the atoms and codes after each atom in turn is refitted to its users."""
    atoms, codes = atoms.copy(), codes.copy()
    mask = np.ones(X.shape, bool) if mask is None else mask
    for k, old in enumerate(atoms.copy()):
        users = np.flatnonzero((codes if support is None else support)[:, k])
        threshold = 0 if thresholds is None else thresholds[k]
        held = 0 if inertia is None else inertia[k] ** 2
        codes[:, k] = 0
        E = np.where(mask, X - codes @ atoms, 0)[users]
        g = coefficients(E, old, mask[users], threshold, least_seen)
        if g.any():
            weights = g**2 @ mask[users] + held
            atom = np.where(weights > 0, (g @ E + held * old) / weights.clip(1e-300), old)
            if exact:
                atom = np.linalg.svd(E, full_matrices=False)[2][0]
                atom *= np.sign(atom @ old)
            atoms[k] = atom / np.linalg.norm(atom)
        codes[users, k] = coefficients(E, atoms[k], mask[users], threshold, least_seen)
    return atoms, codes


def first_codes(X, atoms, k, mask):
    """The codes that the first sweep starts from, and the options that gaps add to it."""
    if mask is None:
        return adl.omp(X, atoms, n_nonzero_coefs=k).toarray(), {}
    codes, share = adl.omp(X, atoms, n_nonzero_coefs=1, mask=mask).toarray(), mask.mean()

    def errors_and_noise(codes):
        errors = np.sum((X - codes @ atoms) ** 2, axis=1, where=mask)
        return errors, errors.sum() * mask.sum() / (mask.sum() - np.count_nonzero(codes)) ** 2

    for _ in range(2):
        prior = Prior.measured(np.mean(codes**2, axis=0), errors_and_noise(codes)[1], share)
        plan = prior.coder(X, Dictionary(atoms, float), OMP(k), mask, 1)
        codes = collect_codes(plan, sparse=False)
    errors, noise = errors_and_noise(codes)
    used = codes[:, codes.any(axis=0)]
    ratio = np.median(errors @ (used != 0) / (share * np.sum(used**2, axis=0)))
    inertia = np.full(len(atoms), np.sqrt(2 * X.shape[1] * noise))
    return codes, {"inertia": inertia, "least_seen": min(0.9, 4 * ratio**0.5)}
