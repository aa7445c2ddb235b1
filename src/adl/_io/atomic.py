"""Writing a file so that a failure leaves the old one untouched."""

import errno
import os
import shutil
import signal
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def check_replaceable(path: str | os.PathLike) -> Path:
    """The file that ``path`` leads to, if it may be written."""
    try:
        os.stat(path)
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise OSError(f"Cannot write {path}: its symbolic links form a loop.") from None
    target = Path(os.path.realpath(path))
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
    with _removed_at_the_end(draft):
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


@contextmanager
def _removed_at_the_end(draft: Path) -> Iterator[None]:
    """Even at a signal that ends the process at once. Only the main thread can catch those."""

    def remove_and_end(number: int, frame: object) -> None:
        draft.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        raise SystemExit(128 + number)  # a container's first process survives the signal

    in_main = threading.current_thread() is threading.main_thread()
    caught = [each for each in _ENDINGS if in_main and signal.getsignal(each) == signal.SIG_DFL]
    try:
        for number in caught:
            signal.signal(number, remove_and_end)
        yield
    finally:
        draft.unlink(missing_ok=True)
        for number in caught:
            signal.signal(number, signal.SIG_DFL)
