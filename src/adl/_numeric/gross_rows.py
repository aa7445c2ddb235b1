"""Finding the few rows that are so long that they would take over a sum of squares."""

import math
from collections.abc import Callable

import numpy as np

from adl._core.threads.parallel import map_tasks, row_chunks
from adl._numeric.linalg import row_norms

_ORDINARY = 0.9  # at least this share of the rows
_FAR = 3  # a gross row is this many times as long as any of those
_GAP = 2  # a row stands apart if it is this many times as long as the next shorter one,
_LEVERAGE = 0.3  # or has this share of the energy of all shorter rows
_LEAST_LEVERAGE = 0.02  # once one does, rows with this share are gross too
_REMEMBERED = 512  # lengths of a stream's last rows, beside which a batch shows its gross ones


def all_lengths(
    read: Callable[[slice], np.ndarray], shape: tuple[int, ...], n_jobs: int | None
) -> np.ndarray:
    """The lengths of the rows that ``read`` gives, a chunk at a time."""
    chunks = row_chunks(shape[0], 16 * shape[1], 16 * shape[1])
    if len(chunks) == 1:
        return row_norms(read(chunks[0]))
    return np.concatenate(map_tasks(lambda rows: row_norms(read(rows)), chunks, n_jobs))


def length_limit(lengths: np.ndarray, least: float = 0.0) -> float:
    """The length beyond which rows are gross, or infinity if none is.

    Rows no longer than ``least`` teach nothing, and do not count. A long tail in which no row
    stands apart, such as the edges among a picture's patches, is ordinary.
    """
    lengths = np.sort(lengths[lengths > least])
    count = math.ceil(_ORDINARY * len(lengths))
    if not count or not _FAR * lengths[count - 1] < lengths[-1] < math.inf:
        return math.inf
    with np.errstate(all="ignore"):
        energies = np.square(lengths / lengths[count - 1])
        tail = energies[count:]  # only these can be far
        far, gaps = tail > _FAR**2, tail > _GAP**2 * energies[count - 1 : -1]
        leverages = tail / energies.cumsum()[count - 1 : -1]
    if not (far & (gaps | (leverages > _LEVERAGE))).any():
        return math.inf
    last_ordinary = count - 1 + (far & (gaps | (leverages > _LEAST_LEVERAGE))).argmax()
    return 1.001 * float(lengths[last_ordinary])  # beyond rounding


def remembered(earlier_lengths: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([earlier_lengths, lengths[-_REMEMBERED:]])[-_REMEMBERED:]


def shortenings(lengths: np.ndarray, limit: float) -> np.ndarray:
    """What each row is divided by: gross rows are brought to a third of the limit."""
    return np.where(lengths > limit, lengths / limit * _FAR, 1)


def shortened(rows: np.ndarray, limit: float) -> np.ndarray:
    if limit == math.inf:
        return rows
    return np.divide(rows, shortenings(row_norms(rows), limit)[:, None], out=np.empty_like(rows))
