"""Print how many planted atoms K-SVD and Bayesian K-SVD recover: python -m bench.recovery"""

import time

import numpy as np

import adl
from tests.reference.planted import planted

PROBLEMS = [(1500, 20, 50, 3), (1500, 20, 50, 5), (3000, 48, 96, 10)]
RUNS = [(adl.KSVD, 25), (adl.KSVD, 50), (adl.BayesianKSVD, 20), (adl.BayesianKSVD, 25)]
SETTINGS = [{}, {"momentum": 0, "replace_atoms": False}]
SEEDS = range(20, 30)


def trial(problem, learner, n_passes, options, seed):
    X, D, _ = planted(np.random.default_rng(seed), *problem, snr_db=20)
    model = learner(len(D), n_nonzero_coefs=problem[-1], max_iter=n_passes, tol=0, **options)
    start = time.thread_time()
    model.set_params(random_state=seed, n_jobs=1).fit(X)
    seconds = time.thread_time() - start
    return adl.metrics.atom_recovery(D, model.components_), seconds


def main():
    for options in SETTINGS:
        for problem in PROBLEMS:
            print("{} samples, {} features, {} atoms, {} non-zeros".format(*problem), options or "")
            for learner, n_passes in RUNS:
                trials = [trial(problem, learner, n_passes, options, seed) for seed in SEEDS]
                shares, seconds = np.transpose(trials)
                print(
                    f"  {learner.__name__:<13}{n_passes} passes: {shares.mean():6.1%} recovered "
                    f"(least {shares.min():4.0%}) in {1e3 * np.median(seconds):4.0f} ms"
                )


if __name__ == "__main__":
    main()
