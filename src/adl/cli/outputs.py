"""What the commands may write over, and their CSV."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path

from adl._io.atomic import check_replaceable

_FORMULA = re.compile(r"(?![+-]?[\d.]+\Z)(\s*[=+\-@]|[\t\r])")


def check_output(output: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before any work, an output that cannot be written or would destroy an input."""
    if check_replaceable(output).exists() and any(map(output.samefile, inputs)):
        raise ValueError(f"{output} is also an input; choose another output")


def csv_bytes(columns: Mapping[str, Iterable]) -> bytes:
    table, as_text = io.StringIO(), lru_cache(1024)(_as_text)
    cells = (own if isinstance(own, range) else map(as_text, own) for own in columns.values())
    writer = csv.writer(table)
    writer.writerow(columns)
    writer.writerows(zip(*cells, strict=True))
    return table.getvalue().encode(errors="surrogateescape")


def _as_text(cell: object) -> str:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    text = str(cell)
    return f"'{text}" if _FORMULA.match(text) else text
