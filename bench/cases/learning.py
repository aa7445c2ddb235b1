"""Learning synthesis dictionaries."""

from functools import partial

import numpy as np
from sklearn.cluster import KMeans

import adl
from bench.cases.synthesis import affordable, barbara, rms_residual, spams
from bench.harness import Trial
from tests.reference import ksvd as twin


def learning(ours, peers):
    """Each contender returns atoms, judged by OMP's error in grey levels."""
    X = barbara()
    return Trial(
        ours=lambda: ours.fit(X).components_,
        peers=peers,
        quality=lambda D: 255 * rms_residual(X, D, adl.omp(X, D, n_nonzero_coefs=8)),
        quality_name="coding error",
    )


def ksvd_passes(n_passes=3):
    def dictlearn():
        from dictlearn import DictionaryLearning

        peer = DictionaryLearning(256, n_nonzero_coefs=8, max_iter=n_passes, random_state=0)
        return peer.fit(barbara()).components_

    ours = adl.KSVD(256, n_nonzero_coefs=8, max_iter=n_passes, random_state=0)
    return learning(ours, {"dictlearn": dictlearn})


def against_train_dl(learner, n_passes):
    """SPAMS learns with the OMP that judges it (mode 3), which is its faster way to this error."""
    peer = spams(
        "trainDL", barbara(), K=256, mode=3, lambda1=8, iter=400, batchsize=512, verbose=False
    )
    ours = learner(256, n_nonzero_coefs=8, max_iter=n_passes, random_state=0)
    return learning(ours, {"spams.trainDL": peer})


def swept_fit(shape, learner=adl.KSVD, method="fit", masked=False, bounded=False, **options):
    """Three passes beside SPAMS's learner on as many samples.

    One pass for partial_fit; under a mask, where SPAMS can only code; and for the exact update,
    whose peer is that step alone in NumPy.
    """
    shape = affordable(shape, shape.n_features // 2)
    if not shape or shape.n_samples < shape.n_atoms:
        return None
    (X, D), (n, d, n_atoms, k) = shape.problem(), shape[:4]
    exact = options.get("update") == "exact"
    if exact and n * n_atoms**2 * d > 3e10:
        return None
    mask = np.random.default_rng(0).random(X.shape) < 0.7 if masked else None
    passes, batch = 1 if masked or exact or method != "fit" else 3, min(n, 512)
    theirs = {"K": n_atoms, "iter": passes * n // batch, "batchsize": batch, "verbose": False}
    options |= {"n_nonzero_coefs": k, "max_iter": passes, "random_state": 0}
    if bounded:
        options["max_residual"] = 0.8 * d**0.5
    peer = spams("trainDL", X, mode=3, lambda1=k, **theirs)
    if masked:
        peer = spams("ompMask", X, D, mask, L=k)
    if exact:
        peer = partial(twin.sweep, X, D, adl.omp(X, D, n_nonzero_coefs=k).toarray(), exact=True)
    return Trial(
        ours=lambda: getattr(learner(n_atoms, **options), method)(X, mask=mask),
        peers={"peer": peer},
        floor=lambda: [X @ D.T for _ in range(passes)],
    )


def swept_k_means(shape, method):
    if shape.n_samples < shape.n_atoms:
        return None
    X, D = shape.problem()
    options = {"init": np.array(X[: len(D)]), "max_iter": 3, "tol": 0}
    ours = adl.KSVD(fixed_coefficient=True, sparse_output=True, **options).fit(X)
    peer = KMeans(len(D), n_init=1, **options).fit(X)
    return Trial(
        ours=lambda: getattr(ours, method)(X),
        peers={"scikit-learn": lambda: peer.fit(X) if method == "fit" else peer.predict(X)},
        floor=lambda: [X @ D.T for _ in range(3 if method == "fit" else 1)],
    )


def swept_coding(shape, inverse, sparse):
    """All three learners share these methods."""
    if not (shape := affordable(shape, shape.n_features // 2)):
        return None
    (X, D), k = shape.problem(), shape.n_nonzero
    model = adl.KSVD(n_nonzero_coefs=k, init=D, max_iter=1, sparse_output=sparse).fit(X[:1])
    D, codes = model.components_, model.transform(X)
    if inverse:
        return Trial(lambda: model.inverse_transform(codes), {"NumPy": lambda: codes @ D})
    return Trial(lambda: model.transform(X), {"spams": spams("omp", X, D, L=k)}, lambda: X @ D.T)


SWEEP = {
    "KSVD.fit": swept_fit,
    "KSVD.fit, ols": partial(swept_fit, selection="ols"),
    "KSVD.fit, exact": partial(swept_fit, update="exact"),
    "KSVD.fit, bounded": partial(swept_fit, bounded=True),
    "KSVD.fit, masked": partial(swept_fit, masked=True),
    "BayesianKSVD.fit": partial(swept_fit, learner=adl.BayesianKSVD),
    "MiniBatchKSVD.fit": partial(swept_fit, learner=adl.MiniBatchKSVD),
    "MiniBatchKSVD.partial_fit": partial(
        swept_fit, learner=adl.MiniBatchKSVD, method="partial_fit"
    ),
    **{
        f"K-means {method}": partial(swept_k_means, method=method)
        for method in ("fit", "transform")
    },
    **{
        f"{'inverse_' * inverse}transform{', sparse' * sparse}": partial(
            swept_coding, inverse=inverse, sparse=sparse
        )
        for inverse in (False, True)
        for sparse in (False, True)
    },
}
CASES = {
    "KSVD, 3 passes": ksvd_passes,
    "KSVD to trainDL's error": partial(against_train_dl, adl.KSVD, 6),
    "MiniBatchKSVD to trainDL's error": partial(against_train_dl, adl.MiniBatchKSVD, 2),
}
