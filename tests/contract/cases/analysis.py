import adl
from tests.contract import Coder

CODERS = [
    Coder("top-k", lambda X, W, unit, **o: adl.analysis_encode(X, W, n_nonzero_coefs=3, **o)),
    Coder("soft", lambda X, W, unit, **o: adl.analysis_encode(X, W, alpha=0.5 * unit, **o)),
]
