"""The supervised learners' objectives, written as their papers state them."""

from itertools import combinations

import numpy as np
from scipy.special import logsumexp


def energy(A):
    return np.sum(np.square(A))


def class_errors(X, Z, D, owners):
    parts = [(Z * (owners == label)) @ D for label in range(owners.max() + 1)]
    return np.array([np.sum((X - part) ** 2, axis=1) for part in parts]).T


def lasso_costs(X, Z, D, alpha):
    return np.sum((X - Z @ D) ** 2, axis=1) / 2 + alpha * np.abs(Z).sum(axis=1)


def dksvd(X, y, Z, D, W, label_weight):
    return energy(X - Z @ D) + label_weight * energy(np.eye(W.shape[1])[y] - Z @ W)


def fddl(X, y, Z, D, owners, alpha, fisher_weight):
    fidelity, within, between = energy(X - Z @ D), 0, 0
    for label in np.unique(y):
        codes = Z[y == label]
        for other in np.unique(y):
            part = codes[:, owners == other] @ D[owners == other]
            fidelity += energy(X[y == label] - part if other == label else part)
        within += energy(codes - codes.mean(axis=0))
        between += len(codes) * energy(codes.mean(axis=0) - Z.mean(axis=0))
    fisher = within - between + energy(Z)
    return fidelity / 2 + alpha * np.abs(Z).sum() + fisher_weight * fisher / 2


def dlsi(X, y, codes, D, owners, alpha, incoherence_weight):
    parts = [D[owners == label] for label in np.unique(y)]
    fit = sum(lasso_costs(X[y == c], codes[c], part, alpha).sum() for c, part in enumerate(parts))
    return fit + incoherence_weight * sum(energy(A @ B.T) for A, B in combinations(parts, 2))


def sdl_costs(X, y, Z, D, W, bias, alpha, label_weight):
    logits = Z @ W + bias
    losses = logsumexp(logits, axis=1) - logits[np.arange(len(X)), y]
    return lasso_costs(X, Z, D, alpha) + label_weight * losses


def sdl(X, y, Z, D, W, bias, alpha, label_weight, ridge):
    costs = sdl_costs(X, y, Z, D, W, bias, alpha, label_weight)
    return costs.sum() + label_weight * ridge * energy(W) / 2


def sweep(A, B, D):
    D = D.copy()
    for k in range(len(D)):
        pull = B[k] - A[k] @ D + A[k, k] * D[k]
        if pull.any():
            D[k] = pull / np.linalg.norm(pull)
    return D
