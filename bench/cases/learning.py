"""Learning synthesis dictionaries."""

from functools import partial

import adl
from bench.cases.synthesis import affordable, barbara, rms_residual, spams
from bench.harness import Trial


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


def swept_ksvd(shape):
    """Three passes, beside SPAMS's learner on as many samples."""
    shape = affordable(shape, shape.n_features // 2)
    if not shape or shape.n_samples < shape.n_atoms:
        return None
    X, (n, _, n_atoms, k) = shape.problem()[0], shape[:4]
    batch = min(n, 512)
    options = {"K": n_atoms, "iter": 3 * n // batch, "batchsize": batch, "verbose": False}
    return Trial(
        ours=lambda: adl.KSVD(n_atoms, n_nonzero_coefs=k, max_iter=3, random_state=0).fit(X),
        peers={"spams.trainDL": spams("trainDL", X, mode=3, lambda1=k, **options)},
    )


SWEEP = {
    "KSVD.fit": swept_ksvd,
}
CASES = {
    "KSVD, 3 passes": ksvd_passes,
    "KSVD to trainDL's error": partial(against_train_dl, adl.KSVD, 6),
    "MiniBatchKSVD to trainDL's error": partial(against_train_dl, adl.MiniBatchKSVD, 2),
}
