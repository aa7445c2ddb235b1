"""What ``tol``, ``callback`` and Ctrl-C do to every estimator that learns in passes."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError

import adl
from adl._estimator import iteration
from tests.contract.test_estimators import MODELS, build, labelled, output


@pytest.fixture(
    params=[case for case in MODELS if "callback" in case.build(1).get_params()],
    ids=lambda case: case.name,
)
def case(request):
    return request.param


def learner(case, **options):
    return build(case, **{"max_iter": 8, "tol": 0} | options)


def after_two(model):
    return model.n_iter_ == 2


def fail_after(n_passes, error, monkeypatch):
    """Raise when the next pass has done all its work, but does not count yet."""

    class Bar:
        left = n_passes

        def __enter__(self):
            return self

        def __exit__(self, *_):
            pass

        def update(self):
            self.left -= 1
            if self.left < 0:
                raise error

    monkeypatch.setattr(iteration, "progress_bar", lambda *_: Bar())


def test_a_callback_sees_each_pass_and_changes_nothing(case):
    X, y = labelled(case)
    seen = []
    watched = learner(case, callback=lambda m: seen.append((m.n_iter_, output(m, X)))).fit(X, y)
    plain = learner(case).fit(X, y)
    assert [n for n, _ in seen] == list(range(1, plain.n_iter_ + 1))
    assert_array_equal(watched.objective_, plain.objective_)
    assert_array_equal(seen[-1][1], output(plain, X))


def test_a_true_result_stops_the_fit(case):
    model = learner(case, callback=after_two).fit(*labelled(case))
    assert model.n_iter_ == len(model.objective_) == 2


def test_ctrl_c_leaves_the_passes_finished(case, monkeypatch):
    X, y = labelled(case)
    stopped, model = learner(case, callback=after_two).fit(X, y), learner(case)
    per_pass = -(-len(X) // (getattr(model, "batch_size", None) or len(X)))
    fail_after(2 * per_pass, KeyboardInterrupt, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert vars(model).keys() == vars(stopped).keys()
    for name, value in vars(stopped).items():
        if name.endswith("_") and isinstance(value, np.ndarray | float | int):
            assert_array_equal(getattr(model, name), value, name)
    assert_array_equal(output(model, X), output(stopped, X))


def test_ctrl_c_in_the_first_pass_changes_nothing(case, monkeypatch):
    X, y = labelled(case)
    model = learner(case)
    fail_after(0, KeyboardInterrupt, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        output(model, X)


def test_any_other_error_leaves_the_model_as_it_was(case):
    X, y = labelled(case)
    model = learner(case).fit(X, y)
    before = copy.deepcopy(model)
    with pytest.raises(ZeroDivisionError):
        model.set_params(callback=lambda m: after_two(m) and 1 / 0).fit(X**2, y)
    assert_array_equal(model.objective_, before.objective_)
    assert_array_equal(output(model, X), output(before, X))


def test_a_model_is_saved_without_its_callback(case, tmp_path):
    X, y = labelled(case)
    model = learner(case, callback=lambda m: adl.save(m, tmp_path / "m.adl")).fit(X, y)
    loaded = adl.load(tmp_path / "m.adl")
    assert loaded.callback is None
    assert model.callback is not None
    assert_array_equal(output(loaded, X), output(model, X))


def test_a_loose_tol_stops_at_the_first_calm_passes(case):
    model = learner(case, tol=1e9).fit(*labelled(case))
    assert model.n_iter_ in (2, 4)


def test_a_callback_must_be_callable(case):
    with pytest.raises(ValueError, match="callback"):
        learner(case, callback="print").fit(*labelled(case))
