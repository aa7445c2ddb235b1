"""Patch features, dictionary pairs and kernel dictionaries."""

from functools import partial

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.preprocessing import normalize

import adl
from bench.harness import Trial
from bench.image_accuracy import SETS
from tests.reference import patch as twin

_TWIN_PATCHES = 8192  # in each of the twin's batches, so that it too works in cache


def patch_features(n_images, image_shape, dtype, order="C", **options):
    X = np.asarray(np.random.default_rng(0).random((n_images, *image_shape), dtype), order=order)
    model = adl.PatchADL(n_patches=2000, max_iter=2, random_state=0, **options).fit(X)
    area = image_shape[0] * image_shape[1]
    step = max(1, _TWIN_PATCHES // area)

    def with_numpy(select):
        batches = (X[start : start + step] for start in range(0, n_images, step))
        return np.vstack([twin.transform(model, b, select) for b in batches])

    sizes = [side * side * model.image_shape_[2] for side in model.views_[:, 0]]
    factors = [
        (np.ones((_TWIN_PATCHES // 8, size), dtype), np.ones((size, model.n_components), dtype))
        for size in sizes
    ]

    def products():
        for start in range(0, n_images * area, _TWIN_PATCHES // 8):
            for patches, atoms in factors:
                patches[: n_images * area - start] @ atoms

    return Trial(
        ours=lambda: model.transform(X),
        peers={
            "NumPy twin": partial(with_numpy, twin.top_k),
            "twin, ignoring ties": partial(with_numpy, twin.top_k_without_ties),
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


def sweep_patches(shape):
    channels = 3 if shape.n_features % 3 == 0 else 1
    height = max(1, int((shape.n_features / channels) ** 0.5) - shape.n_features % 4)
    image_shape = height, shape.n_features // channels // height, channels
    if shape.n_atoms > 512 or shape.n_samples * shape.n_features * (shape.n_atoms + 32) > 5e7:
        return None
    options = {"n_components": shape.n_atoms, "n_nonzero_coefs": shape.n_nonzero}
    return patch_features(shape.n_samples, image_shape, shape.dtype, shape.order, **options)


def sweep_pairs(shape):
    n_classes = min(shape.n_samples // 2, 2 + shape.n_nonzero % 20)
    if n_classes < 2 or shape.n_features > 800 or shape.n_samples > 20_000:
        return None
    X, y = shape.problem()[0], np.arange(shape.n_samples) % n_classes
    return pairs(X, y, X, y, int(np.clip(shape.n_atoms // n_classes, 1, min(shape.n_features, 60))))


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
SWEEP = {
    "PatchADL.transform": sweep_patches,
    "DPLClassifier": sweep_pairs,
    "KernelADL.transform": lambda s: kernel_codes(s.problem()[0], s.n_atoms, s.n_nonzero),
}
