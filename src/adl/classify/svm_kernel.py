"""Linear and RBF kernel matrices, each block from one GEMM."""

import numpy as np
from numpy.typing import DTypeLike

from adl._core import kernels

Rows = slice | np.ndarray


def standardised(X: np.ndarray, centre: np.ndarray, scale: float, dtype: DTypeLike) -> np.ndarray:
    """(X - centre) * scale. Neither kernel's SVM minds the shift, which avoids cancellation."""
    out = np.empty(X.shape, dtype)
    centre = centre.astype(np.promote_types(X.dtype, dtype))
    for start in range(0, len(X), 256):
        rows = slice(start, start + 256)
        with np.errstate(over="ignore"):
            np.multiply(X[rows] - centre, scale, out=out[rows], casting="same_kind")
    return out


class Points:
    """Rows whose kernel is <u, v> or, if ``rbf``, exp(-|u - v|^2 / 2)."""

    def __init__(self, rows: np.ndarray, rbf: bool) -> None:
        self.rows, self.rbf = rows, rbf
        with np.errstate(over="ignore"):
            self.halves = np.vecdot(rows, rows) / 2

    def kernel(self, rows: Rows, other: "Points", columns: Rows) -> np.ndarray:
        products = self.rows[rows] @ other.rows[columns].T
        if self.rbf:
            kernels.rbf.from_products(products, self.halves[rows], other.halves[columns], 1.0)
        return products

    def gram(self, rows: Rows, columns: Rows) -> np.ndarray:
        return self.kernel(rows, self, columns).astype(np.float32, copy=False)
