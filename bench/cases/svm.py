"""The SVM head against scikit-learn's SVC, on the same codes and settings."""

from functools import cache, partial

import numpy as np
from sklearn.datasets import make_classification
from sklearn.svm import SVC

import adl
from bench.harness import Trial, data_path


def usps_codes():
    data = np.load(data_path("usps.npz"))
    coder = adl.ADL(900, n_nonzero_coefs=600, max_iter=5, random_state=0).fit(data["X_train"])
    return coder.transform(data["X_train"]), data["y_train"], coder.transform(data["X_test"])


def synthetic(n_samples, n_features, n_classes):
    X, y = make_classification(
        n_samples + 2000, n_features, n_informative=16, n_classes=n_classes, random_state=0
    )
    return X[2000:], y[2000:], X[:2000]


PROBLEMS = {
    "USPS codes": (usps_codes, "rbf", 10.0),
    "USPS codes, linear": (usps_codes, "linear", 0.01),
    "300x20, 3 classes": (partial(synthetic, 300, 20, 3), "rbf", 1.0),
    "2000x100, 100 classes": (partial(synthetic, 2000, 100, 100), "rbf", 1.0),
    "20000x30, 2 classes": (partial(synthetic, 20_000, 30, 2), "rbf", 10.0),
    "5000x30, 2 classes, linear": (partial(synthetic, 5000, 30, 2), "linear", 1.0),
}


def trial(load, kernel, C, step):
    X, y, X_test = load()
    settings = {"kernel": kernel, "C": C, "gamma": 1 / (X.shape[1] * X.var())}
    ours, svc = adl.SparseCodeClassifier("passthrough", **settings), SVC(**settings)
    fitted_svc = cache(lambda: svc if hasattr(svc, "support_") else svc.fit(X, y))
    expected = cache(lambda: fitted_svc().predict(X_test))
    if step == "fit":
        return Trial(lambda: ours.fit(X, y), {"SVC": lambda: svc.fit(X, y)})
    ours.fit(X, y)
    return Trial(
        lambda: ours.predict(X_test),
        {"SVC": lambda: fitted_svc().predict(X_test)},
        quality=lambda predicted: np.mean(predicted == expected()),
        quality_name="agreement",
    )


CASES = {
    f"{step} {problem}": partial(trial, *PROBLEMS[problem], step)
    for problem in PROBLEMS
    for step in ("fit", "predict")
}
