"""Measuring how well each class's atoms explain coded unit rows."""

import numpy as np
from scipy.sparse import csr_array

from adl._core import kernels
from adl._estimator.validation import check_number


def check_alpha(alpha: object, name: str = "alpha") -> float:
    """The lasso's penalty. From 1 on, every code of a unit row would be zero."""
    return check_number(alpha, name, positive=True, high=0.99)


def csr_parts(codes: csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values, indices and row starts of a chunk's codes, as kernels take them."""
    return codes.data, np.asarray(codes.indices, np.int32), np.asarray(codes.indptr, np.int32)


def class_errors(
    X: np.ndarray, codes: csr_array, atoms: np.ndarray, owners: np.ndarray
) -> np.ndarray:
    """``|x - z_c D_c|^2`` for each row and class. ``owners`` gives each atom's class, in order."""
    errors = np.empty((len(X), owners[-1] + 1))
    owners = np.ascontiguousarray(owners, np.intp)
    kernels.class_atoms.class_errors(X, atoms, owners, *csr_parts(codes), errors)
    return errors
