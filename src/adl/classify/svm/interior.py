"""The two-class linear SVM by an interior-point method.

It takes some twenty steps however the features are scaled, while the steps of SMO grow in number
with C times their variance.
"""

import numpy as np

from adl._core import kernels
from adl._core.threads.parallel import interruptible
from adl._estimator.validation import check_memory


def interior_cost(n_rows: np.ndarray | int, n_features: int) -> np.ndarray:
    """About what ``separating_plane`` takes, in multiply-adds."""
    return 2e6 + 30.0 * n_rows * (n_features + 20) * (np.minimum(n_rows, n_features) + 20)


def separating_plane(
    X: np.ndarray, y: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, float, bool]:
    """Return w, b and whether they are optimal. y is 1 or -1, and ``bounds`` is each row's C."""
    check_memory((3, *X.shape), np.float64, "The linear SVM's rows")
    if X.shape[1] > len(X):  # w lies in the span of the rows
        basis, triangle = interruptible(np.linalg.qr, X.T.astype(np.float64))
        w, bias, optimal = separating_plane(triangle.T, y, bounds)
        return basis @ w, bias, optimal
    Z, plane = np.empty((len(X), X.shape[1] + 1)), np.zeros(X.shape[1] + 1)
    np.multiply(X, y[:, None], out=Z[:, :-1])
    Z[:, -1] = y
    optimal = kernels.interior_point.minimise(Z, bounds, plane)
    return plane[:-1], plane[-1], optimal
