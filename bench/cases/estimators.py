"""Every method of the analysis learners and the classifiers, on the sweep's shapes.

A builder takes the shape and the training set, and returns our estimator and its peer. Methods
other than ``fit`` are applied to the shape's samples, after training on twice its atoms.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.decomposition import TruncatedSVD
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

import adl
from adl._core.threads.budget import thread_count
from bench.cases.classifiers import dictlearn
from bench.harness import SelfTimed, Trial, best_time
from bench.spams_peer import time_spams
from bench.twins import PlainADL, PlainPatchADL

PASSES = 10
BRIEF = {"max_iter": PASSES, "random_state": 0}


def labelled(shape, n_samples):
    """Overlapping Gaussian classes of equal size."""
    n_classes = max(2, min(2 + shape.n_nonzero % 19, shape.n_atoms // 2, n_samples // 4))
    X, centres = shape._replace(n_samples=n_samples, n_atoms=n_classes).problem()
    y = np.arange(n_samples) % n_classes
    X += 3 * centres[y]
    return X, y


def as_images(X):
    channels = 3 if X.shape[1] % 3 == 0 else 1
    height = max(2, int((X.shape[1] / channels) ** 0.5) - X.shape[1] % 4)
    width = X.shape[1] // channels // height
    return X[:, : height * width * channels].reshape(len(X), height, width, channels)


def plain(shape):
    return PlainADL(shape.n_atoms, shape.n_nonzero, PASSES)


def sizes(shape):
    return {"n_components": shape.n_atoms, "n_nonzero_coefs": shape.n_nonzero, **BRIEF}


def pursuit(shape, X):
    return {"n_nonzero_coefs": min(shape.n_nonzero, shape.n_features // 2, len(X), 32)}


def analysis(shape, X, y):
    return adl.ADL(tol=0, **sizes(shape)), plain(shape)


def kernel(shape, X, y):
    mapping = Nystroem(gamma=1 / shape.n_features, n_components=min(len(X), 500), random_state=0)
    return adl.KernelADL(tol=0, **sizes(shape)), make_pipeline(mapping, plain(shape))


def patches(shape, X, y):
    ours = adl.PatchADL(**sizes(shape))
    return ours, PlainPatchADL(ours)


def images(shape, X, y):
    fixed = {"scale": 1, "grid": 4, "intensity": "linear", **BRIEF}
    ours = adl.ImageClassifier(shape.n_atoms, pixel_weight=0, alpha=1, distortion="none", **fixed)
    twin = PlainPatchADL(adl.PatchADL(shape.n_atoms, **fixed).fit(X))
    return ours, make_pipeline(twin, RidgeClassifier())


def svm(shape, X, y, kernel="rbf"):
    settings = {"kernel": kernel, "C": 1.0, "gamma": "scale"}
    return adl.SparseCodeClassifier("passthrough", **settings), SVC(**settings)


def searched_svm(shape, X, y):
    grid = {"C": [1, 8, 64], "gamma": np.array([0.25, 1, 4]) / shape.n_features}
    return adl.SparseCodeClassifier("passthrough", random_state=0), GridSearchCV(SVC(), grid, cv=4)


def svm_on_codes(shape, X, y):
    coder = adl.ADL(tol=0, **sizes(shape))
    return adl.SparseCodeClassifier(coder, C=1, gamma="scale"), make_pipeline(plain(shape), SVC())


def algorithm_2(shape, X, y):
    ours = adl.ADLClassifier(whiten=False, C=1, gamma="scale", **sizes(shape))
    return ours, make_pipeline(plain(shape), SVC())


def src(shape, X, y):
    ours = adl.SRCClassifier(preprocess="unit", **pursuit(shape, X))
    return ours, dictlearn("SRCClassifier", **pursuit(shape, X))


def src_by_lasso(shape, X, y):
    return adl.SRCClassifier(preprocess="unit"), src(shape, X, y)[1]


def dksvd(shape, X, y):
    options = {"n_components": min(shape.n_atoms, len(X)), **BRIEF, **pursuit(shape, X)}
    ours = adl.DKSVDClassifier(transform_alpha=None, preprocess="unit", tol=0, **options)
    return ours, dictlearn("DDLClassifier", **options)


def supervised(kind, shape, X, y):
    """No library has these. The nearest is LC-KSVD, given as many atoms, passes and non-zeros."""
    each = max(1, min(shape.n_atoms, len(X)) // (y.max() + 1))
    n_atoms = each * (y.max() + 1 if kind is adl.SDLClassifier else 1)
    ours = kind(n_atoms, preprocess="unit", tol=0, **BRIEF)
    codes = adl.lasso(normalize(X[-9:]), normalize(X[: each * (y.max() + 1)]), alpha=ours.alpha)
    n_kept = max(1, codes.nnz // codes.shape[0])
    return ours, dictlearn("LCDLClassifier", each, n_nonzero_coefs=n_kept, **BRIEF)


def pairs(shape, X, y):
    each = int(np.clip(shape.n_atoms // (y.max() + 1), 1, min(shape.n_features, 60)))
    return adl.DPLClassifier(each), dictlearn("DPLClassifier", each, random_state=0)


def lasso_scores(model, X):
    """SPAMS's time for the model's lassos, and NumPy's for the residuals of the classes."""
    X, atoms = normalize(X), model.components_
    alpha = getattr(model, "transform_alpha", None) or model.alpha or 0.1
    owners = getattr(model, "atom_classes_", np.zeros(len(atoms)))
    parts = [owners == owner for owner in np.unique(owners)]
    options = {"threads": thread_count(None), "lambda1": alpha}
    if isinstance(model, adl.DLSIClassifier):  # each class has a lasso of its own
        return len(parts) * time_spams("lasso", X, atoms[parts[0]], **options)[0], None
    seconds, codes = time_spams("lasso", X, atoms, pos=getattr(model, "positive", False), **options)
    if isinstance(model, adl.SDLClassifier):  # at least one more for each likely label
        return (1 + min(3, len(model.classes_))) * seconds, None

    def residuals(Z):
        return [np.square(X - Z[:, own] @ atoms[own]).sum(axis=1) for own in parts]

    return seconds + best_time(lambda: residuals(codes.toarray()), 0.03)[0], None


class Entry(NamedTuple):
    build: Callable
    max_work: float  # samples x features x atoms; keeps a peer's trial to about a second
    methods: tuple[str, ...] = ("fit", "predict", "decision_function")
    by_lasso: bool = False  # its scores are compared with SPAMS's lasso
    pairwise: bool = False  # its time follows the training samples, not the atoms


TRANSFORMER = "fit", "transform", "inverse_transform"
ESTIMATORS = {
    "ADL": Entry(analysis, 1e9, TRANSFORMER),
    "KernelADL": Entry(kernel, 3e8, TRANSFORMER),
    "PatchADL": Entry(patches, 3e7, TRANSFORMER[:2]),
    "ImageClassifier": Entry(images, 3e7),
    "SVM": Entry(svm, 3e8, pairwise=True),
    "linear SVM": Entry(partial(svm, kernel="linear"), 1e8, pairwise=True),
    "SVM with its search": Entry(searched_svm, 3e7, ("fit",), pairwise=True),
    "SparseCodeClassifier": Entry(svm_on_codes, 1e8, pairwise=True),
    "ADLClassifier": Entry(algorithm_2, 1e8, pairwise=True),
    "SRC by OMP": Entry(src, 1e9),
    "SRC": Entry(src_by_lasso, 3e8, by_lasso=True),
    "DKSVD": Entry(dksvd, 1e8),
    "FDDL": Entry(
        partial(supervised, adl.FDDLClassifier),
        2e7,
        ("fit", "predict", "decision_function", "transform"),
        True,
    ),
    "DLSI": Entry(partial(supervised, adl.DLSIClassifier), 2e7, by_lasso=True),
    "SDL": Entry(partial(supervised, adl.SDLClassifier), 2e7, by_lasso=True),
    "DPL": Entry(pairs, 3e7),
}


def affordable(entry, shape, n_training):
    n, d, m = max(shape.n_samples, n_training), shape.n_features + 16, shape.n_atoms
    widths = [m, entry.pairwise * n_training // 4, (entry.build is pairs) * d * d // n]
    if entry.build in (patches, images) and m > 256:
        return False
    return n_training >= 8 and n * d * max(widths) <= entry.max_work


def swept(entry, method, shape):
    n_training = shape.n_samples if method == "fit" else 2 * shape.n_atoms
    if not affordable(entry, shape, n_training):
        return None
    (X, y), new = labelled(shape, n_training), labelled(shape, shape.n_samples)[0]
    if entry.build in (patches, images):
        X, new = as_images(X), as_images(new)
    ours, peer = entry.build(shape, X, y)
    if method == "fit":
        return Trial(partial(ours.fit, X, y), {"peer": partial(peer.fit, X, y)})
    factor = getattr(ours.fit(X, y), "components_", np.empty(0)).T
    if method == "inverse_transform":
        new, peer = ours.transform(new), TruncatedSVD()  # there it is a check and a product
        peer.components_ = factor = shape.problem()[1]
        theirs = partial(peer.inverse_transform, new)
    elif entry.by_lasso:
        theirs = SelfTimed(partial(lasso_scores, ours, new))
    else:
        theirs = partial(getattr(peer.fit(X, y), method, None) or peer.predict, new)
    floor = partial(np.matmul, new, factor) if new.shape[1:] == factor.shape[:-1] else None
    return Trial(partial(getattr(ours, method), new), {"peer": theirs}, floor)


SWEEP = {
    f"{name}.{method}": partial(swept, entry, method)
    for name, entry in ESTIMATORS.items()
    for method in entry.methods
}
