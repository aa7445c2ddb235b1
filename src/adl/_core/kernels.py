"""The compiled kernels for this processor: ``kernels.NAME`` is the build of ``NAME.pyx``."""

import os
from importlib import import_module
from typing import Any

from adl._core.cpu import usable_instruction_sets

USABLE = usable_instruction_sets()
INSTRUCTION_SET = os.environ.get("ADL_SIMD") or USABLE[0]
if INSTRUCTION_SET not in USABLE:
    raise ImportError(
        f"ADL_SIMD={INSTRUCTION_SET!r} does not run here; choose one of {', '.join(USABLE)}."
    )


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    globals()[name] = import_module(f"adl._core.{INSTRUCTION_SET}.{name}")
    return globals()[name]
