"""The contenders of Shekhar et al.'s tables, each with the paper's accuracy if it has one.

Settings are the paper's, the defaults, or chosen by validation on the training data.
"""

from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer

import adl
from adl._estimator.validation import as_generator
from adl._numeric.linalg import orthonormalised

SEED = {"random_state": 0}
ATOMS, KEPT = 900, 600  # Table 1
FEW_ATOMS, FEW_KEPT = 300, 10  # Table 2


def svm(coder):
    return adl.SparseCodeClassifier(coder, **SEED)


def unlearned(n_atoms, n_kept):
    """Analysis codes over a random tight frame."""

    def encode(X):
        W = orthonormalised(as_generator(0).standard_normal((n_atoms, X.shape[1])))
        return adl.analysis_encode(X, W, n_nonzero_coefs=n_kept).toarray()

    return FunctionTransformer(encode)


def ksvd(n_atoms, n_kept):
    return adl.KSVD(n_atoms, n_nonzero_coefs=n_kept, max_iter=10, **SEED)


def digit_fddl():
    return adl.FDDLClassifier(30, transform_alpha=0.1, **SEED)


def digit_methods():
    as_printed = {"n_nonzero_coefs": KEPT, "whiten": False, **SEED}
    return [
        ("ADL-SVM", adl.ADLClassifier(ATOMS, **as_printed), 94.5),
        ("ADL-SVM, λ = 0.1", adl.ADLClassifier(ATOMS, logdet_weight=0.1, **as_printed), 94.5),
        ("KSVD-SVM, 40 atoms, 30 kept", svm(ksvd(40, 30)), 92.1),
        (f"KSVD-SVM, {FEW_ATOMS} atoms, {FEW_KEPT} kept", svm(ksvd(FEW_ATOMS, FEW_KEPT)), 92.1),
        ("FDDL-SVM", svm(digit_fddl()), 94.7),
        ("SDL-G", adl.SDLClassifier(**SEED), 93.3),
        ("DLSI", adl.DLSIClassifier(**SEED), 96.0),
        ("SRC", adl.SRCClassifier(), None),
        ("D-KSVD", adl.DKSVDClassifier(**SEED), None),
        ("FDDL", adl.FDDLClassifier(**SEED), None),
        ("SVM on the pixels", svm("passthrough"), None),
        ("SVM on an unlearned dictionary", svm(unlearned(ATOMS, KEPT)), None),
    ]


def face_methods(n_samples, n_features):
    """The paper's figures are for AR."""

    def whitened(model):
        axes = PCA(min(150, n_samples // 2, n_features), whiten=True, **SEED)
        return make_pipeline(Normalizer(), axes, Normalizer(), model)

    return [
        ("ADL-SVM", adl.ADLClassifier(**SEED), 87.7),
        ("KSVD-SVM", svm(ksvd(300, 30)), 88.0),
        ("KSVD-SVM, whitened", whitened(svm(ksvd(300, 30))), 88.0),
        ("FDDL-SVM", svm(adl.FDDLClassifier(**SEED)), 88.2),
        ("D-KSVD", adl.DKSVDClassifier(**SEED), 85.4),
        ("SRC", adl.SRCClassifier(), 88.8),
        ("SRC, not whitened", adl.SRCClassifier(alpha=0.003, preprocess="unit"), 88.8),
        ("FDDL", adl.FDDLClassifier(**SEED), None),
        ("DLSI", adl.DLSIClassifier(**SEED), None),
        ("SDL-G", adl.SDLClassifier(**SEED), None),
        ("SVM on the pixels", svm("passthrough"), None),
        ("SVM on the pixels, whitened", whitened(svm("passthrough")), None),
        ("SVM on an unlearned dictionary, whitened", whitened(svm(unlearned(300, 263))), None),
    ]
