import adl
from tests.contract import Model

ESTIMATORS = [
    Model("ADLClassifier", lambda unit: adl.ADLClassifier(24, max_iter=3)),
    Model(
        "SparseCodeClassifier",
        lambda unit: adl.SparseCodeClassifier(
            adl.ADL(24, n_nonzero_coefs=16, max_iter=3, sparse_output=True), kernel="linear"
        ),
    ),
]
