import numpy as np

import adl
from tests.contract import Coder


def masked_omp(X, D, unit, **options):
    return adl.omp(X, D, n_nonzero_coefs=3, mask=np.arange(np.shape(D)[1]) != 2, **options)


CODERS = [
    Coder("omp", lambda X, D, unit, **o: adl.omp(X, D, n_nonzero_coefs=3, **o)),
    Coder("ols", lambda X, D, unit, **o: adl.omp(X, D, max_residual=unit, selection="ols", **o)),
    Coder("masked omp", masked_omp),
    Coder("lasso", lambda X, D, unit, **o: adl.lasso(X, D, alpha=0.5 * unit, **o)),
    Coder("positive", lambda X, D, unit, **o: adl.lasso(X, D, alpha=unit, positive=True, **o)),
    Coder("basis pursuit", lambda X, D, unit, **o: adl.basis_pursuit(X, D, **o)),
    Coder("bounded", lambda X, D, unit, **o: adl.basis_pursuit(X, D, max_residual=unit, **o)),
    Coder("bayesian", lambda X, D, unit, **o: adl.bayesian_pursuit(X, D, noise_std=unit / 3, **o)),
]
