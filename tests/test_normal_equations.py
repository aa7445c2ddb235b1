import numpy as np
import pytest
from numpy.testing import assert_allclose

from adl._numeric import normal_equations as _normal_equations
from adl._numeric.normal_equations import cholesky, inverse, lower_gram, solve


@pytest.mark.parametrize("prompt_size", [20, 100], ids=["in tiles", "whole"])
def test_factors_invert_and_solve(prompt_size, rng, monkeypatch):
    for name, size in {"_PROMPT_SIZE": prompt_size, "_GRAM_TILE": 16, "_CHOLESKY_TILE": 9}.items():
        monkeypatch.setattr(_normal_equations, name, size)
    A, right = rng.random((4000, 50)), rng.random((50, 9000))
    factor = cholesky(lower_gram(A, 2), 2)
    assert_allclose(inverse(factor, 2) @ (A.T @ A), np.eye(50), atol=1e-10)
    assert_allclose(A.T @ A @ solve(factor, right), right, atol=1e-10)
    assert cholesky(-np.eye(50), 2) is None
