import numpy as np
import pytest

from adl._core.threads import budget as thread_budget
from adl._core.threads import cgroups
from adl._estimator.validation import check_memory

HALF = str(2**29)
LIMITED = {  # to half a GiB and three cores
    "container": ("0::/", {"memory.max": HALF, "cpu.max": "300000 100000"}),
    "own group": (
        "0::/user.slice/a:b.scope",
        {"user.slice/a:b.scope/memory.max": HALF, "user.slice/a:b.scope/cpu.max": "25000 10000"},
    ),
    "ancestors": (
        "0::/slurm/job/step",
        {
            "slurm/job/step/memory.max": "max",
            "slurm/job/step/cpu.max": "max 100000",
            "slurm/job/memory.max": HALF,
            "slurm/job/cpu.max": "800000 100000",
            "slurm/memory.max": str(2**40),
            "slurm/cpu.max": "300000 100000",
            "slurm/other/memory.max": "1",
        },
    ),
    "version 1": (
        "4:memory:/job/step\n3:cpuset:/other\n2:cpu,cpuacct:/task\n0::/",
        {
            "memory/job/memory.limit_in_bytes": HALF,
            "cpu/task/cpu.cfs_quota_us": "300000",
            "cpu/task/cpu.cfs_period_us": "100000",
            "cpu/other/cpu.max": "1 100000",
            "cpu/cpu.cfs_quota_us": "-1",
            "cpu/cpu.cfs_period_us": "100000",
        },
    ),
    "host's names in a container": (
        "4:memory:/docker/abc\n2:cpu:/docker/abc",
        {
            "memory/memory.limit_in_bytes": HALF,
            "cpu/cpu.cfs_quota_us": "300000",
            "cpu/cpu.cfs_period_us": "100000",
        },
    ),
}


@pytest.fixture
def mount(tmp_path, monkeypatch):
    monkeypatch.setattr(cgroups, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(cgroups, "_MOUNT", tmp_path)
    monkeypatch.setattr("os.cpu_count", lambda: 96)
    thread_budget._cores.cache_clear()
    yield tmp_path
    thread_budget._cores.cache_clear()


@pytest.mark.parametrize(("membership", "files"), LIMITED.values(), ids=LIMITED)
def test_the_tightest_limit_counts(membership, files, mount):
    for name, text in (files | {"membership": membership}).items():
        (mount / name).parent.mkdir(parents=True, exist_ok=True)
        (mount / name).write_text(text + "\n")
    assert thread_budget._cores() == 3
    check_memory((2**29,), np.uint8, "It")
    with pytest.raises(MemoryError, match=r"has 0\.5 GiB"):
        check_memory((2**29 + 1,), np.uint8, "It")


@pytest.mark.usefixtures("mount")
def test_without_cgroups_the_machine_is_the_limit():
    assert thread_budget._cores() == 96
    check_memory((2**29 + 1,), np.uint8, "It")
