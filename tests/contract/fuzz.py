"""Drive the kernels with seeded structured input: python -m tests.contract.fuzz MINUTES [SEED]

Each seed draws one job, and a failure prints it. Under the sanitizers, run `make fuzz`.
"""

import sys
import time
import traceback
import warnings
from itertools import count

import numpy as np

import adl
from tests.contract import certificates, listed
from tests.contract.hard_data import KINDS, hard_rows
from tests.contract.test_estimators import build, output
from tests.contract.users_data import ATOM_KINDS, SIGNAL_KINDS, atoms_like, signals_like


def size(rng, most):
    return int(np.exp(rng.uniform(0, np.log(most + 1))))


def draw_dtype(rng):
    return [np.float32, np.float64][rng.integers(2)]


def draw_problem(rng, most_rows, most_atoms, most_features):
    D = atoms_like(rng, rng.choice(ATOM_KINDS), size(rng, most_atoms), size(rng, most_features))
    if rng.random() < 0.2:
        D = D[rng.integers(len(D), size=len(D))]
    X = signals_like(rng, rng.choice(SIGNAL_KINDS), size(rng, most_rows), D, size(rng, 6))
    return (X * 10.0 ** rng.integers(-6, 7)).astype(draw_dtype(rng)), D


def greedy(rng):
    X, D = draw_problem(rng, 200, 2500, 300)
    selection, steps = rng.choice(["omp", "ols"]), size(rng, min(D.shape))
    mask = rng.random(X.shape) < rng.random() if rng.random() < 0.3 else None
    certificates.check_omp(X, D, [steps], mask, selection)
    bound = certificates.norms(X).mean() * 10 ** rng.uniform(-5, 0)
    certificates.check_bounded_omp(X[:40], D, bound, selection)


def convex(rng):
    X, D = draw_problem(rng, 60, 600, 100)
    alpha = abs(X @ D.T).max() * rng.choice([0, 1e-7, 1e-3, 0.1])
    certificates.check_lasso(X, D, alpha, bool(rng.integers(2)))
    bound = rng.choice([0, 0.1]) * certificates.norms(X).mean()
    Z = certificates.well_formed(adl.basis_pursuit(X, D, max_residual=bound))
    assert (certificates.norms(X - Z @ D) <= 1.001 * certificates.norms(X)).all()


def constrained(rng):
    X, D = draw_problem(rng, 1500, 200, 60)
    X = X[: 4000 // len(D)]
    mask = rng.random(X.shape) < 0.7 if rng.random() < 0.3 else None
    weights = abs(X @ D.T).max() * rng.random([(), len(D), (len(X), len(D))][rng.integers(3)]) / 5
    ridge = rng.choice([0, 0.1]) * np.square(D).sum(axis=1).mean()
    certificates.check_lasso(X, D, weights, bool(rng.integers(2)), ridge, mask)
    certificates.check_simplex((X * (abs(D).max() / (abs(X).max() or 1))).astype(X.dtype), D, mask)
    selection, steps = rng.choice(["omp", "ols"]), size(rng, min(D.shape))
    certificates.check_omp(X, D, [steps], mask, selection, positive=True)


def bayesian(rng):
    X, D = draw_problem(rng, 20, 500, 100)
    certificates.check_bayesian(X, D, rng.choice([None, 1e-2 * float(abs(X).max())]))


def analysis(rng):
    X, W = draw_problem(rng, 700, 2000, 400)
    certificates.check_top_k(X, W, size(rng, len(W)))


def estimator(rng):
    cases = listed("ESTIMATORS")
    case, n_samples = cases[rng.integers(len(cases))], 6 + size(rng, 200)
    shape = case.sample_shape if case.excused_checks is None else (size(rng, 70),)
    if rng.random() < 0.3:
        X = hard_rows(rng, rng.choice(KINDS), (n_samples, *shape), np.float64)
    else:
        D = atoms_like(rng, rng.choice(ATOM_KINDS), size(rng, 50), int(np.prod(shape)))
        X = signals_like(rng, rng.choice(SIGNAL_KINDS), n_samples, D).reshape(-1, *shape)
    X, y = X.astype(draw_dtype(rng)), np.arange(n_samples) % rng.integers(2, 4)
    assert np.isfinite(output(build(case, 1).fit(X, y), X)).all()


def restorer(rng):
    height, width, channels = size(rng, 70), size(rng, 70), rng.choice([1, 3])
    rows = atoms_like(rng, rng.choice(ATOM_KINDS), height * channels, width)
    image = rows.reshape(channels, height, width).transpose(1, 2, 0).astype(draw_dtype(rng))
    image = image[..., 0] if channels == 1 else image
    missing = rng.random((height, width)) < rng.random()
    missing[0, 0] = False
    assert np.isfinite(adl.image.inpaint(image, missing)).all()
    assert np.isfinite(adl.image.denoise(image, rng.choice([None, image.std() / 4]))).all()


JOBS = (greedy, greedy, convex, constrained, bayesian, analysis, estimator, estimator, restorer)


def run(seed):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        JOBS[seed % len(JOBS)](np.random.default_rng(seed))


def main(minutes, first="0"):
    end, failed = time.process_time() + 60 * float(minutes), []
    for seed in count(int(first)):
        if time.process_time() > end:
            break
        print(f"seed {seed}", end="\r", flush=True)  # the last shown, if a sanitizer stops us
        try:
            run(seed)
        except Exception:
            failed.append(seed)
            print(f"seed {seed} failed\n{traceback.format_exc(-2)[:700]}", flush=True)
    print(f"{seed - int(first)} jobs; failed: {failed}")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main(*sys.argv[1:])
