"""Checks of arrays and parameters, made once at the public call."""

import math
import os
from collections.abc import Collection
from numbers import Real
from typing import Any, NoReturn, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy.sparse import issparse

from adl._core import kernels
from adl._core.threads import cgroups
from adl._estimator.lazy import is_dask_array

Seed = int | np.random.RandomState | np.random.Generator | None
_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)


def working_dtype(X: Any) -> np.dtype:
    """float32 for single and half precision, float64 for everything else."""
    return _SINGLE if X.dtype.char in "fe" else _DOUBLE


def unmasked(X: Any, name: str = "X") -> Any:
    """X in memory, refused if it hides entries: converting it would bring them back."""
    X = X.compute() if is_dask_array(X) else X
    if np.ma.is_masked(X):
        raise ValueError(f"{name} has masked entries; fill them in first.")
    return X


def refuse_sparse(X: object, name: str, taker: str) -> None:
    if issparse(X) or isinstance(X, SparseRows):
        raise TypeError(f"{name} is sparse, but {taker} needs dense data; pass {name}.toarray().")


class SparseRows:
    """A CSR matrix that stands in for a read-only array: the rows that are indexed come dense."""

    ndim = 2

    def __init__(self, matrix: Any, name: str) -> None:
        self.matrix, self.name = matrix, name
        self.shape, self.dtype, self.size = matrix.shape, matrix.dtype, math.prod(matrix.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        block = self.matrix[rows]
        check_memory(block.shape, working_dtype(self), f"The dense rows of {self.name}")
        return block.toarray()  # which adds up duplicates, in any order of the indices

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def any(self) -> bool:
        return bool(self.matrix.data.any())


def some_rows(X: Any, rows: np.ndarray) -> Any:
    """A copy of those rows, as sparse as they were."""
    return SparseRows(X.matrix[rows], X.name) if isinstance(X, SparseRows) else X[rows]


def as_rows(X: ArrayLike, name: str = "X") -> np.ndarray:
    """A non-empty 2-D array of real numbers, neither copied nor scanned: see ``read_rows``.

    Sparse input comes as `SparseRows`, so index only the rows of the result.
    """
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiub":
        return X
    if isinstance(X, SparseRows):
        return cast(np.ndarray, X)
    X = unmasked(X, name)
    from sklearn.utils import check_array  # takes most of a second, which plain arrays are spared

    try:
        rows = check_array(X, accept_sparse="csr", ensure_all_finite=False, input_name=name)
    except (ValueError, np.exceptions.DTypePromotionError) as error:
        raise ValueError(f"{name} must be a non-empty 2-D array of numbers. {error}") from None
    if issparse(rows):
        return cast(np.ndarray, SparseRows(rows, name))
    if rows.dtype.kind not in "fiub":  # a list that holds None, say
        return rows.astype(np.float64)
    return rows


def check_finite(X: np.ndarray, name: str = "X") -> None:
    if X.dtype.kind == "f" and not np.isfinite(X).all():
        cause = "NaN" if np.isnan(X).any() else f"infinity, or a value too large for {X.dtype}"
        raise ValueError(f"{name} contains {cause}.")


def raise_not_finite(X: np.ndarray, atoms: np.ndarray, name: str = "W") -> NoReturn:
    """Name the cause of a product of the two that was not finite."""
    check_finite(X, "X")
    check_finite(atoms, name)
    raise ValueError(f"X is too large: its products overflow {X.dtype}. Scale it down.")


def _row_major(block: np.ndarray) -> np.ndarray:
    by_columns = block.ndim == 2 and block.strides[0] == block.itemsize
    if not by_columns or block.size < 2**14 or block.dtype not in (_SINGLE, _DOUBLE):
        return np.ascontiguousarray(block)
    out = np.empty(block.shape, block.dtype)
    kernels.transpose.copy(block, out)
    return out


def read_rows(
    X: np.ndarray, rows: slice | np.ndarray, dtype: DTypeLike, name: str | None = "X"
) -> np.ndarray:
    """Some rows as a kernel needs them. They are checked to be finite unless ``name`` is None."""
    # take is up to four times as fast on short rows, but would copy any other layout whole.
    plain = isinstance(X, np.ndarray) and X.flags.c_contiguous and X.flags.aligned
    listed = isinstance(rows, np.ndarray) and rows.dtype.kind == "i"
    block = X.take(rows, axis=0) if plain and listed else X[rows]  # type: ignore[arg-type]
    if block.dtype != dtype or not block.flags.aligned:
        with np.errstate(over="ignore"):
            block = np.array(block, dtype=dtype, order="K")
    if not block.flags.c_contiguous:
        block = _row_major(block)
    if name and X.dtype.kind == "f":
        check_finite(block, name)
    return block


def as_matrix(X: ArrayLike, name: str = "X", dtype: DTypeLike | None = None) -> np.ndarray:
    """A whole finite, C-ordered float matrix. It may be the caller's own array: do not write."""
    X = as_rows(X, name)
    return read_rows(X, slice(None), working_dtype(X) if dtype is None else dtype, name)


def check_same_features(X: np.ndarray, atoms: np.ndarray, name: str) -> None:
    if X.shape[1] != atoms.shape[1]:
        raise ValueError(
            f"X has {X.shape[1]} features but {name} has {atoms.shape[1]}; "
            f"{name} must have shape (n_atoms, n_features)."
        )


def check_integer(value: Any, name: str, low: int = 1, high: float = math.inf) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, (int, np.integer))
        or not low <= int(value) <= high
    ):
        bounds = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be an integer {bounds}, not {value!r}.")
    return int(value)


def check_number(value: Any, name: str, *, positive: bool = False, high: float = math.inf) -> float:
    """A finite number that is at least zero, or above it if ``positive``."""
    valid = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not valid or value < 0 or (positive and value == 0) or value > high:
        bounds = "above 0" if positive else "of at least 0"
        bounds += "" if high == math.inf else f" and at most {high}"
        raise ValueError(f"{name} must be a finite number {bounds}, not {value!r}.")
    return float(value)


def check_auto_or_number(value: Any, name: str, *, positive: bool = False) -> float | None:
    """None for "auto", else the checked number."""
    if isinstance(value, str) and value == "auto":
        return None
    return check_number(value, f'{name}, unless "auto",', positive=positive)


def check_option(value: Any, name: str, options: Collection) -> None:
    if not (value is None or type(value) is str or np.isscalar(value)) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")


def _memory() -> int:
    """The machine's bytes of memory, or this process's limit if that is less."""
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *cgroups.memory_limits()])


def check_memory(shape: tuple[int, ...], dtype: DTypeLike, what: str) -> None:
    """Refuse an array that this machine could not hold, before the system kills the process."""
    size = math.prod(map(int, shape)) * np.dtype(dtype).itemsize
    if size > 2**28 and size > (ram := _memory()):
        raise MemoryError(
            f"{what} ({' x '.join(map(str, shape))}) would need {size / 2**30:,.1f} GiB; "
            f"this machine has {ram / 2**30:,.1f} GiB."
        )


def as_generator(random_state: Seed) -> np.random.Generator:
    """A generator from anything that NumPy or scikit-learn takes as a seed."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return np.random.default_rng((random_state or np.random).randint(2**31 - 1, size=4))
    return np.random.default_rng(check_integer(random_state, "random_state", low=0))


def as_sample_weights(sample_weight: ArrayLike | None, n_samples: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_samples)
    refuse_sparse(sample_weight, "sample_weight", "fit")
    weights = np.array(np.asarray(sample_weight), dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_samples, weights)
    if weights.shape != (n_samples,):
        raise ValueError(f"sample_weight has shape {weights.shape}; expected ({n_samples},).")
    check_finite(weights, "sample_weight")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must not be negative, nor zero for every sample.")
    return weights
