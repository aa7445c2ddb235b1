"""The other papers' classifiers: against dictlearn's, and their training against SVC's."""

from functools import partial

import numpy as np
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

import adl
from adl.datasets import load_faces, load_usps
from bench.harness import Trial, data_path

DATA = {
    "Yale B": lambda: load_faces(data_path("yaleb10.npz")),
    "USPS": lambda: load_usps(data_path("usps.npz")),
}


def dictlearn(name, *arguments, **options):
    from dictlearn import classification

    return getattr(classification, name)(*arguments, **options)


def against_dictlearn(data, ours, peers):
    """Fit and predict, on rows of length one."""
    X, y, X_test, y_test = DATA[data]()
    X, X_test = normalize(X), normalize(X_test)

    def job(build):
        return lambda: build().fit(X, y).predict(X_test)

    return Trial(
        ours=job(ours),
        peers={name: job(build) for name, build in peers.items()},
        quality=lambda predicted: 100 * np.mean(predicted == y_test),
        quality_name="accuracy",
    )


def src(data):
    peer = partial(dictlearn, "SRCClassifier")
    peers = {"dictlearn": peer, "dictlearn, 30 atoms": partial(peer, n_nonzero_coefs=30)}
    return against_dictlearn(data, adl.SRCClassifier, peers)


def same_src(data, k):
    ours = partial(adl.SRCClassifier, n_nonzero_coefs=k, preprocess="unit")
    peer = partial(dictlearn, "SRCClassifier", n_nonzero_coefs=k)
    return against_dictlearn(data, ours, {"dictlearn": peer})


def dksvd(data, n_atoms, k):
    peer = partial(dictlearn, "DDLClassifier", n_atoms, n_nonzero_coefs=k, random_state=0)
    peers = {
        f"dictlearn, {init} start": partial(peer, init_method=init)
        for init in ("random", "trained")
    }
    return against_dictlearn(data, partial(adl.DKSVDClassifier, random_state=0), peers)


def training(build):
    X, y, X_test, y_test = DATA["USPS"]()
    model = build(random_state=0)
    return Trial(
        ours=lambda: model.fit(X, y),
        peers={"SVC on the pixels": lambda: SVC().fit(X, y)},
        quality=lambda fitted: 100 * fitted.score(X_test, y_test),
        quality_name="accuracy",
    )


LEARNERS = {
    "KSVD-SVM": partial(adl.SparseCodeClassifier, adl.KSVD()),
    "FDDL-SVM": partial(adl.SparseCodeClassifier, adl.FDDLClassifier()),
    "FDDL": adl.FDDLClassifier,
    "SDL": adl.SDLClassifier,
    "DLSI": adl.DLSIClassifier,
    "D-KSVD": adl.DKSVDClassifier,
}
CASES = {
    **{f"fit {name} on USPS": partial(training, build) for name, build in LEARNERS.items()},
    **{f"SRC, {data}": partial(src, data) for data in DATA},
    **{f"SRC by OMP with 30 atoms, {data}": partial(same_src, data, 30) for data in DATA},
    "D-KSVD, Yale B": partial(dksvd, "Yale B", 380, 30),
    "D-KSVD, USPS": partial(dksvd, "USPS", 500, 5),
}
