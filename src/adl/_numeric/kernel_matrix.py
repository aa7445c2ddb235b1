"""Linear and RBF kernel matrices, each block from one GEMM."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from adl._core import kernels

Rows = slice | np.ndarray


class Points(NamedTuple):
    """Rows whose kernel is <u, v> or, if ``rbf``, exp(-|u - v|^2 / 2)."""

    rows: np.ndarray
    halves: np.ndarray  # of their squared lengths
    rbf: bool
    reach: float = 0.0  # the greatest half, or NaN

    @classmethod
    def standardised(
        cls, X: np.ndarray, centre: np.ndarray, scale: float, dtype: DTypeLike, rbf: bool
    ) -> Self:
        """(X - centre) * scale. Neither kernel's SVM minds the shift, which avoids cancellation."""
        rows, halves = np.empty(X.shape, dtype), np.empty(len(X), dtype)
        return cls(rows, halves, rbf, kernels.centring.standardise(X, centre, scale, rows, halves))

    def kernel(self, rows: Rows, other: "Points", columns: Rows) -> np.ndarray:
        products = self.rows[rows] @ other.rows[columns].T
        if self.rbf:
            kernels.rbf.from_products(products, self.halves[rows], other.halves[columns], 1.0)
        return products

    def gram(self, rows: Rows, columns: Rows) -> np.ndarray:
        return self.kernel(rows, self, columns).astype(np.float32, copy=False)
