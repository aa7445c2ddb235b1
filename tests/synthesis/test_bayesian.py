import numpy as np
import pytest
from numpy.testing import assert_allclose

import adl
from adl.coding.bayesian import activity_threshold
from adl.metrics import atom_recovery
from tests.reference.ksvd import first_codes, sweep
from tests.reference.planted import planted, unit_atoms

pytestmark = pytest.mark.native


@pytest.mark.parametrize("masked", [False, True])
def test_one_pass_agrees_with_twin(rng, masked):
    X, start = planted(rng, 400, 16, 25, 3, snr_db=20)[0], unit_atoms(rng, 25, 16)
    mask = rng.random(X.shape) < 0.8 if masked else None
    model = adl.BayesianKSVD(n_nonzero_coefs=3, init=start, max_iter=1).fit(X, mask=mask)
    codes, gaps = first_codes(X, start, 3, mask)
    atoms, kept = start, codes
    for _ in range(2):
        atoms, kept = sweep(
            X, atoms, kept, mask=mask, thresholds=model.thresholds_, support=codes, **gaps
        )
    assert_allclose(model.components_, atoms, atol=1e-9)
    assert 0 < np.count_nonzero(kept) < np.count_nonzero(codes)


def test_estimates_match_the_source_and_the_threshold_falls_to_its_limit(rng):
    X, D, codes = planted(rng, 3000, 30, 50, 3, snr_db=20)
    model = adl.BayesianKSVD(n_nonzero_coefs=3, init=D, decay=0.5, max_iter=20, tol=0).fit(X)
    assert model.p_ == pytest.approx(1 - 3 / 50)
    assert model.signal_variance_ == pytest.approx(1, rel=0.1)
    assert model.noise_variance_ == pytest.approx((X - codes @ D).var(), rel=0.15)
    limit = activity_threshold(model.p_, model.signal_variance_, model.noise_variance_)
    assert_allclose(model.thresholds_, limit, rtol=1e-3)
    assert model.threshold_history_[0] > 1.5 * model.threshold_history_[-1]


def test_a_warm_start_continues_the_schedule(rng):
    X, D, _ = planted(rng, 500, 16, 25, 3, snr_db=20)
    model = adl.BayesianKSVD(n_nonzero_coefs=3, init=D, decay=0.3, max_iter=3, warm_start=True)
    history = model.fit(X).fit(X).threshold_history_
    assert len(history) == 6
    assert history[3] < 0.8 * history[0]


def test_needs_half_the_passes_of_ksvd_on_a_hard_problem():
    recovered = []
    for seed in range(3):
        X, D, _ = planted(np.random.default_rng(seed), 1500, 20, 50, 5, snr_db=20)
        options = {"n_components": 50, "n_nonzero_coefs": 5, "random_state": seed}
        models = adl.BayesianKSVD(max_iter=25, **options), adl.KSVD(max_iter=50, **options)
        recovered.append([atom_recovery(D, model.fit(X).components_) for model in models])
    bayesian, plain = np.mean(recovered, axis=0)
    assert bayesian >= max(0.98, plain)
