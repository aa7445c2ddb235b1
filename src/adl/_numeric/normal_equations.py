"""Large Gram matrices and their Cholesky factors, in tiles on our own threads.

Only lower triangles are meaningful.
"""

from functools import partial

import numpy as np
import scipy.linalg

from adl._core.threads.parallel import for_each, map_tasks, row_chunks
from adl._estimator.validation import check_memory
from adl._numeric.linalg import matmul

_GRAM_TILE = 1280
_GRAM_DEPTH = 4096  # rows summed in the data's precision, before adding in double
_CHOLESKY_TILE = 384
_PROMPT_SIZE = 2560  # LAPACK takes a third of a second, in which SciPy lets no Ctrl-C in


def _tiles(length: int, most: int) -> list[slice]:
    count = -(-length // most)
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


def lower_gram(A: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """``A.T @ A`` in float64."""
    size = A.shape[1]
    check_memory((size, size), np.float64, "The Gram matrix")
    gram = np.zeros((size, size))
    tiles = _tiles(size, min(_GRAM_TILE, max(256, size // 2 + 1)))
    pairs = [(tiles[i], tiles[j]) for j in range(len(tiles)) for i in range(j, len(tiles))]

    def add(block: np.ndarray, pair: tuple[slice, slice]) -> None:
        gram[pair] += block[:, pair[0]].T @ block[:, pair[1]]

    for rows in _tiles(len(A), _GRAM_DEPTH):
        for_each(partial(add, A[rows]), pairs, n_jobs)
    return gram


def ridge_factor(
    gram: np.ndarray, ridge: float, n_jobs: int | None, without: np.ndarray | None = None
) -> np.ndarray:
    """L with ``L @ L.T = gram + ridge I``, less the Gram matrix of the rows ``without``.

    The ridge grows if rounding errors outweigh it.
    """
    while True:
        factor = np.zeros_like(gram) if without is None else lower_gram(without, n_jobs)
        np.subtract(gram, factor, out=factor)
        factor.flat[:: len(gram) + 1] += ridge
        try:
            _factorise(factor, n_jobs)
        except np.linalg.LinAlgError:
            if not 0 < ridge < np.trace(gram):
                raise
            ridge *= 10
        else:
            return factor


def _factorise(A: np.ndarray, n_jobs: int | None) -> None:
    def remainder(rows: slice, columns: slice) -> np.ndarray:
        return A[rows, columns] - A[rows, : columns.start] @ A[columns, : columns.start].T

    def eliminate(columns: slice, pivot: np.ndarray, rows: slice) -> None:
        A[rows, columns] = remainder(rows, columns) @ pivot.T

    tiles = _tiles(len(A), _CHOLESKY_TILE)
    for index, tile in enumerate(tiles):
        corner = remainder(tile, tile) if index else A[tile, tile]
        A[tile, tile] = scipy.linalg.cholesky(corner.T, check_finite=False).T
        if below := tiles[index + 1 :]:
            for_each(partial(eliminate, tile, invert_lower(A[tile, tile])), below, n_jobs)


def cholesky(gram: np.ndarray, n_jobs: int | None) -> np.ndarray | None:
    """L with ``L @ L.T = gram``, which is overwritten; None if it is not positive definite."""
    try:
        _factorise(gram, n_jobs)
    except np.linalg.LinAlgError:
        return None
    return gram


def invert_lower(factor: np.ndarray, n_jobs: int | None = 1) -> np.ndarray:
    if len(factor) <= _PROMPT_SIZE:
        return np.tril(scipy.linalg.lapack.dtrtri(factor.T)[0].T)
    out = np.zeros(factor.shape)
    for tile in _tiles(len(factor), _GRAM_TILE):
        done = slice(tile.start)
        out[tile, tile] = invert_lower(factor[tile, tile])
        left = matmul(-out[tile, tile], factor[tile, done], n_jobs)
        out[tile, done] = matmul(left, out[done, done], n_jobs)
    return out


def inverse(factor: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """``inv(L @ L.T)``, in full."""
    root = invert_lower(factor, n_jobs)
    return matmul(root.T, root, n_jobs)


def solve(factor: np.ndarray, right: np.ndarray) -> np.ndarray:
    """``inv(L @ L.T) @ right``."""
    solved = partial(scipy.linalg.cho_solve, (factor.T, False), check_finite=False)
    if len(factor) * right.size <= _PROMPT_SIZE**3 / 3:
        return solved(right)
    chunks = row_chunks(right.shape[1], factor.size)
    return np.hstack(map_tasks(lambda columns: solved(right[:, columns]), chunks, 1))
