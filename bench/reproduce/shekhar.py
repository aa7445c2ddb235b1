"""Shekhar, Patel and Chellappa, "Analysis sparse coding models for image-based classification"."""

import time
from importlib.util import find_spec

import numpy as np
from sklearn.decomposition import sparse_encode
from sklearn.metrics import pairwise_distances_argmin
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

import adl
from adl import plot
from adl._core.threads.budget import thread_count
from bench.harness import SelfTimed, best_time
from bench.reproduce import methods
from bench.reproduce.methods import ATOMS, FEW_ATOMS, FEW_KEPT, KEPT, SEED
from bench.spams_peer import time_spams

NOISE = [0.0, 0.1, 0.2, 0.3, 0.4, 0.6]  # standard deviations, as shares of the pixels' range
MISSING = [0.0, 0.1, 0.2, 0.3, 0.5, 0.7]


def accuracies(report, contenders, data, with_paper=True):
    rows = []
    for name, model, paper in [*contenders, ("scikit-learn's `SVC()` on the pixels", SVC(), None)]:
        start = time.perf_counter()
        model.fit(data.X_train, data.y_train)
        seconds = time.perf_counter() - start
        accuracy = 100 * model.score(data.X_test, data.y_test)
        rows.append([name, *[paper or ""] * with_paper, accuracy, f"{seconds:.2f}"])
    report.add(f"{len(data.X_train):,} images to train on, {len(data.X_test):,} to test.")
    report.table(["Method", *["Paper (%)"] * with_paper, "Ours (%)", "Fit (s)"], rows)


def analysis_coder(n_atoms, n_kept):
    return adl.ADL(n_atoms, n_nonzero_coefs=n_kept, **SEED)


def table_1(report, usps):
    accuracies(report, methods.digit_methods(), usps)


def table_2(report, usps):
    X, k = usps.X_test, FEW_KEPT
    W = analysis_coder(FEW_ATOMS, k).fit(usps.X_train).components_
    D = methods.ksvd(FEW_ATOMS, k).fit(usps.X_train).components_
    spams = SelfTimed(lambda: time_spams("omp", X, D, threads=thread_count(None), L=k))
    coders = [
        ("ADL", 90, lambda: adl.analysis_encode(X, W, n_nonzero_coefs=k)),
        *([("SPAMS", 150, spams)] if find_spec("spams") else []),
        (
            "OMP, scikit-learn",
            2280,
            lambda: sparse_encode(X, D, algorithm="omp", n_nonzero_coefs=k),
        ),
        ("OMP, `adl.omp`", "", lambda: adl.omp(X, D, n_nonzero_coefs=k)),
    ]
    rows = []
    for name, paper, coder in coders:
        seconds, codes = best_time(coder)
        error = "" if name == "ADL" else f"{adl.metrics.relative_error(X, codes, D):.3f}"
        rows.append([name, paper, 1000 * seconds, error])
    report.add(f"{len(X):,} images, {FEW_ATOMS} atoms, {k} kept. The paper used a 2.13 GHz Xeon.")
    report.table(["Method", "Paper (ms)", "Ours (ms)", "Relative residual"], rows)


def figure_2(report, usps):
    coder = analysis_coder(FEW_ATOMS, FEW_KEPT).fit(usps.X_train)
    rises = (np.diff(coder.objective_) > 0).sum()
    codes = coder.transform(usps.X_test)
    usage = adl.metrics.atom_usage(codes)
    busiest = np.argsort(-usage, kind="stable")[:64]
    summary = (
        f"The objective rose in {rises} of {coder.n_iter_} passes. The {len(busiest)} most used "
        f"atoms, drawn here, hold {usage[busiest].sum() / usage.sum():.1%} of the test non-zeros."
    )
    report.add(f"{FEW_ATOMS} atoms, {FEW_KEPT} kept. {summary}")
    with report.figure("shekhar-2", "Convergence, atoms and codes", 3) as axes:
        plot.convergence(coder, ax=axes[0])
        plot.atom_grid(coder.components_[busiest], ax=axes[1])
        plot.codes(codes[:100], ax=axes[2])


def figure_3(report, usps):
    X, rng = usps.X_test, np.random.default_rng(0)
    noise, draws = np.ptp(X) * rng.standard_normal(X.shape), rng.random(X.shape)
    trials = {
        "Noise, as a share of the range": {level: X + level * noise for level in NOISE},
        "Share of pixels blanked": {
            share: np.where(draws < share, X.min(), X) for share in MISSING
        },
    }
    few = f"{FEW_ATOMS} atoms, {FEW_KEPT} kept"
    coders = {
        f"ADL, {ATOMS} atoms, {KEPT} kept": analysis_coder(ATOMS, KEPT),
        f"ADL, {few}": analysis_coder(FEW_ATOMS, FEW_KEPT),
        f"K-SVD, {few}": methods.ksvd(FEW_ATOMS, FEW_KEPT),
        "K-SVD, 40 atoms, 30 kept": methods.ksvd(40, 30),
        "FDDL": methods.digit_fddl(),
        f"Unlearned, {ATOMS} atoms, {KEPT} kept": methods.unlearned(ATOMS, KEPT),
        "Pixels": FunctionTransformer(),
    }
    scores = {trial: {} for trial in trials}
    for name, coder in coders.items():
        known = coder.fit_transform(usps.X_train, usps.y_train).astype(np.float32)
        for trial, versions in trials.items():
            codes = (coder.transform(version).astype(np.float32) for version in versions.values())
            nearest = (pairwise_distances_argmin(Z, known) for Z in codes)
            scores[trial][name] = [100 * np.mean(usps.y_train[i] == usps.y_test) for i in nearest]
    report.add("Accuracy (%) of the nearest clean training code. The paper gives only curves.")
    for trial, versions in trials.items():
        report.table([trial, *map(str, versions)], [[n, *row] for n, row in scores[trial].items()])
    with report.figure("shekhar-3", "Accuracy under noise and missing pixels", 2) as axes:
        for ax, (trial, versions) in zip(axes, trials.items(), strict=True):
            plot.robustness(
                list(versions), scores[trial], xlabel=trial, ylabel="Accuracy (%)", ax=ax
            )
        axes[0].get_legend().remove()


def table_3(report, faces, name):
    """With Fig. 4."""
    accuracies(report, methods.face_methods(*faces.X_train.shape), faces, with_paper=name == "ar")
    coder = adl.ADL(min(FEW_ATOMS, *faces.X_train.shape), **SEED).fit(faces.X_train)
    with report.figure(f"shekhar-4-{name}", "Analysis codes of the first 50 test faces") as (ax,):
        plot.codes(coder.transform(faces.X_test[:50]), ax=ax)
