"""What holds for every synthesis coder."""

import sys
from functools import partial

import numpy as np
import pytest

import adl
from adl._core.threads import parallel as threads

pytestmark = pytest.mark.native
LONG = {
    "omp": partial(adl.omp, n_nonzero_coefs=600),
    "ols": partial(adl.omp, n_nonzero_coefs=600, selection="ols"),
    "lasso": partial(adl.lasso, alpha=0.01),
    "basis_pursuit": partial(adl.basis_pursuit, max_residual=0.01),
    "bayesian_pursuit": partial(adl.bayesian_pursuit, noise_std=0.001),
}


@pytest.mark.parametrize("name", LONG)
@pytest.mark.parametrize("n_samples", [1, 40])
def test_ctrl_c_reaches_the_middle_of_a_chunk(rng, monkeypatch, name, n_samples):
    def interrupt():
        if sys._getframe(1).f_code is not threads.for_each.__code__:
            raise KeyboardInterrupt

    monkeypatch.setattr(threads, "stop_if_asked", interrupt)
    X, D = rng.standard_normal((n_samples, 600)), rng.standard_normal((1200, 600))
    with pytest.raises(KeyboardInterrupt):
        LONG[name](X, D, n_jobs=1)


@pytest.mark.parametrize(
    "code",
    [partial(adl.basis_pursuit, max_residual=1), partial(adl.bayesian_pursuit, noise_std=0.01)],
    ids=["basis_pursuit", "bayesian_pursuit"],
)
def test_the_rounding_of_float32_atoms_is_not_taken_for_rank(rng, code):
    for rank in rng.integers(2, 6, 300):
        D = (rng.standard_normal((60, rank)) @ rng.standard_normal((rank, 12))).astype(np.float32)
        codes = code(rng.standard_normal((20, 12), np.float32), D)
        assert abs(codes).max() < 1000
