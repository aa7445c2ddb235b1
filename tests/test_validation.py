import numpy as np
import pytest

from adl import _validation


def test_a_container_limit_counts_as_the_memory(tmp_path, monkeypatch):
    limit = tmp_path / "memory.max"
    monkeypatch.setattr(_validation, "_MEMORY_LIMITS", (limit, tmp_path / "absent"))
    limit.write_text("max\n")
    _validation.check_memory((2**29 + 1,), np.uint8, "It")
    limit.write_text(f"{2**29}\n")
    with pytest.raises(MemoryError, match=r"has 0\.5 GiB"):
        _validation.check_memory((2**29 + 1,), np.uint8, "It")
