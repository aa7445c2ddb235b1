"""Each estimator, with each option that changes what it stores or how it predicts."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

import adl

N_TRAINING, N_HELD = 33, 4


@dataclass
class Case:
    model: Any
    form: str = "rows"  # or "grey", "colour", or "flat" for grey in rows
    frame: bool = False
    dtype: type = np.float64
    classes: Any = (0, 1, 2)
    n_fits: int = 1
    learn: str = "fit"
    masked: bool = False
    weighted: bool = False

    def data(self):
        """Digits, with noise that parts equal scores."""
        rng, (X, y) = np.random.default_rng(0), load_digits(n_class=3, return_X_y=True)
        X, y = (part[y < len(self.classes)][: N_TRAINING + N_HELD] for part in (X, y))
        grey = X.reshape(-1, 8, 8) + rng.integers(0, 256, (len(X), 8, 8)) / 256
        rows = grey.reshape(-1, 4, 2, 4, 2).mean(axis=(2, 4)).reshape(-1, 16)
        forms = {
            "grey": grey,
            "flat": grey.reshape(len(X), -1),
            "colour": np.stack([grey, grey.mT, grey[:, ::-1]], axis=-1),
        }
        return forms.get(self.form, rows).astype(self.dtype), np.asarray(self.classes)[y]

    def fitted(self):
        X, y = (part[:N_TRAINING] for part in self.data())
        if self.frame:
            X = pd.DataFrame(X).add_prefix("pixel")
        rng, options = np.random.default_rng(1), {}
        if self.masked:
            options["mask"] = rng.random(X.shape) < 0.8
        if self.weighted:
            options["sample_weight"] = rng.integers(0, 4, len(X))
        if self.model.get_params().get("random_state", 0) is None:
            self.model.set_params(random_state=0)
        for _ in range(self.n_fits):
            getattr(self.model, self.learn)(X, y, **options)
        return self.model


ATOMS = np.random.default_rng(0).standard_normal((20, 16))
FEW = {"max_iter": 3}
PATCHES = {"patch_size": 3, "grid": 2, "max_iter": 2}
SMALL = {
    "ADL": partial(adl.ADL, 20, n_nonzero_coefs=4, **FEW),
    "KernelADL": partial(adl.KernelADL, 10, n_landmarks=10, **FEW),
    "PatchADL": partial(adl.PatchADL, 6, n_patches=300, **PATCHES),
    "SparseCoder": partial(adl.SparseCoder, dictionary=ATOMS),
    "KSVD": partial(adl.KSVD, 8, n_nonzero_coefs=3, **FEW),
    "BayesianKSVD": partial(adl.BayesianKSVD, 8, n_nonzero_coefs=3, **FEW),
    "MiniBatchKSVD": partial(adl.MiniBatchKSVD, 8, n_nonzero_coefs=3, **FEW),
    "DictionaryLearning": partial(adl.DictionaryLearning, 8, **FEW),
    "ADLClassifier": partial(adl.ADLClassifier, 16, **FEW),
    "SparseCodeClassifier": partial(adl.SparseCodeClassifier, coder="passthrough"),
    "ImageClassifier": partial(adl.ImageClassifier, 6, **PATCHES),
    "DPLClassifier": partial(adl.DPLClassifier, 3),
    "SRCClassifier": adl.SRCClassifier,
    "DKSVDClassifier": partial(adl.DKSVDClassifier, 9, n_nonzero_coefs=2, **FEW),
    "FDDLClassifier": partial(adl.FDDLClassifier, 3, **FEW),
    "DLSIClassifier": partial(adl.DLSIClassifier, 3, **FEW),
    "SDLClassifier": partial(adl.SDLClassifier, 9, **FEW),
}
SYNTHESIS_LEARNERS = ("KSVD", "BayesianKSVD", "MiniBatchKSVD")
CASES = {}


def add(name, label, **options):
    """Options are fields of ``Case``, or else parameters of the estimator."""
    fields = {key: options.pop(key) for key in list(options) if key in Case.__annotations__}
    fields.setdefault("form", "grey" if name in ("PatchADL", "ImageClassifier") else "rows")
    assert f"{name}-{label}" not in CASES
    CASES[f"{name}-{label}"] = case = Case(SMALL[name](**options), **fields)
    return case.model


def each(name, parameter, values, **options):
    for value in values:
        add(name, f"{parameter}-{value}", **{parameter: value}, **options)


for name, small in SMALL.items():
    add(name, "plain")
    add(name, "float32", dtype=np.float32)
    images = (
        {"form": "flat", "image_shape": (8, 8)} if "image_shape" in small().get_params() else {}
    )
    words = np.array(["zero", "one", "two"], object)
    framed = add(name, "frame", frame=True, classes=words, **images)
    if hasattr(framed, "transform"):
        framed.set_output(transform="pandas")
    if hasattr(framed, "predict"):
        add(name, "two-words", classes=("zero", "één"))

for name in ("ADL", "KernelADL", "SparseCoder", *SYNTHESIS_LEARNERS):
    add(name, "sparse", sparse_output=True)
for name in ("ADL", *SYNTHESIS_LEARNERS):
    add(name, "warm", warm_start=True, init=ATOMS[: SMALL[name]().n_components], n_fits=2)
for name in ("ADL", "MiniBatchKSVD", "DictionaryLearning"):
    add(name, "stream", learn="partial_fit", n_fits=3)
    add(name, "stream-float32", learn="partial_fit", n_fits=3, dtype=np.float32)
for name in ("ADLClassifier", "SparseCodeClassifier", "ImageClassifier"):
    add(name, "balanced", class_weight="balanced")
    add(name, "weighted", class_weight={0: 2.0, 1: 1.0, 2: 0.5}, weighted=True)
for paper in ("SRC", "DKSVD", "FDDL", "DLSI", "SDL"):
    each(f"{paper}Classifier", "preprocess", ("unit", "affine", "scale", "whiten", "within"))

add("ADL", "soft", n_nonzero_coefs=None, alpha=2.0)
add("ADL", "weights", logdet_weight=50.0, coherence_weight=0.0, frobenius_weight=1.0)
add("ADL", "integers", dtype=np.uint8, random_state=np.random.RandomState(0))
add("ADL", "generator", init="dct", random_state=np.random.default_rng(0))
CASES["ADL-undercomplete"] = Case(adl.ADL(6, init="pca", **FEW))

each("KernelADL", "kernel", ("laplacian", "poly", "cosine"))
add("KernelADL", "soft", alpha=0.05, gamma=0.01)

add("PatchADL", "log", intensity="log")
add("PatchADL", "pyramid", patch_size=(2, 3), scale=(1, 2), n_levels=1, n_nonzero_coefs=1)
add("PatchADL", "unlearned", max_iter=0)
for name in ("PatchADL", "ImageClassifier"):
    add(name, "colour", form="colour", dtype=np.uint8)

add("SparseCoder", "unfitted", n_nonzero_coefs=3, n_fits=0)
add("SparseCoder", "ols", max_residual=5.0, selection="ols")
add("SparseCoder", "lasso", alpha=2.0)
add("SparseCoder", "positive", alpha=2.0, positive=True)
add("SparseCoder", "bayesian", noise_std=1.0)
add("SparseCoder", "basis", method="basis_pursuit")
add("SparseCoder", "bounded", method="basis_pursuit", max_residual=5)

for name in SYNTHESIS_LEARNERS:
    add(name, "masked", masked=True)
    add(name, "ols", n_nonzero_coefs=None, max_residual=5.0, selection="ols")
add("KSVD", "exact", update="exact")
add("KSVD", "means", n_nonzero_coefs=None, fixed_coefficient=True)
add("MiniBatchKSVD", "stream-masked", learn="partial_fit", n_fits=3, masked=True, batch_size=16)
add("DictionaryLearning", "positive", alpha=1.0, positive_code=True, positive_dict=True)
add("DictionaryLearning", "elastic", l2_weight=0.5, masked=True, sparse_output=True)
add("DictionaryLearning", "warm", warm_start=True, init=ATOMS[:8], n_fits=2)

each("ADLClassifier", "whiten", (False, True, "scale", "unit", "within"))
add("ADLClassifier", "soft", alpha=0.5)
add("ADLClassifier", "few-nonzeros", n_nonzero_coefs=3)
for name in ("ADLClassifier", "SparseCodeClassifier"):
    add(name, "linear", kernel="linear")
    add(name, "linear-two", kernel="linear", C=1e3, classes=(False, True))
    add(name, "given", C=2.0, gamma="scale")
for name in ("ADL", "KernelADL", "SparseCoder", *SYNTHESIS_LEARNERS):
    add("SparseCodeClassifier", name, coder=SMALL[name](sparse_output=name == "KSVD"))
add("SparseCodeClassifier", "FDDL", coder=SMALL["FDDLClassifier"]())
add("SparseCodeClassifier", "PatchADL", coder=SMALL["PatchADL"](image_shape=(8, 8)), form="flat")

each("ImageClassifier", "distortion", ("none", "mirror", "warp"))
each("ImageClassifier", "pixel_weight", (0, 1))
add("ImageClassifier", "log", intensity="log", scale=1.5, patch_size=(2, 3), alpha=0.1)

add("DPLClassifier", "weighted", init="random", weighted=True)
add("SRCClassifier", "omp", n_nonzero_coefs=3)
add("SRCClassifier", "omp-float32", n_nonzero_coefs=3, dtype=np.float32)
add("SRCClassifier", "lasso", alpha=0.2)
add("DKSVDClassifier", "omp", transform_alpha=None)
add("FDDLClassifier", "no-means", mean_weight=0.0)
add("SDLClassifier", "signed", positive=False)
