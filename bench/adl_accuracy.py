"""Test accuracy of the ADL classifiers beside SVC: python -m bench.adl_accuracy"""

import numpy as np
from sklearn import datasets
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

from adl import ADL, ADLClassifier, SparseCodeClassifier
from bench.harness import data_path

SEEDS = range(3)


def standard_split(name):
    data = np.load(data_path(f"{name}.npz"))
    return [data[key] for key in ("X_train", "X_test", "y_train", "y_test")]


def report(name, model, split):
    """`split(seed)` gives the data; the same seed is the model's."""
    scores = []
    for seed in SEEDS:
        X, X_test, y, y_test = split(seed)
        scores.append(100 * model.set_params(random_state=seed).fit(X, y).score(X_test, y_test))
    print(f"{name:<48}{np.mean(scores):6.2f}  ({min(scores):.2f} to {max(scores):.2f})", flush=True)


def main():
    usps, yaleb = standard_split("usps"), standard_split("yaleb10")
    for name, model in {
        "900 atoms, 600 kept, lambda 0.1": ADLClassifier(
            900, n_nonzero_coefs=600, logdet_weight=0.1
        ),
        "300 atoms, 10 kept, converged": SparseCodeClassifier(
            ADL(300, n_nonzero_coefs=10, max_iter=1000)
        ),
        "300 atoms, 10 kept, ADLClassifier": ADLClassifier(300, n_nonzero_coefs=10, max_iter=1000),
    }.items():
        report(f"USPS, {name}", model, lambda _: usps)
    W = ADL(900, n_nonzero_coefs=10, random_state=0).fit(usps[0]).components_
    print(f"USPS, 900 atoms, 10 kept: coherence {np.abs(np.triu(W @ W.T, 1)).max():.3f}")

    splits = {"USPS": lambda _: usps, "Yale B": lambda _: yaleb}
    for name in ("digits", "wine", "breast_cancer"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        splits[name] = lambda seed, X=X, y=y: train_test_split(
            X, y, test_size=0.5, random_state=seed
        )
    for name, split in splits.items():
        for model in (ADLClassifier(), SVC()):
            report(f"{name}, {type(model).__name__}()", model, split)


if __name__ == "__main__":
    main()
