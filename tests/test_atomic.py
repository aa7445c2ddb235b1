import signal
import subprocess
import sys

import pytest

from adl._io.atomic import replacing


def test_a_loop_of_links_is_named_and_left(tmp_path):
    (tmp_path / "a").symlink_to("b")
    (tmp_path / "b").symlink_to("a")
    for path in (tmp_path / "a", tmp_path / "a/file"):
        with pytest.raises(OSError, match="form a loop"), replacing(path):
            pass
    assert all(file.is_symlink() for file in tmp_path.iterdir())


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_while_saving_leaves_only_the_old_file(tmp_path, ending):
    (tmp_path / "out").write_text("old")
    code = f"""import signal, sys
from adl._io.atomic import replacing
signal.signal({ending:d}, signal.SIG_DFL)
with replacing(sys.argv[1]) as draft:
    draft.write_text("half")
    signal.raise_signal({ending:d})"""
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "out"]).returncode == -ending
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.SIG_IGN, print])
def test_a_program_keeps_its_own_handler(tmp_path, handler):
    before = signal.signal(signal.SIGTERM, handler)
    with replacing(tmp_path / "out") as draft:
        draft.touch()
    assert signal.signal(signal.SIGTERM, before) == handler
