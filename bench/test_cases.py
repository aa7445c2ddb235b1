"""Our side of each case under pytest-benchmark: pytest bench"""

import pytest

from bench.harness import Unavailable, all_cases

CASES = all_cases()


@pytest.mark.parametrize("name", CASES)
def test_speed(benchmark, name):
    try:
        trial = CASES[name]()
    except Unavailable as reason:
        pytest.skip(str(reason))
    benchmark.group = name.partition(":")[0]
    assert benchmark(trial.ours) is not None
