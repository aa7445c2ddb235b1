import tracemalloc

import numpy as np
import pytest
from numpy.lib.format import open_memmap
from numpy.testing import assert_array_equal

from adl.image import denoise, inpaint, pieces
from bench.cases.image import psnr, with_noise


def waves(shape):
    phase = np.sqrt(np.square(np.indices(shape) + 9.0).sum(axis=0))
    return 128 + 50 * np.sin(phase / 3) + 40 * np.sign(np.sin(phase / 7))


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "_MOST_PIXELS", {1: 12_000, 2: 20_000, 3: 25_000})


@pytest.mark.parametrize(
    "shape", [(10**8, 1), (7000, 9001, 3), (5, 3000, 3000, 1), (300, 301, 302, 2), (999, 999, 200)]
)
def test_pieces_are_small_and_keep_each_pixel_once(shape):
    cut = pieces.cut_into_pieces(shape)
    array = np.broadcast_to(np.uint8(0), shape)
    assert max(array[tuple(span.read for span in piece)].size for piece in cut) < 1.4 * 2**26
    assert sum(array[tuple(span.kept for span in piece)].size for piece in cut) == array.size
    for piece in cut:
        for (read, kept, inner), length in zip(piece, shape, strict=False):
            assert range(length)[read][inner] == range(length)[kept]


@pytest.mark.parametrize("shape", [(70_000,), (200, 210), (52, 24, 53)])
def test_pieces_restore_as_well_as_the_whole_at_their_seams_too(shape, request):
    clean = waves(shape)
    noisy = with_noise(clean, 20)
    whole = denoise(noisy, 20)
    request.getfixturevalue("small_pieces")
    parts = denoise(noisy, 20)
    assert (parts != whole).any()
    assert psnr(parts, clean) > psnr(whole, clean) - 0.15
    seam = np.s_[..., shape[-1] // 2 - 2 : shape[-1] // 2 + 2]
    assert np.std((parts - whole)[seam]) < 1.5 * np.std(parts - whole)


@pytest.mark.usefixtures("small_pieces")
def test_memmaps_are_never_held_whole(tmp_path):
    def peak(length):
        """Of the same content repeated, since content picks the passes and so their scratch."""
        noisy = with_noise(np.resize(waves((43, 24, 24)), (length, 24, 24)), 20)
        np.save(tmp_path / f"{length}.npy", noisy)
        out = open_memmap(tmp_path / f"{length}-out.npy", "w+", noisy.dtype, noisy.shape)
        tracemalloc.start()
        result = denoise(np.load(tmp_path / f"{length}.npy", "r"), 20, out=out, n_jobs=1)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert result is out
        assert np.std(out - noisy) == pytest.approx(20, rel=0.1)
        return used

    peak(43)  # fills the caches
    short, long = 3 * 47, 15 * 47  # in pieces of one size
    assert peak(long) - peak(short) < (long - short) * 24 * 24 * 4  # a copy in float32


@pytest.mark.usefixtures("small_pieces")
def test_one_bar_counts_the_pieces_and_nan_is_found_first(capsys):
    noisy = with_noise(waves((200, 110)), 20)
    denoise(noisy, 20, verbose=True)
    assert "2/2" in capsys.readouterr().err
    noisy[-1, -1] = np.nan
    with pytest.raises(ValueError, match="image contains NaN"):
        denoise(noisy, 20, verbose=True)
    assert not capsys.readouterr().err


def test_out_takes_the_result_or_is_refused_untouched():
    image = with_noise(waves((12, 12, 4)), 20).astype(np.uint8)
    assert_array_equal(denoise(image, 20, out=np.zeros_like(image)), denoise(image, 20))
    before = image.copy()
    for out, message in [
        (image.astype(float), "dtype uint8"),
        (image[1:].copy(), "shape"),
        (image.tolist(), "must be an array"),
        (np.broadcast_to(np.uint8(0), image.shape), "read-only"),
        (image[::-1], "share memory"),
    ]:
        with pytest.raises(ValueError, match=message):
            denoise(image, 20, out=out)
    assert_array_equal(image, before)


@pytest.mark.parametrize("shape", [(200, 210), (52, 24, 30)])
def test_pieces_are_filled_as_well_as_the_whole(rng, shape, request, tmp_path):
    clean, missing = waves(shape), rng.random(shape) < 0.4
    missing[shape[0] // 2 - 3 : shape[0] // 2 + 3, 5:12] = True  # across a seam
    damaged = np.where(missing, np.nan, clean)
    whole = inpaint(damaged, n_rounds=4)
    request.getfixturevalue("small_pieces")
    out = open_memmap(tmp_path / "out.npy", "w+", clean.dtype, shape)
    assert inpaint(damaged, n_rounds=4, out=out) is out
    assert (out != whole).any()
    assert_array_equal(out[~missing], clean[~missing])
    assert psnr(out, clean) > psnr(whole, clean) - 0.5
