import adl
from tests.contract import Coder, Model

CODERS = [
    Coder("top-k", lambda X, W, unit, **o: adl.analysis_encode(X, W, n_nonzero_coefs=3, **o)),
    Coder("soft", lambda X, W, unit, **o: adl.analysis_encode(X, W, alpha=0.5 * unit, **o)),
]

ESTIMATORS = [
    Model("ADL", lambda unit: adl.ADL(20, n_nonzero_coefs=1, max_iter=5)),
    Model("ADL soft", lambda unit: adl.ADL(alpha=0.5 * unit, init="pca", max_iter=5)),
]
