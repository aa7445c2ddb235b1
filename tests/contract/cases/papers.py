import adl
from tests.contract import Model

ESTIMATORS = [
    Model("SRCClassifier", lambda unit: adl.SRCClassifier()),
    Model(
        "SRCClassifier by OMP",
        lambda unit: adl.SRCClassifier(n_nonzero_coefs=1, preprocess="affine"),
    ),
    Model("DKSVDClassifier", lambda unit: adl.DKSVDClassifier(24, max_iter=2)),
    Model("FDDLClassifier", lambda unit: adl.FDDLClassifier(6, max_iter=2)),
    Model("DLSIClassifier", lambda unit: adl.DLSIClassifier(6, max_iter=2)),
    Model("SDLClassifier", lambda unit: adl.SDLClassifier(24, max_iter=2)),
]
