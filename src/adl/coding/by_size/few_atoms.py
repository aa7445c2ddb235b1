"""Convex codes of many rows over a few atoms, by trying every pattern of signs.

Given the signs, the code and the other atoms' correlations are affine in the row's correlations,
and so is each optimality condition. The right signs are those that meet them all. No step depends
on the data, so rows are solved side by side.
"""

from itertools import product

import numpy as np

from adl._core import kernels, tuning
from adl._estimator.validation import working_dtype
from adl.coding.collect import Plan
from adl.coding.dictionary import Dictionary
from adl.coding.search import search_plan

_SINGLE_CONDITION, _DOUBLE_CONDITION = 100, 1e8  # of a Gram matrix that each precision can invert


def _tests(
    gram: np.ndarray, weights: np.ndarray, positive: bool, sum_to_one: bool
) -> tuple[np.ndarray, np.ndarray]:
    """For each pattern: the conditions, each met if ``test @ (c, 1) >= 0``, and the factors that
    turn the first of them into the code."""
    m, lengths = len(gram), np.sqrt(gram.diagonal())
    signs = np.array(list(product((0, 1) if positive else (0, 1, -1), repeat=m)))[int(sum_to_one) :]
    used = signs != 0
    pairs = used[:, :, None] & used[:, None]
    inverses = np.linalg.inv(np.where(pairs, gram, np.diag(lengths**2))) * pairs
    correlations, one = np.eye(m, m + 1), np.eye(m + 1)[m]
    codes = inverses @ (correlations - (signs * weights)[..., None] * one)
    multipliers = np.zeros((len(signs), 1, m + 1))
    if sum_to_one:
        slopes = inverses.sum(axis=2, keepdims=True)
        multipliers = (codes.sum(axis=1, keepdims=True) - one) / slopes.sum(axis=1, keepdims=True)
        codes -= slopes * multipliers
    left = (correlations - gram @ codes - multipliers) / lengths[:, None]
    inside, levels = codes * (signs * lengths)[..., None], (weights / lengths)[:, None] * one
    sides = (1,) if positive else (1, -1)
    tests = [np.where(used[..., None], inside, levels - side * left) for side in sides]
    return np.concatenate(tests, axis=1), signs / lengths


def few_atoms_plan(
    X: np.ndarray,
    D: Dictionary,
    weights: np.ndarray | float = 0.0,
    ridge: float = 0.0,
    positive: bool = True,
    sum_to_one: bool = False,
) -> Plan | None:
    """None unless the atoms are few and independent, and the rows many."""
    m, sides = D.n_atoms, 1 if positive else 2
    size = (1 + sides) ** min(m, 20) * sides * m * (m + 1)
    if size > tuning.SIGN_TABLE_SIZE or len(X) < tuning.SIGN_TABLE_ROWS or not D.lengths.all():
        return None
    gram = D.double.atoms @ D.double.atoms.T + ridge * np.eye(m)
    lengths = np.sqrt(gram.diagonal())
    least, *_, greatest = np.linalg.eigvalsh(gram / lengths / lengths[:, None])[[0, -1]]
    if not least * _DOUBLE_CONDITION > greatest:
        return None
    tables = _tests(gram, np.broadcast_to(weights, m), positive, sum_to_one)
    fits = max(abs(table).max() for table in tables) < 1e30
    single = working_dtype(X) == np.float32 and fits and least * _SINGLE_CONDITION > greatest
    dtype = np.float32 if single else np.float64
    arrays = [np.ascontiguousarray(array, dtype) for array in (D.double.atoms, *tables)]

    def solve(rows: slice, block: np.ndarray, *code: np.ndarray) -> int:
        return kernels.few_atoms.encode(block, *arrays, *code)

    plan = search_plan(solve, X, dtype, D.atoms.shape, 0, gram)
    cost = (m + 8) * (D.n_features + 16) + size
    return plan._replace(row_limit=m, usually_full=True, row_cost=cost, least_rows=2048)
