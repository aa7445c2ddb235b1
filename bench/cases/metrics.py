"""Measures of dictionaries and codes, beside their formulas in NumPy."""

import numpy as np

import adl
from adl import metrics
from bench.harness import Trial


def cosines(A, B=None):
    A = A / np.linalg.norm(A, axis=1, keepdims=True)
    if B is not None:
        return abs(A @ (B / np.linalg.norm(B, axis=1, keepdims=True)).T)
    sizes = abs(A @ A.T)
    np.fill_diagonal(sizes, 0)
    return sizes


def nearest(sizes):
    return sizes.argmax(axis=1), sizes.max(axis=1)


def of_atoms(ours, plain):
    def prepare(shape):
        if shape.n_atoms**2 * shape.n_features > 1e10:
            return None
        D = np.asarray(shape._replace(n_samples=1).problem()[1], order=shape.order)
        others = D[::-1] + 1
        return Trial(lambda: ours(D, others), {"NumPy": lambda: plain(D, others)})

    return prepare


def of_codes(ours, plain):
    """Fortran order stands for dense codes."""

    def prepare(shape):
        if shape.n_samples * shape.n_atoms > 3e7:
            return None
        X, D = shape.problem()
        Z, other = (adl.analysis_encode(A, D, n_nonzero_coefs=shape.n_nonzero) for A in (X, X + 1))
        given = (X, D, Z, other) if shape.order == "C" else (X, D, Z.toarray(), other.toarray())
        return Trial(lambda: ours(*given), {"NumPy": lambda: plain(*given)})

    return prepare


SWEEP = {
    "coherence": of_atoms(lambda D, _: metrics.coherence(D), lambda D, _: cosines(D).max()),
    "nearest_atoms": of_atoms(
        lambda D, _: metrics.nearest_atoms(D), lambda D, _: nearest(cosines(D))
    ),
    "atom_recovery": of_atoms(
        metrics.atom_recovery, lambda D, others: np.mean(cosines(D, others).max(axis=1) >= 0.99)
    ),
    "atom_usage": of_codes(
        lambda X, D, Z, _: metrics.atom_usage(Z), lambda X, D, Z, _: (Z != 0).sum(axis=0)
    ),
    "support_recovery": of_codes(
        lambda X, D, A, B: metrics.support_recovery(A, B),
        lambda X, D, A, B: ((a := A != 0) * (b := B != 0)).sum() / (a + b).sum(),
    ),
    "relative_error": of_codes(
        lambda X, D, Z, _: metrics.relative_error(X, Z, D),
        lambda X, D, Z, _: np.linalg.norm(X - Z @ D) / np.linalg.norm(X),
    ),
}
