import numpy as np

import adl
from tests.contract import Coder, Model


def masked_omp(X, D, unit, **options):
    return adl.omp(X, D, n_nonzero_coefs=3, mask=np.arange(np.shape(D)[1]) != 2, **options)


def weighted_lasso(X, D, unit, **options):
    return adl.lasso(X, D, alpha=unit * np.linspace(0.3, 1, np.shape(D)[0]), **options)


CODERS = [
    Coder("omp", lambda X, D, unit, **o: adl.omp(X, D, n_nonzero_coefs=3, **o)),
    Coder("ols", lambda X, D, unit, **o: adl.omp(X, D, max_residual=unit, selection="ols", **o)),
    Coder("masked omp", masked_omp),
    Coder("lasso", lambda X, D, unit, **o: adl.lasso(X, D, alpha=0.5 * unit, **o)),
    Coder("positive", lambda X, D, unit, **o: adl.lasso(X, D, alpha=unit, positive=True, **o)),
    Coder("elastic net", lambda X, D, unit, **o: adl.lasso(X, D, alpha=unit, l2_weight=0.5, **o)),
    Coder("weighted", weighted_lasso),
    Coder("nnls", lambda X, D, unit, **o: adl.nnls(X, D, **o)),
    Coder("positive omp", lambda X, D, unit, **o: adl.omp(X, D, positive=True, **o)),
    Coder("positive basis", lambda X, D, unit, **o: adl.basis_pursuit(X, D, positive=True, **o)),
    Coder("basis pursuit", lambda X, D, unit, **o: adl.basis_pursuit(X, D, **o)),
    Coder("bounded", lambda X, D, unit, **o: adl.basis_pursuit(X, D, max_residual=unit, **o)),
    Coder("bayesian", lambda X, D, unit, **o: adl.bayesian_pursuit(X, D, noise_std=unit / 3, **o)),
]

ATOMS = np.random.default_rng(0).standard_normal((24, 16))
CODERS.append(
    Coder(
        "SparseCoder",
        lambda X, D, unit, **o: adl.SparseCoder(D, sparse_output=True, **o).transform(X),
    )
)

ESTIMATORS = [
    Model("KSVD", lambda unit: adl.KSVD(6, max_iter=5)),
    Model("exact", lambda unit: adl.KSVD(6, max_residual=unit, update="exact", max_iter=3)),
    Model("K-means", lambda unit: adl.KSVD(4, fixed_coefficient=True, max_iter=5)),
    Model("BayesianKSVD", lambda unit: adl.BayesianKSVD(6, max_residual=unit, max_iter=5)),
    Model("MiniBatchKSVD", lambda unit: adl.MiniBatchKSVD(6, max_residual=unit, max_iter=2)),
    Model("DictionaryLearning", lambda unit: adl.DictionaryLearning(6, max_iter=2)),
    Model(
        "positive DictionaryLearning",
        lambda unit: adl.DictionaryLearning(
            3, alpha=unit / 2, l2_weight=0.1, positive_code=True, positive_dict=True, max_iter=2
        ),
    ),
    # scikit-learn's checks vary the number of features; test_sparse_coder.py runs them
    Model("SparseCoder", lambda unit: adl.SparseCoder(ATOMS, alpha=unit), excused_checks=None),
]
