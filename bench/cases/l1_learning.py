"""Learning with an l1 penalty. Our side always has its default settings."""

from functools import cache, partial

import imageio.v3 as iio
import numpy as np
from sklearn.decomposition import MiniBatchDictionaryLearning
from sklearn.preprocessing import normalize

import adl
from bench.cases.synthesis import barbara, spams
from bench.harness import Trial, data_path

N_SEEDS = 10


def objective(X, atoms, alpha, positive=False):
    codes = adl.lasso(X, atoms, alpha=alpha, positive=positive)
    return (np.sum((X - codes @ atoms) ** 2) / 2 + alpha * abs(codes).sum()) / len(X)


def train_dl(X, n_atoms, alpha, positive=False):
    options = {"K": n_atoms, "lambda1": alpha, "posAlpha": positive, "posD": positive}
    repeats = 3 if positive else 1
    return spams("trainDL", X, iter=1000, batchsize=512, verbose=False, repeats=repeats, **options)


def unit_patches(n_atoms):
    X, held_out = np.split(normalize(barbara(110_000)), [100_000])
    ours = adl.DictionaryLearning(n_atoms, alpha=0.15, random_state=0)
    peer = MiniBatchDictionaryLearning(n_atoms, alpha=0.15, random_state=0)
    return Trial(
        ours=lambda: ours.fit(X).components_,
        peers={
            "spams.trainDL": train_dl(X, n_atoms, 0.15),
            "scikit-learn": lambda: peer.fit(X).components_,
        },
        quality=lambda atoms: objective(held_out, atoms, 0.15),
        quality_name="held-out objective",
    )


@cache
def tissue():
    """The optical densities of the pixels that are darker than glass."""
    pixels = iio.imread(data_path("stained_tissue.png"), mode="RGB").reshape(-1, 3).clip(1) / 255
    return -np.log(pixels[pixels.mean(axis=1) < 0.8])


@cache
def samson(unit=True):
    cube = np.load(data_path("samson.npz"))["cube"].astype(float)
    pixels = cube.reshape(-1, cube.shape[-1])
    return normalize(pixels) if unit else pixels


def endmember_angle(atoms):
    reference = normalize(np.load(data_path("samson.npz"))["endmembers"])
    return np.degrees(np.arccos((reference @ normalize(atoms).T).max(axis=1))).mean()


def positive(samples, n_atoms, alpha, judge=None):
    """The time is that of seed 0, and the quality that of the worst of ten seeds."""
    X = samples()
    model = adl.DictionaryLearning(n_atoms, alpha=alpha, positive_code=True, positive_dict=True)
    measure = judge or partial(objective, X, alpha=alpha, positive=True)

    def fit(seed):
        return model.set_params(random_state=seed).fit(X)

    def quality(result):
        if result is not model:
            return measure(result)
        return max(measure(fit(seed).components_) for seed in range(N_SEEDS))

    return Trial(
        ours=partial(fit, 0),
        peers={"spams.trainDL": train_dl(X, n_atoms, alpha, positive=True)},
        quality=quality,
        quality_name="degrees from the reference" if judge else "objective",
    )


CASES = {
    **{f"unit patches, {n} atoms": partial(unit_patches, n) for n in (100, 256)},
    "stains": partial(positive, tissue, 2, 0.1),
    "Samson": partial(positive, samson, 3, 0.1),
    "Samson's endmembers": partial(positive, samson, 3, 0.1, endmember_angle),
    "Samson, raw": partial(positive, partial(samson, False), 3, 0.01),
}
