import os
import pty
import subprocess
import sys
import termios

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from skimage.data import astronaut

from adl._io.pictures.files import Picture, read_picture, write_picture
from adl.cli import main
from adl.image import denoise, inpaint

PIXELS = astronaut()[90:120, 190:230]
MISSING = np.random.default_rng(0).random(PIXELS.shape[:2]) < 0.3


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(PIXELS).save("in.png")
    Image.fromarray(MISSING).save("mask.png")


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channels", [0, [0, 1], [0, 1, 2], [0, 1, 2, 0]])
def test_results_are_the_library_s_at_the_file_s_depth(capsys, suffix, channels):
    pixels = PIXELS[..., channels] * np.uint16(251)
    options = {"has_alpha": np.size(channels) in (2, 4)}
    write_picture(f"deep{suffix}", Picture(pixels))
    assert main(["inpaint", f"deep{suffix}", "mask.png", "-o", f"a{suffix}"]) == 0
    assert main(["denoise", f"deep{suffix}", "--sigma", "2000", "-o", f"b{suffix}"]) == 0
    filled, denoised = (read_picture(f"{name}{suffix}").pixels for name in "ab")
    assert_array_equal(filled, inpaint(pixels, MISSING, **options), strict=True)
    assert_array_equal(denoised, denoise(pixels, 2000, **options), strict=True)
    assert capsys.readouterr() == ("", "")


def test_the_mask_applies_to_the_picture_as_it_is_shown():
    stored = Image.fromarray(np.rot90(PIXELS))
    exif = stored.getexif()
    exif[274] = 6
    stored.save("in.png", exif=exif)
    Image.fromarray(~MISSING).convert("RGB").save("mask.bmp")
    assert main(["inpaint", "in.png", "mask.bmp", "--invert-mask", "-o", "out.png"]) == 0
    assert_array_equal(read_picture("out.png").pixels, inpaint(PIXELS, MISSING))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("denoise absent.png", "absent.png: No such file"),
        ("denoise text.png", "text.png is not an image"),
        ("denoise .", "need a folder"),
        ("denoise in.png --sigma -3", "sigma must be"),
        ("denoise in.png --sigma 3,4", "2 channels"),
        ("denoise in.png --format tif", "leave out --format"),
        ("denoise in.png --axes YX", "names 2 axes"),
        ("inpaint in.png", "give a mask, or --bad-pixels"),
        ("denoise in.png --jobs 0", "n_jobs"),
        ("inpaint in.png small.png", "the mask is 9x7 pixels but the image is 40x30"),
        ("inpaint in.png white.png", "nothing is known"),
        ("inpaint mask.png in.png", "give the picture first"),
    ],
)
def test_a_failure_is_one_line_and_spares_the_output(tmp_path, capsys, command, message):
    (tmp_path / "text.png").write_text("not a picture")
    (tmp_path / "out.png").write_text("precious")
    Image.new("L", (9, 7)).save("small.png")
    Image.new("L", (40, 30), 255).save("white.png")
    before = set(tmp_path.iterdir())
    assert main([*command.split(), "-o", "out.png"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert (tmp_path / "out.png").read_text() == "precious"
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("./in.png", "also an input"),
        ("mask.png", "also an input"),
        ("link.png", "also an input"),
        ("absent/out.png", "folder does not exist"),
    ],
)
def test_inputs_are_never_written_over(tmp_path, capsys, output, message):
    os.symlink("in.png", "link.png")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert main(["inpaint", "in.png", "mask.png", "-o", output]) == 1
    assert message in capsys.readouterr().err
    assert before == {file: file.read_bytes() for file in tmp_path.iterdir()}


def test_a_terminal_gets_a_progress_bar(monkeypatch):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    os.set_blocking(screen, False)
    with open(screen, "rb", buffering=0) as shown, open(terminal, "w") as stream:
        monkeypatch.setattr(sys, "stderr", stream)
        assert main(["denoise", "in.png", "-o", "out.png"]) == 0
        assert b"Denoising" in shown.read(4096)


def test_help_does_not_import_numpy():
    code = "import sys; sys.modules['numpy'] = None; from adl.cli import main; main(['--help'])"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert all(command in run.stdout for command in ("inpaint", "denoise", "deblur", "demo"))
