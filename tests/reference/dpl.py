"""Dictionary pair learning as its paper writes it, with samples in columns."""

import numpy as np


def learn_pair(own, others, n_atoms, tau, cross_weight, ridge, n_iter):
    """P, D with atoms in rows, and the objective."""
    D = np.linalg.svd(own)[0][:, :n_atoms].copy()
    P = D.T.copy()
    system = tau * own @ own.T + cross_weight * others @ others.T + ridge * np.eye(len(own))
    for _ in range(n_iter):
        A = np.linalg.solve(D.T @ D + tau * np.eye(n_atoms), tau * P @ own + D.T @ own)
        P = tau * A @ own.T @ np.linalg.inv(system)
        for j in range(n_atoms):
            atom = D[:, j] + (own - D @ A) @ A[j] / (A[j] @ A[j])
            D[:, j] = atom / max(1, np.linalg.norm(atom))
    terms = [(1, own - D @ A), (tau, P @ own - A), (cross_weight, P @ others), (ridge, P)]
    return P, D.T, sum(weight * np.sum(term**2) for weight, term in terms)
