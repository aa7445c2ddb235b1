"""Linear and RBF kernel matrices, each block from one GEMM."""

import numpy as np
from numpy.typing import DTypeLike

Rows = slice | np.ndarray
_LEAST_EXPONENT = -60  # below this, float32 products would be subnormal and slow


def standardised(X: np.ndarray, centre: np.ndarray, scale: float, dtype: DTypeLike) -> np.ndarray:
    """(X - centre) * scale. Neither kernel's SVM minds the shift, which avoids cancellation."""
    out = np.empty(X.shape, dtype)
    centre = centre.astype(np.promote_types(X.dtype, dtype))
    for start in range(0, len(X), 256):
        rows = slice(start, start + 256)
        np.multiply(X[rows] - centre, scale, out=out[rows], casting="same_kind")
    return out


def rbf_from_exponents(exponents: np.ndarray) -> np.ndarray:
    return np.exp(np.clip(exponents, _LEAST_EXPONENT, 0, out=exponents), out=exponents)


class Points:
    """Rows whose kernel is <u, v> or, if ``rbf``, exp(-|u - v|^2 / 2)."""

    def __init__(self, rows: np.ndarray, rbf: bool) -> None:
        self.rows, self.rbf = rows, rbf
        self.halves = np.vecdot(rows, rows) / 2

    def similarity(self, rows: Rows, other: "Points", columns: Rows) -> np.ndarray:
        """The linear kernel, or the RBF kernel's exponent."""
        products = self.rows[rows] @ other.rows[columns].T
        if self.rbf:
            products -= self.halves[rows, None]
            products -= other.halves[columns]
        return products

    def kernel(self, rows: Rows, other: "Points", columns: Rows) -> np.ndarray:
        similarity = self.similarity(rows, other, columns)
        return rbf_from_exponents(similarity) if self.rbf else similarity

    def gram(self, rows: Rows, columns: Rows) -> np.ndarray:
        return self.kernel(rows, self, columns).astype(np.float32, copy=False)
