import os
import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.register_profile("thorough", deadline=None, max_examples=2000, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_dir():
    if "ADL_DATA" not in os.environ:
        pytest.skip("set ADL_DATA to run the tests on real data")
    return Path(os.environ["ADL_DATA"])


def load_split(path):
    with np.load(path) as data:
        return tuple(data[name] for name in ("X_train", "y_train", "X_test", "y_test"))


@pytest.fixture(scope="session")
def usps(data_dir):
    return load_split(data_dir / "usps.npz")


@pytest.fixture(scope="session")
def yaleb(data_dir):
    return load_split(data_dir / "yaleb10.npz")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def ctrl_c():
    """A process started in the background ignores SIGINT."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)
