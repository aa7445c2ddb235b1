"""Patch features, dictionary pairs and kernel dictionaries."""

from functools import partial

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.preprocessing import normalize

import adl
from bench.harness import Trial
from bench.image_accuracy import SETS
from bench.twins import PlainPatchADL
from tests.reference import patch as twin

_BATCH = 1024  # patches in each of the floor's products, so that it works in cache


def patch_features(n_images, image_shape, dtype):
    X = np.random.default_rng(0).random((n_images, *image_shape), dtype)
    model = adl.PatchADL(n_patches=2000, max_iter=2, random_state=0).fit(X)
    area = image_shape[0] * image_shape[1]
    sizes = [side * side * model.image_shape_[2] for side in model.views_[:, 0]]
    factors = [
        (np.ones((_BATCH, size), dtype), np.ones((size, model.n_components), dtype))
        for size in sizes
    ]

    def products():
        for start in range(0, n_images * area, _BATCH):
            for patches, atoms in factors:
                patches[: n_images * area - start] @ atoms

    return Trial(
        ours=lambda: model.transform(X),
        peers={
            "NumPy twin": partial(PlainPatchADL(model, twin.top_k).transform, X),
            "twin, ignoring ties": partial(PlainPatchADL(model).transform, X),
        },
        floor=products,
        quality=lambda features: features.sum(dtype=float) / n_images,
        quality_name="l1 norm",
    )


def pairs(X, y, new, truth, n_atoms):
    def with_dictlearn():
        from dictlearn.classification import DPLClassifier

        return DPLClassifier(n_atoms, random_state=0).fit(X, y).predict(new)

    X, new = normalize(X), normalize(new)
    return Trial(
        ours=lambda: adl.DPLClassifier(n_atoms).fit(X, y).predict(new),
        peers={"dictlearn": with_dictlearn},
        quality=lambda labels: 100 * np.mean(labels == truth),
        quality_name="accuracy",
    )


def real_pairs(name, n_atoms):
    return pairs(*SETS[name][0](), n_atoms)


def kernel_codes(X, n_atoms, k):
    count = min(len(X), 500)
    model = adl.KernelADL(n_atoms, n_nonzero_coefs=k, max_iter=1, random_state=0).fit(X[:2000])
    mapping = Nystroem(gamma=model.gamma_, n_components=count, random_state=0).fit(X)
    W = model.components_.astype(X.dtype)
    return Trial(
        ours=lambda: model.transform(X),
        peers={"Nystroem + NumPy": lambda: twin.top_k_without_ties(mapping.transform(X) @ W.T, k)},
        floor=lambda: X @ mapping.components_.T @ W.T,
    )


def usps_kernel_codes(dtype):
    return kernel_codes(SETS["usps"][0]().X_train.astype(dtype), 500, 50)


CASES = {
    **{
        f"patch features of {n} images {'x'.join(map(str, shape))}, {dtype}": partial(
            patch_features, n, shape, dtype
        )
        for n, shape in [(1000, (16, 16)), (500, (28, 28)), (300, (32, 32, 3)), (2, (375, 500, 3))]
        for dtype in ("float32", "float64")
    },
    "DPL fit and predict, USPS, 30 atoms": partial(real_pairs, "usps", 30),
    "DPL fit and predict, Yale B, 10 atoms": partial(real_pairs, "yaleb10", 10),
    **{f"kernel codes, USPS, {d}": partial(usps_kernel_codes, d) for d in ("float32", "float64")},
}
