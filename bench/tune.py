"""Measure again the constants of ``adl._core.tuning``: ``python -m bench.tune [NAME ...]``.

A cost is a time over that of a float32 multiply-add in a large GEMM, on one thread. A crossover is
the least size tried from which the second way of doing a job always wins; None if it never does.
Near a crossover both ways cost about the same, so edit the table only where it is far off.
"""

import math
import sys
import timeit
from functools import cache, partial
from unittest.mock import patch

import numpy as np

import adl
from adl._core import kernels, tuning
from adl._core.threads.budget import single_threaded_blas
from adl._core.threads.parallel import for_each
from adl.coding.decode import decode
from bench.harness import Shape

DTYPES = {4: "float32", 8: "float64"}


def problem(n_samples, n_features, n_atoms, itemsize=4):
    return Shape(n_samples, n_features, n_atoms, 0, DTYPES[itemsize]).problem()


def seconds(job, **settings):
    """The best time of the job, with these constants changed."""
    with patch.dict(vars(tuning), settings):
        return min(timeit.repeat(job, number=1, repeat=5))


@cache
def multiply_add():
    X, W = problem(1000, 256, 1000)
    with single_threaded_blas():
        return seconds(lambda: X @ W.T) / (len(X) * W.size)


def cost(job, count):
    with single_threaded_blas():
        return round(seconds(job) / count / multiply_add())


def crossover(sizes, wins):
    least = None
    for size in reversed(sizes):
        if not wins(size):
            break
        least = size
    return least


def faster(job, name, first, second):
    """Whether the job is faster with the constant at its second value."""
    return seconds(job, **{name: second}) < seconds(job, **{name: first})


def thread_cost():
    def wins(size):
        X, W = problem(size // 2**15, 64, 256)
        halves = partial(for_each, lambda _: X @ W.T, range(2))
        return seconds(partial(halves, 2)) < seconds(partial(halves, 1))

    return crossover([2**power for power in range(19, 27)], wins)


def selection_cost():
    scores, _ = problem(1000, 256, 1)
    code = np.empty(8000, np.float32), np.empty(8000, np.int32), np.empty(1000, np.int32)
    return cost(lambda: kernels.analysis.encode_scores(scores, 8, 0, *code), scores.size)


def product_cost(n_atoms):
    X, W = problem(1, 256, n_atoms)
    return cost(lambda: W @ X[0], W.size)


def gathering_cost():
    X, D = problem(2000, 256, 512)
    codes = adl.analysis_encode(X, D, n_nonzero_coefs=64)
    return cost(lambda: decode(codes, D, 1), codes.nnz * D.shape[1])


def writing_cost():
    return cost(lambda: np.ones(2**24, np.float32), 2**24)


def omp_step_cost():
    X, D = problem(5000, 16, 16)
    return cost(lambda: adl.omp(X, D, n_nonzero_coefs=4, n_jobs=1), 4 * len(X))


def few_rows():
    def wins(n_rows):
        job = partial(adl.analysis_encode, *problem(n_rows, 512, 2048, 8), n_nonzero_coefs=16)
        return faster(job, "FEW_ROWS", math.inf, 0)

    return crossover([32, 64, 128, 256, 512, 1024], wins)


def shortlists():
    def wins(itemsize, dtype, n_features, atoms_per_kept):
        X, W = problem(2000, n_features, 32 * atoms_per_kept, itemsize)
        job = partial(adl.analysis_encode, X, W, n_nonzero_coefs=28, n_jobs=1)
        return faster(job, "SHORTLISTS", {itemsize: []}, {itemsize: [(dtype, 0, 0)]})

    def measured(itemsize, dtype):
        ratio = crossover([3, 4, 6, 8, 12, 16, 24, 32], partial(wins, itemsize, dtype, 256))
        features = crossover([8, 16, 32, 64, 128], lambda d: wins(itemsize, dtype, d, 32))
        return dtype, ratio, features

    fast = [np.float32, np.int16] if kernels.screened_top_k.integers_are_fast() else [np.float32]
    return {
        itemsize: [measured(itemsize, dtype) for dtype, *_ in kinds if dtype in fast]
        for itemsize, kinds in tuning.SHORTLISTS.items()
    }


def sign_table_size():
    def loses(size):
        job = partial(adl.lasso, *problem(50_000, 32, sizes[size]), alpha=0.1, positive=True)
        return faster(job, "SIGN_TABLE_SIZE", size, 0)

    sizes = {2**m * m * (m + 1): m for m in range(2, 9)}
    return (crossover(list(sizes), loses) or max(sizes) + 1) - 1


def sign_table_rows():
    def wins(n_rows):
        job = partial(adl.lasso, *problem(n_rows, 32, 3), alpha=0.1, positive=True)
        return faster(job, "SIGN_TABLE_ROWS", math.inf, 0)

    return crossover([250, 500, 1000, 2000, 4000, 8000], wins)


def many_atoms():
    def wins(n_atoms):
        X, D = problem(500, 256, n_atoms, 8)
        model = adl.SRCClassifier(preprocess="unit").fit(D, np.arange(n_atoms) % 10)
        return faster(partial(model.predict, X), "MANY_ATOMS", math.inf, 0)

    return crossover([500, 1000, 1500, 2000, 3000, 4500], wins)


def omp_screen_from():
    def wins(key, size):
        steps = math.isqrt(size // 32)
        X, D = problem(400, 128, size // steps, key[1])
        coder = adl.SparseCoder(D, n_nonzero_coefs=steps, selection=key[0], n_jobs=1)
        return faster(partial(coder.transform, X), "OMP_SCREEN_FROM", {key: math.inf}, {key: 0})

    sizes = [2**power for power in range(9, 18)]
    return {key: crossover(sizes, partial(wins, key)) for key in tuning.OMP_SCREEN_FROM}


MEASURES = {
    "THREAD_COST": thread_cost,
    "SELECTION_COST": selection_cost,
    "STREAMING_COST": partial(product_cost, 512),
    "GATHERING_COST": gathering_cost,
    "WRITING_COST": writing_cost,
    "READING_COST": partial(product_cost, 2**18),
    "OMP_STEP_COST": omp_step_cost,
    "FEW_ROWS": few_rows,
    "SHORTLISTS": shortlists,
    "SIGN_TABLE_SIZE": sign_table_size,
    "SIGN_TABLE_ROWS": sign_table_rows,
    "MANY_ATOMS": many_atoms,
    "OMP_SCREEN_FROM": omp_screen_from,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or filter(str.isupper, list(vars(tuning))):
        found = MEASURES[name]() if name in MEASURES else "no measure"
        print(f"{name}\n  in the table: {getattr(tuning, name)}\n  measured:     {found}")
