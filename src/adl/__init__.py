"""Learned sparse models: analysis dictionaries, K-SVD, classification and image restoration."""

# Our dependencies import these two, which Python refuses once the script has ended. Loaded now,
# they let a first call come from `atexit` or from a thread that outlives the script.
import concurrent.futures.process
import concurrent.futures.thread  # noqa: F401

import lazy_loader

# The names are in __init__.pyi. They load on first use, so a program pays only for what it calls.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name not in ("datasets", "image", "metrics", "plot")]
