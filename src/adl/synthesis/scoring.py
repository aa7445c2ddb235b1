"""How well each sample is coded, measured a chunk at a time."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from adl._core import kernels
from adl._core.threads.parallel import for_each, row_chunks
from adl._estimator.validation import check_finite, read_rows
from adl.coding.collect import Plan


def sample_costs(
    plan: Plan,
    X: np.ndarray,
    atoms: np.ndarray,
    mask: np.ndarray | None,
    cost: Callable[[np.ndarray, csr_array], np.ndarray],
    n_jobs: int | None,
) -> np.ndarray:
    """``cost(squared errors, codes)`` of each row; the errors are over the entries in ``mask``."""
    costs = np.empty(len(X))

    def measure(rows: slice) -> None:
        block = read_rows(X, rows, plan.dtype, None)
        seen = None if mask is None else read_rows(mask, rows, bool, None).view(np.uint8)
        room, starts = len(block) * plan.row_limit, np.zeros(len(block) + 1, np.int32)
        code = np.empty(room, plan.dtype), np.empty(room, np.int32), starts[1:]
        plan.encode(rows, *code)
        lengths = np.empty(len(block))
        kernels.ksvd.residuals(block, seen, atoms, *code, np.empty_like(block), lengths)
        codes = csr_array((*code[:2], starts.cumsum()), shape=(len(block), len(atoms)))
        with np.errstate(over="ignore"):
            costs[rows] = cost(np.square(lengths), codes.astype(np.float64))
        if not np.isfinite(costs[rows]).all():
            raise ValueError("X is too large: its squares overflow. Scale it down.")

    row_bytes = plan.row_bytes + 2 * atoms[0].nbytes + 24 * plan.row_limit
    for_each(measure, row_chunks(len(X), plan.row_cost, row_bytes, plan.least_rows), n_jobs)
    return costs


def held_out_errors(
    planner: Callable[[np.ndarray, np.ndarray], Plan],
    X: np.ndarray,
    atoms: np.ndarray,
    mask: np.ndarray | None,
    n_folds: int,
    n_jobs: int | None,
) -> np.ndarray:
    """Each row's squared error, when each fold of the features is predicted from the others.

    ``planner(rows, mask)`` plans their coding.
    """
    errors, n_features = np.zeros(len(X)), X.shape[1]
    # Shuffled, since a regular pattern would hide whole columns of a patch.
    folds = np.random.RandomState(0).permutation(n_features) % n_folds

    def measure(rows: slice) -> None:
        block = read_rows(X, rows, atoms.dtype, None)
        seen = np.ones(block.shape, bool) if mask is None else mask[rows]
        for fold in range(n_folds):
            plan, hidden = planner(block, seen & (folds != fold)), seen & (folds == fold)
            check_finite(block[hidden])
            errors[rows] += sample_costs(plan, block, atoms, hidden, lambda error, _: error, 1)

    for_each(measure, row_chunks(len(X), n_folds * atoms.size, 2 * atoms[0].nbytes), n_jobs)
    return errors
