"""Plain NumPy twins of the synthesis coders, one signal at a time."""

import numpy as np
from scipy.special import gammaln


def fit(x, atoms):
    """Least-squares coefficients of x (or of each of its rows), and the residual."""
    coefs = np.linalg.lstsq(atoms.T, x.T)[0].T
    return coefs, x - coefs @ atoms


def gains(residual, atoms, span):
    """The energy that each atom would take from the residual, once projected off ``span``."""
    distances = (fit(atoms, span)[1] ** 2).sum(axis=1)
    return (atoms @ residual) ** 2 / np.where(distances > 1e-12, distances, np.inf)


def omp(x, D, limit, bound=0.0, selection="omp", observed=slice(None)):
    x, D = x[observed], D[:, observed]
    support, coefs, residual = [], [], x
    while len(support) < limit and np.linalg.norm(residual) > max(bound, 1e-12 * np.linalg.norm(x)):
        support.append(gains(residual, D, D[support if selection == "ols" else []]).argmax())
        coefs, residual = fit(x, D[support])
    code = np.zeros(len(D))
    code[support] = coefs
    return code


def lasso_violation(X, D, codes, alpha, positive=False, l2_weight=0, mask=None):
    """By how much the codes miss the lasso's optimality conditions, for each row."""
    correlations = ((X - codes @ D) * (1 if mask is None else mask)) @ D.T - l2_weight * codes
    outside = (correlations if positive else abs(correlations)) - alpha
    return np.where(codes != 0, abs(correlations - alpha * np.sign(codes)), outside).max(axis=1)


def squared_threshold(p, signal, error):
    ratio = p / (1 - p) * np.sqrt(1 + signal / error)
    return 2 * error * (1 + error / signal) * np.log(np.maximum(ratio, 1))


def apply_test(x, D, support, limit, level):
    """Drop and add atoms until each one inside gains ``level`` and none outside would."""
    while True:
        coefs, residual = fit(x, D[support])
        losses = coefs**2 / np.diag(np.linalg.inv(D[support] @ D[support].T))
        offers = gains(residual, D, D[support])
        if support and losses.min() < 0.999 * level:
            support.pop(losses.argmin())
        elif len(support) < limit and offers.max() > level:
            support.append(offers.argmax())
        else:
            return coefs, residual @ residual


def bayesian_pursuit(x, D, noise_std=None):
    """For unit atoms and a signal that is not exactly sparse."""
    n_atoms, n_features = D.shape
    limit = n_features if noise_std else n_features // 2
    support, coefs, error = [], np.zeros(0), x @ x / n_features
    best, code = n_features * np.log(error) - 2 * gammaln(n_atoms + 1), np.zeros(n_atoms)
    while noise_std or len(support) < limit:
        error = max(error, (noise_std or 0) ** 2)
        p, signal = 1 - max(len(support), 1) / n_atoms, np.mean(coefs**2) if support else x @ x
        coefs, energy = apply_test(x, D, support, limit, squared_threshold(p, signal, error))
        k = len(support)
        surprise = (
            (n_features - k) * np.log(energy / (n_features - k))
            + (k * np.log(np.mean(coefs**2)) if k else 0)
            + np.linalg.slogdet(D[support] @ D[support].T)[1]
            - 2 * (gammaln(k + 1) + gammaln(n_atoms - k + 1))
        )
        if noise_std or surprise < best:
            best, code = surprise, np.zeros(n_atoms)
            code[support] = coefs
        if noise_std and error == noise_std**2:
            break
        error *= 0.7
    return code
