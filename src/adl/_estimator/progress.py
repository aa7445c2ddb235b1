"""The progress bar behind ``verbose``."""

import threading
from contextlib import AbstractContextManager, nullcontext
from types import SimpleNamespace
from typing import Any

from tqdm import tqdm


class _Bar(tqdm):
    monitor_interval = 0  # the monitor is a thread that would outlive the bar


_Bar.set_lock(threading.RLock())  # tqdm's own lock would fix multiprocessing's start method
_SILENT = nullcontext(SimpleNamespace(update=lambda n=1: None))


def progress_bar(
    total: int, label: str, verbose: bool | int, unit: str = "it"
) -> AbstractContextManager[Any]:
    return _Bar(total=total, desc=label, unit=unit, miniters=1) if verbose else _SILENT
