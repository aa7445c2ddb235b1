"""Default classifiers beside SVC() on small tables: python -m bench.small_sets

The defaults were chosen on seeds from 100 up; these are others.
"""

from collections import defaultdict

import numpy as np
from sklearn import datasets
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import adl

SEEDS = range(8)
N_TEST = 3000


def problems(seed):
    """Each is a name and (X, X_test, y, y_test)."""

    def made(name, n, **options):
        X, y = getattr(datasets, f"make_{name}")(n_samples=n + N_TEST, random_state=seed, **options)
        return [X[:n], X[n:], y[:n], y[n:]]

    def clusters(n, n_features, n_informative, n_classes, **options):
        sizes = {"n_features": n_features, "n_informative": n_informative, "n_classes": n_classes}
        return made("classification", n, **sizes, **options)

    def split(X, y, share=0.5):
        return train_test_split(X, y, train_size=share, random_state=seed, stratify=y)

    yield "30 rows", clusters(30, 10, 4, 2)
    yield "100 rows", clusters(100, 20, 5, 2)
    yield "300 rows", clusters(300, 30, 10, 3)
    yield "wide", clusters(120, 300, 30, 2, class_sep=2)
    yield "unbalanced", clusters(400, 15, 6, 3, weights=[0.85, 0.1, 0.05])
    X, X_test, y, y_test = clusters(300, 20, 8, 3)
    units = 10 ** np.random.default_rng(seed).uniform(-2, 2, 20)
    yield "mixed units", (X * units, X_test * units, y, y_test)
    yield "moons", made("moons", 100, noise=0.3)
    yield "circles", made("circles", 200, noise=0.1)
    yield "blobs", made("blobs", 200, n_features=30, centers=8, cluster_std=12)
    yield "shells", made("gaussian_quantiles", 300, n_features=6)
    yield "Hastie", made("hastie_10_2", 400)
    yield "iris", split(*datasets.load_iris(return_X_y=True))
    yield "digits", split(*datasets.load_digits(return_X_y=True), 0.15)
    X, y = datasets.load_diabetes(return_X_y=True)
    yield "diabetes", split(X, y > 140)
    for name, share in [("wine", 0.5), ("breast_cancer", 0.3)]:
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        yield name, split(X, y, share)
        yield f"{name}, scaled", split(scale(X), y, share)


def main():
    scores = defaultdict(list)
    for seed in SEEDS:
        for name, (X, X_test, y, y_test) in problems(seed):
            models = SVC(), adl.ADLClassifier(random_state=seed), adl.SRCClassifier()
            scores[name].append([100 * model.fit(X, y).score(X_test, y_test) for model in models])
    print(f"{'':24}   SVC    ADL    SRC")
    for name, rows in scores.items():
        print(f"{name:24}" + " ".join(f"{mean:6.1f}" for mean in np.mean(rows, axis=0)))
    leads = np.concatenate([np.array(rows) @ [-1, 1, 0] for rows in scores.values()])
    print(f"ADLClassifier leads SVC by {leads.mean():.1f} points on average, {leads.min():.1f} at")
    print(f"least; it is over half a point below in {(leads < -0.5).sum()} of {len(leads)} splits.")


if __name__ == "__main__":
    main()
