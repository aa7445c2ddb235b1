"""Proofs that codes are right, which NumPy computes in float64 from the output alone."""

import numpy as np
from numpy.testing import assert_array_less
from scipy.optimize import linprog, nnls

import adl
from tests.contract.users_data import unit_rows
from tests.reference.pursuits import lasso_violation


def norms(A):
    return np.linalg.norm(A.astype(float), axis=1)


def well_formed(codes):
    """The codes as a dense array, once their indices are seen to be distinct and in range."""
    assert np.isfinite(codes.data).all()
    assert (np.diff(codes.indptr) >= 0).all()
    for row in np.split(codes.indices, codes.indptr[1:-1]):
        assert (np.diff(np.r_[-1, row, codes.shape[1]]) > 0).all()
    return codes.toarray().astype(float)


def rounding(X, D, Z):
    """What the precision of X's dtype leaves uncertain in each row of X - Z D."""
    return np.finfo(X.dtype).eps * (norms(X) + abs(Z) @ norms(D)) + 1e-300


def check_omp(X, D, sizes, mask=None, selection="omp", positive=False):
    """More steps never raise the residual. Returns the last."""
    seen = 1 if mask is None else mask
    before, residuals = np.zeros((len(X), len(D))), norms(X * seen)
    for size in sizes:
        options = {"mask": mask, "selection": selection, "positive": positive}
        Z = well_formed(adl.omp(X, D, n_nonzero_coefs=size, **options))
        assert Z.min() >= 0 or not positive
        assert np.count_nonzero(Z, axis=1).max() <= size
        reached = norms((X - Z @ D) * seen)
        slack = 64 * rounding(X, D, 0 * Z) + rounding(X, D, before)
        slack += 1e-8 * norms(X) * positive  # those refits rest on a Gram matrix
        assert_array_less(reached, residuals + slack)
        before, residuals = Z, reached
    return residuals


def check_bounded_omp(X, D, bound, selection="omp"):
    """The bound is met, unless no atom could help or those chosen are all but dependent."""
    Z = well_formed(adl.omp(X, D, max_residual=bound, selection=selection))
    R = X - Z @ D
    cosines = abs(R @ D.T / np.maximum(norms(D), 1e-300)).max(axis=1)
    slack = 64 * rounding(X, D, Z)
    for z in Z[(norms(R) > bound + slack) & (cosines > slack + 1e-4 * norms(R))]:
        assert np.linalg.cond(unit_rows(D[z != 0])) > (1e3 if X.dtype == np.float32 else 1e7)


def check_lasso(X, D, alpha, positive=False, l2_weight=0, mask=None):
    """The optimality conditions hold."""
    options = {"alpha": alpha, "l2_weight": l2_weight, "positive": positive, "mask": mask}
    Z = well_formed(adl.lasso(X if mask is None else np.where(mask, X, np.nan), D, **options))
    assert Z.min() >= 0 or not positive
    R = (X - Z @ D) * (1 if mask is None else mask)
    # A Gram matrix in float64 sees no direction weaker than the root of its precision.
    slack = 64 * rounding(X, D, Z) + 2e-6 * norms(R) + 1e-9 * norms(X)
    violations = lasso_violation(X, D, Z, **options)
    for i in np.flatnonzero(violations > slack * norms(D).max()):
        atoms = (D if mask is None else D * mask[i])[Z[i] != 0]
        if len(atoms) and np.linalg.cond(unit_rows(atoms)) > 1e3:
            slack[i] += 1e-6 * norms(X)[i]
    assert_array_less(violations, slack * norms(D).max() + 1e-300)
    assert_array_less(norms(R), (1 + 1e-5) * norms(X) + 1e-300)


def check_simplex(X, D, mask=None):
    """The codes sum to one, and no atom is more correlated with the residual than theirs."""
    Z = well_formed(adl.nnls(X, D, sum_to_one=True, mask=mask))
    assert Z.min() >= 0
    assert_array_less(abs(Z.sum(axis=1) - 1), 1e-4 if X.dtype == np.float32 else 1e-7)
    R = (X - Z @ D) * (1 if mask is None else mask)
    products = R @ D.T
    slack = 256 * rounding(X, D, Z) + 2e-6 * norms(R) + 1e-9 * (norms(X) + norms(D).max())
    gaps = products.max(axis=1) - np.where(Z > 0, products, np.inf).min(axis=1)
    assert_array_less(gaps, slack * norms(D).max() + 1e-300)


def check_nnls(X, D):
    Z = well_formed(adl.nnls(X, D))
    least = [nnls(D.T, x, maxiter=100 * len(D))[1] for x in X.astype(float)]
    assert_array_less(norms(X - Z @ D), least + 1e-6 * norms(X) + 4 * rounding(X, D, Z))


def check_basis_pursuit(X, D, positive=False):
    """X is float64 and in the atoms' span; it is coded in both precisions."""
    columns = D.T if positive else np.hstack([D.T, -D.T])
    # linprog finds some of these equalities infeasible, so it is allowed to miss them a little.
    sides, costs = np.vstack([columns, -columns]), np.ones(columns.shape[1])
    least = [linprog(costs, sides, np.r_[x, -x] + 1e-7 * abs(x).max()).fun for x in X]
    for dtype, slack in ((np.float64, 1e-5), (np.float32, 2e-3)):
        Z = well_formed(adl.basis_pursuit(X.astype(dtype), D, positive=positive))
        assert Z.min() >= 0 or not positive
        assert_array_less(norms(X - Z @ D), slack / 100 * norms(X))
        assert_array_less(abs(Z).sum(axis=1), np.multiply(least, 1 + slack))


def check_bayesian(X, D, noise_std):
    """The coefficients are the least-squares fit on their support."""
    Z = well_formed(adl.bayesian_pursuit(X, D, noise_std=noise_std))
    for x, z, slack in zip(X.astype(float), Z, 4 * rounding(X, D, Z), strict=True):
        atoms = unit_rows(D[z != 0])
        least = np.linalg.norm(x - np.linalg.lstsq(atoms.T, x)[0] @ atoms)
        assert np.linalg.norm(x - z @ D) <= 1.001 * least + 1e-6 * np.linalg.norm(x) + slack


def check_top_k(X, W, k):
    """The kept scores are right, and none that was left out is larger."""
    Z, scores = well_formed(adl.analysis_encode(X, W, n_nonzero_coefs=k)), X.astype(float) @ W.T
    slack = (8 + X.shape[1] / 4) * np.finfo(X.dtype).eps * norms(X) * norms(W).max() + 1e-300
    assert np.count_nonzero(Z, axis=1).max() <= k
    assert_array_less(abs(Z - scores * (Z != 0)).max(axis=1), slack)
    assert_array_less(abs(scores * (Z == 0)).max(axis=1), np.sort(abs(Z))[:, -k] + 2 * slack)
