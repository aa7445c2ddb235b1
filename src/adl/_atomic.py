"""Writing a file so that a failure leaves the old one untouched."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def check_replaceable(path: str | os.PathLike) -> Path:
    """The file that ``path`` leads to, if it may be written."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder does not exist.")
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(f"Cannot write {path}: its folder is read-only.")
    if target.exists():
        if not target.is_file():
            raise OSError(f"Cannot write {path}: it is not a regular file.")
        if not os.access(target, os.W_OK):  # renaming over it would succeed
            raise PermissionError(f"Cannot write {path}: it is read-only.")
    return target


@contextmanager
def replacing(path: str | os.PathLike) -> Iterator[Path]:
    """Yield a path to write to; on success it becomes ``path``."""
    target = check_replaceable(path)
    draft = target.with_name(f".{uuid.uuid4().hex}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
