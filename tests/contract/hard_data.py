"""Data that is valid but awkward, for property tests."""

import numpy as np
from hypothesis import strategies as st

KINDS = ("normal", "ties", "low rank", "repeated", "mostly zero", "uneven", "partly subnormal")
dtypes = st.sampled_from([np.float32, np.float64])
kinds = st.sampled_from(KINDS)
seeds = st.integers(0, 2**32 - 1)
units = st.sampled_from([2.0**-50, 2.0**-13, 256.0, 2.0**50])  # 1e-15 to 1e15, with no rounding
views = st.sampled_from([np.asfortranarray, lambda A: A[::-1].copy()[::-1], np.asarray])


def hard_rows(rng, kind, shape, dtype, unit=1.0):
    """Rows of about the size of ``unit``; subnormal entries are the same at every unit."""
    X = rng.standard_normal(shape)
    flat, chance = X.reshape(len(X), -1), rng.random(shape)
    match kind:
        case "ties":
            X = X.round().clip(-1, 1)
        case "low rank":
            X = (rng.standard_normal((len(X), 2)) @ flat[[0, -1]]).reshape(shape)
        case "repeated":
            X = X[rng.integers(min(3, len(X)), size=len(X))]
        case "mostly zero":
            X *= chance < 0.15
        case "uneven":
            flat *= 10 ** rng.uniform(-3, 0, (len(X), 1))
    X = X.astype(dtype) * dtype(unit)
    if kind == "partly subnormal":
        X[chance < 0.3] = 5 * np.finfo(dtype).smallest_subnormal
    return X
