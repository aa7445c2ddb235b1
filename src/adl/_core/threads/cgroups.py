"""The memory and processor limits that a container, Slurm or systemd puts on this process."""

import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_MEMBERSHIP = Path("/proc/self/cgroup")
_MOUNT = Path("/sys/fs/cgroup")


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:  # not Linux, or no such limit at this level
        return ""


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and its ancestors, in versions 2 and 1.

    A container may see its group at the top, with the folders that the host names missing.
    """
    for line in _read(_MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            top, group = _MOUNT / (controllers and controller), PurePosixPath(path.lstrip("/"))
            yield from (top / level for level in (group, *group.parents))


def _numbers(group: Path, *names: str) -> list[int]:
    """Without "max" and -1, which stand for no limit."""
    return [int(word) for name in names for word in _read(group / name).split() if word.isdecimal()]


def memory_limits() -> list[int]:
    """In bytes."""
    names = "memory.max", "memory.limit_in_bytes"
    return [limit for group in _groups("memory") for limit in _numbers(group, *names)]


def core_limits() -> list[int]:
    """Each quota of processor time over its period, rounded up."""
    names = "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"
    shares = (_numbers(group, *names) for group in _groups("cpu"))
    return [math.ceil(share[0] / share[1]) for share in shares if len(share) == 2]
