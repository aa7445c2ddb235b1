from copy import deepcopy
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning

import adl
from adl._core import kernels
from adl.classify.synthesis.class_coding import class_errors
from adl.classify.synthesis.class_learning import Misfit
from adl.coding.by_size.many_atoms import WorkingSetLasso
from tests.reference import class_objectives as reference
from tests.reference.planted import unit_atoms

pytestmark = pytest.mark.native
sizes = st.integers(1, 40)


def problem(seed, n_samples, n_features, n_atoms):
    rng = np.random.default_rng(seed)
    Z = rng.standard_normal((n_samples, n_atoms)) * (
        rng.random((n_samples, n_atoms)) < rng.random()
    )
    return unit_atoms(rng, n_samples, n_features), Z, unit_atoms(rng, n_atoms, n_features)


@given(st.integers(0, 999), sizes, sizes, sizes, st.integers(1, 9), st.sampled_from(["f4", "f8"]))
def test_class_errors(seed, n_samples, n_features, n_atoms, per_class, dtype):
    X, Z, D = (A.astype(dtype) for A in problem(seed, n_samples, n_features, n_atoms))
    owners = np.arange(n_atoms) // per_class
    expected = reference.class_errors(X, Z, D, owners)
    tolerance = 200 * np.finfo(dtype).eps * (1 + expected.max())
    assert_allclose(class_errors(X, csr_array(Z), D, owners), expected, atol=tolerance, rtol=0)


@given(st.integers(0, 999), sizes, sizes, sizes)
def test_atom_sweep(seed, n_samples, n_features, n_atoms):
    X, Z, D = problem(seed, n_samples, n_features, n_atoms)
    misfit = Misfit.of(X, csr_array(Z))
    moved = misfit.lowered(D)
    assert_allclose(moved, reference.sweep(Z.T @ Z, Z.T @ X, D), atol=1e-7)
    assert misfit.value(moved) == pytest.approx(reference.energy(X - Z @ moved) / 2, abs=1e-9)
    assert misfit.value(moved) <= misfit.value(D) + 1e-9


@given(
    st.integers(0, 999),
    sizes,
    st.integers(1, 600),
    st.floats(1e-3, 0.9),
    st.sampled_from(["f4", "f8"]),
)
def test_working_set_lasso_is_optimal(seed, n_features, n_atoms, alpha, dtype):
    X, _, D = problem(seed, 5, n_features, n_atoms)
    D[1::7], D[3::50], X[0], X[1] = -D[0], 0, 0, D[0]
    Z = WorkingSetLasso(D.astype(dtype), alpha, seed % 5)(X.astype(dtype)).toarray()
    correlations, slack = (X - Z @ D) @ D.T, 1e-5 if dtype == "f8" else 1e-3
    assert abs(correlations).max() <= alpha + slack
    assert_allclose(correlations[Z != 0], alpha * np.sign(Z[Z != 0]), atol=slack)


LASSO_USERS = {
    "lasso_costs": ("class_costs", lambda: adl.DLSIClassifier(max_iter=1), 200),
    "supervised_costs": ("class_costs", lambda: adl.SDLClassifier(max_iter=1), 200),
    "improve": ("working_set", adl.SRCClassifier, 1500),
}


def lasso_call(name, rng, monkeypatch):
    """The kernel that a prediction calls, and its arguments. It is made to report one failure."""
    module, build, n_samples = LASSO_USERS[name]
    module, calls = getattr(kernels, module), []
    kernel, X = getattr(module, name), rng.standard_normal((n_samples, 100))
    model = build().set_params(alpha=0.001, preprocess="unit").fit(X, np.arange(n_samples) % 2)
    monkeypatch.setattr(
        module, name, lambda *given: calls.append(deepcopy(given)) or kernel(*given) + 1
    )
    with pytest.warns(ConvergenceWarning, match="not optimal"):
        model.predict(rng.standard_normal((2, 100)))
    return kernel, list(calls[0])


@pytest.mark.parametrize("name", LASSO_USERS)
def test_lassos_report_non_convergence_and_let_ctrl_c_in(name, rng, monkeypatch):
    kernel, given = lasso_call(name, rng, monkeypatch)
    assert kernel(*given) == 0

    if name == "improve":
        given[5], given[6] = np.zeros(20_000, np.intp), np.tile(given[6][:1], (20_000, 1))
        given[9][:], given[10][:], given[-1] = 0, -np.inf, np.empty(20_000, np.uint8)
    else:
        given[0], given[-1] = (np.concatenate([given[i]] * 5000) for i in (0, -1))
    monkeypatch.setattr(
        "adl._core.threads.parallel.stop_if_asked", Mock(side_effect=KeyboardInterrupt)
    )
    with pytest.raises(KeyboardInterrupt):
        kernel(*given)
