"""Wu and Kamata's Bayesian K-SVD."""

import numpy as np
from sklearn.feature_extraction.image import extract_patches_2d

import adl
from adl import plot
from bench.cases.image import psnr, without_pixels
from tests.reference.planted import planted

LEARNED = {"K-SVD": "ksvd", "Bayesian K-SVD": "bayesian-ksvd", "ADL": "adl"}
RATIOS = [0.1, 0.2, 0.3, 0.5]
PASSES = [5, 10, 20, 50]
PLANTED_TRIALS = 10
AS_PRINTED = {"momentum": 0, "replace_atoms": False}
LEARNERS = {
    "K-SVD, as printed": (adl.KSVD, AS_PRINTED),
    "Bayesian K-SVD, as printed": (adl.BayesianKSVD, AS_PRINTED),
    "K-SVD, our defaults": (adl.KSVD, {}),
    "Bayesian K-SVD, our defaults": (adl.BayesianKSVD, {}),
}


def figure_2(report, image):
    missing = without_pixels(image, 0.35)
    damaged = np.where(missing, 0, image)
    results = {"Damaged": damaged}
    results |= {name: adl.image.inpaint(damaged, missing, method=m) for name, m in LEARNED.items()}
    paper = {"Damaged": 31.23, "Bayesian K-SVD": 32.57}
    rows = [[name, paper.get(name, ""), psnr(result, image)] for name, result in results.items()]
    report.add("35% of the pixels are missing. The paper's figures are for Barbara.")
    report.table(["Image", "Paper (dB)", "Ours (dB)"], rows, digits=2)
    with report.figure("wu-kamata-2", "Filling in missing pixels", len(results)) as axes:
        for ax, (name, result) in zip(axes, results.items(), strict=True):
            ax.imshow(result, cmap="gray", vmin=0, vmax=255)
            ax.set_title(name)
            ax.set_axis_off()


def figure_3(report, image):
    sensed = [adl.image.sense(image, ratio, random_state=0) for ratio in RATIOS]

    def error(measurements, method):
        recovered = adl.image.recover(measurements, method=method)
        return 100 * np.linalg.norm(recovered - image) / np.linalg.norm(image)

    contenders = {"BP": "bp", "OMP": "omp"} | LEARNED
    errors = {name: [error(own, method) for own in sensed] for name, method in contenders.items()}
    report.add(
        "Relative error (%) from random measurements of blocks. The paper gives only curves."
    )
    report.table(
        ["Measurements a pixel", *map(str, RATIOS)], [[n, *e] for n, e in errors.items()], 2
    )
    with report.figure("wu-kamata-3", "Compressive sensing") as (ax,):
        plot.robustness(RATIOS, errors, xlabel="Measurements a pixel", ylabel="Error (%)", ax=ax)


def learned_atoms(X, n_atoms, k, seed):
    """For each learner, its atoms after each number of passes, all from one start."""
    shared = {"n_nonzero_coefs": k, "tol": 0, "random_state": seed}
    return {
        name: [kind(n_atoms, max_iter=n, **shared, **options).fit(X).components_ for n in PASSES]
        for name, (kind, options) in LEARNERS.items()
    }


def convergence(report, image):
    patches = extract_patches_2d(image, (8, 8), max_patches=10_000, random_state=0).reshape(-1, 64)
    X = (patches - patches.mean(axis=1, keepdims=True)).astype(np.float32)
    errors = {
        name: [np.sqrt(np.mean((X - adl.omp(X, D, n_nonzero_coefs=5) @ D) ** 2)) for D in atoms]
        for name, atoms in learned_atoms(X, 256, 5, 0).items()
    }
    found = {name: np.zeros(len(PASSES)) for name in LEARNERS}
    for seed in range(PLANTED_TRIALS):
        signals, true, _ = planted(np.random.default_rng(seed), 1500, 20, 50, 5, snr_db=20)
        for name, atoms in learned_atoms(signals, 50, 5, seed).items():
            found[name] += [
                100 * adl.metrics.atom_recovery(true, D) / PLANTED_TRIALS for D in atoms
            ]

    header = ["Passes", *map(str, PASSES)]
    report.add(
        "The paper gives K-SVD 50 passes and its own method 20. Root mean square error, in grey "
        f"levels, of {len(X):,} 8 x 8 patches coded by OMP with 5 of 256 atoms:"
    )
    report.table(header, [[name, *row] for name, row in errors.items()], digits=2)
    report.add(
        "Atoms found (%) of a planted dictionary: 50 atoms, 20 features, 5 a signal, 1,500 signals "
        f"at 20 dB, mean of {PLANTED_TRIALS} trials:"
    )
    report.table(header, [[name, *row] for name, row in found.items()])
    with report.figure("wu-kamata-convergence", "Convergence", 2) as axes:
        plot.robustness(PASSES, errors, xlabel="Passes", ylabel="Error on patches", ax=axes[0])
        plot.robustness(PASSES, found, xlabel="Passes", ylabel="Atoms found (%)", ax=axes[1])
