import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter
from skimage import data
from skimage.restoration import denoise_tv_chambolle, inpaint_biharmonic

import adl
from adl._io.pictures.files import read_picture
from adl.image import denoise, estimate_sigma, extract_patches, inpaint, recover, sense
from bench.cases.image import psnr, with_noise, without_pixels

METHODS = ["adl", "ksvd", "bayesian-ksvd"]
COLOUR = data.astronaut()[60:156, 170:266].astype(float)
GREY = COLOUR[..., 1]


def damage(kind):
    if kind == "scattered":
        return without_pixels(GREY, 0.6)
    canvas = Image.new("1", GREY.shape)
    pen = ImageDraw.Draw(canvas)
    for y in range(0, 96, 24):
        if kind == "corners":
            pen.line([(0, y), (y + 10, 0)], 1, 5)
            pen.line([(95, y), (y - 10, 95)], 1, 5)
        elif kind == "text":
            pen.text((0, y), "Sparse land", 1, ImageFont.load_default(20))
        else:
            for ends in np.random.default_rng(y).uniform(0, 96, (3, 4)):
                pen.line(list(ends), 1, 3)
    return np.array(canvas)


@pytest.mark.parametrize("kind", ["scattered", "text", "scratches", "corners"])
@pytest.mark.parametrize("clean", [GREY, COLOUR], ids=["grey", "colour"])
def test_inpainting_beats_biharmonic_and_never_reads_missing_pixels(clean, kind):
    missing, damaged = damage(kind), clean.copy()
    damaged[missing] = np.nan
    result = inpaint(damaged, missing)
    assert_array_equal(result[~missing], clean[~missing])
    assert_array_equal(result, inpaint(clean, 255 * missing.astype(np.uint8)))
    peer = inpaint_biharmonic(clean, missing > 0, channel_axis=-1 if clean.ndim == 3 else None)
    assert psnr(result, clean) > psnr(peer, clean) + 0.3


@pytest.mark.parametrize("kind", ["holes", "nearly all"])
def test_inpainting_beats_biharmonic_on_average_where_one_picture_is_luck(rng, kind):
    gains, (y, x) = [], np.indices((64, 64))
    for clean in extract_patches(data.astronaut()[:256, :256, 1].astype(float), 64, stride=64):
        hole = np.hypot(y - rng.uniform(0, 64), x - rng.uniform(0, 64)) < 11
        missing = hole if kind == "holes" else rng.random(clean.shape) < 0.95
        ours, peer = inpaint(clean, missing), inpaint_biharmonic(clean, missing)
        gains.append(psnr(ours, clean) - psnr(peer, clean))
    assert min(np.mean(gains), np.median(gains)) > 0.3


def test_more_rounds_fill_better():
    missing = damage("scattered")
    scores = [psnr(inpaint(GREY, missing, n_rounds=n), GREY) for n in (0, 1, 4, 30)]
    assert scores[0] > psnr(inpaint_biharmonic(GREY, missing), GREY) - 0.1
    assert max(scores[:2]) < scores[2] < scores[3]
    with pytest.raises(ValueError, match="n_rounds"):
        inpaint(GREY, missing, n_rounds=-1)


def test_pixels_far_from_the_damage_are_checked_but_have_no_say():
    image, missing = np.pad(GREY, 60), np.pad(damage("text"), 60)
    expected = inpaint(image, missing)[missing]
    image[0] = 1000
    assert_array_equal(inpaint(image, missing)[missing], expected)
    image[0, 0] = np.nan
    with pytest.raises(ValueError, match="image contains NaN"):
        inpaint(image, missing)


def test_a_mask_for_each_channel(rng):
    missing = rng.random(COLOUR.shape) < 0.4
    result = inpaint(np.where(missing, np.nan, COLOUR), missing)
    assert_array_equal(result[~missing], COLOUR[~missing])
    assert psnr(result, COLOUR) > 33


def test_nothing_missing_and_one_pixel_known():
    assert_array_equal(inpaint(GREY, np.zeros(GREY.shape)), GREY)
    missing = np.ones(GREY.shape, bool)
    missing[5, 7] = False
    assert (inpaint(COLOUR, missing) == COLOUR[5, 7]).all()


@pytest.mark.parametrize(
    ("missing", "message"),
    [
        (np.ones((96, 96)), "nothing is known"),
        (np.zeros((96, 95)), "missing has shape"),
        (np.full((96, 96), np.nan), "missing contains NaN"),
        ("all", "missing must hold"),
    ],
)
def test_bad_masks_are_named(missing, message):
    with pytest.raises(ValueError, match=message):
        inpaint(GREY, missing)


def test_alpha_is_filled_but_not_denoised():
    missing, image = damage("scattered"), np.dstack([COLOUR, GREY.T])
    assert_array_equal(inpaint(image, missing)[..., 3], inpaint(GREY.T, missing))
    assert_array_equal(denoise(image, 20), np.dstack([denoise(COLOUR, 20), GREY.T]))
    assert (denoise(image, 20, has_alpha=False)[..., 3] != GREY.T).any()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("clean", [GREY, COLOUR], ids=["grey", "colour"])
def test_denoising_beats_total_variation_at_its_best_weight(clean, method):
    noisy, axis = with_noise(clean, 25), -1 if clean.ndim == 3 else None
    peers = [denoise_tv_chambolle(noisy, weight, channel_axis=axis) for weight in (10, 15, 20, 30)]
    assert psnr(denoise(noisy, method=method), clean) > max(psnr(peer, clean) for peer in peers)


@pytest.mark.parametrize("sigma", [10, 25, 60])
def test_sigma_is_estimated_beside_flat_borders(sigma):
    assert estimate_sigma(with_noise(COLOUR, sigma)) == pytest.approx(sigma, rel=0.07)
    assert estimate_sigma(np.pad(with_noise(GREY, sigma), 60)) == pytest.approx(sigma, rel=0.1)


def test_smeared_noise_is_found_and_removed_but_texture_is_not_taken_for_it(rng):
    clean = data.camera()[:200, :200].astype(float)
    noise = gaussian_filter(rng.standard_normal(clean.shape), 0.7)
    noisy = clean + 12 * noise / noise.std()
    assert psnr(denoise(noisy), clean) > psnr(noisy, clean) + 2.5
    for textured in (data.coins(), data.gravel(), data.brick()):
        assert estimate_sigma(with_noise(textured[:256, :256], 3)) < 6


def test_grey_saved_as_rgb_is_denoised_as_grey():
    noisy = with_noise(GREY, 25)
    result = denoise(np.dstack([noisy] * 3), 25)
    assert psnr(result[..., 0], GREY) == pytest.approx(psnr(denoise(noisy, 25), GREY), abs=0.02)


def test_one_hot_pixel_does_not_spoil_the_rest():
    noisy = with_noise(GREY, 25)
    expected = psnr(denoise(noisy, 25)[:50], GREY[:50])
    noisy[-1, -1] = 1e9
    assert psnr(denoise(noisy, 25)[:50], GREY[:50]) > expected - 0.3
    missing, image = damage("scattered"), GREY.copy()
    missing[-1, -1], image[-1, -1] = False, 1e6
    expected = psnr(inpaint(GREY, missing)[:50], GREY[:50])
    assert psnr(inpaint(image, missing)[:50], GREY[:50]) > expected - 1


def test_no_noise_changes_nothing():
    assert_array_equal(denoise(GREY, 0), GREY)
    drawing = 255 * damage("scratches").astype(np.uint8)
    assert_array_equal(denoise(drawing), drawing)
    assert estimate_sigma(with_noise(drawing, 25).clip(0, 255)) > 10


@pytest.mark.parametrize("sigma", [-1, np.nan, "auto"])
def test_bad_sigma_is_named(sigma):
    with pytest.raises(ValueError, match="sigma"):
        denoise(GREY, sigma)


@pytest.mark.parametrize(
    ("learner", "method"), [(adl.ADL(36), "adl"), (adl.ADL(70), "adl"), (adl.KSVD(70), "ksvd")]
)
def test_a_dictionary_from_another_image(learner, method):
    patches = extract_patches(data.camera()[100:300, 150:350], 6, stride=3).reshape(-1, 36)
    model = learner.set_params(n_nonzero_coefs=4, max_iter=10, random_state=0)
    model.fit(patches - patches.mean(axis=1, keepdims=True))
    noisy, missing = with_noise(GREY, 25), damage("scattered")
    result = denoise(noisy, 25, dictionary=model)
    assert_array_equal(result, denoise(noisy, 25, dictionary=model.components_, method=method))
    assert psnr(result, GREY) > 27
    assert abs(result - denoise(noisy, 25, method=method)).max() > 1
    assert psnr(inpaint(GREY, missing, dictionary=model), GREY) > 29


def test_an_ill_conditioned_analysis_dictionary_stays_stable(rng):
    atoms = rng.standard_normal((63, 64)).cumsum(axis=1)
    assert psnr(denoise(with_noise(GREY, 25), 25, dictionary=atoms), GREY) > 26


def test_sensing_applies_its_matrix_to_each_block():
    sensed = sense(COLOUR[:, :90], 0.25, random_state=0)
    assert sensed.values.shape == (3, 36, 64)
    assert_allclose(sensed.matrix @ sensed.matrix.T, np.eye(64), atol=1e-12)
    assert_allclose(sensed.values[2, 7], sensed.matrix @ COLOUR[16:32, 16:32, 2].ravel())


def test_learned_recovery_beats_the_pursuits_and_keeps_the_measurements():
    sensed = sense(GREY, 0.3, random_state=0)
    results = {method: recover(sensed, method=method) for method in [*METHODS, "bp", "omp"]}
    scores = {method: psnr(result, GREY) for method, result in results.items()}
    assert min(scores[method] for method in METHODS) > max(scores["bp"], scores["omp"]) + 3
    for method in results:
        assert_allclose(
            sense(results[method], 0.3, random_state=0).values, sensed.values, atol=0.01
        )


@pytest.mark.parametrize("method", ["bp", "omp"])
def test_pursuits_recover_a_sparse_block_exactly(rng, method):
    atoms = rng.standard_normal((100, 64))
    block = (5 + atoms[3] - 2 * atoms[40]).reshape(8, 8)
    sensed = sense(block, 0.5, block_size=8, random_state=0)
    assert_allclose(recover(sensed, method=method, dictionary=atoms), block, atol=1e-6)


def test_recovery_from_ones_own_matrix(rng):
    matrix = rng.integers(2, size=(32, 64))
    values = extract_patches(GREY, 8, stride=8).reshape(1, -1, 64) @ matrix.T
    sensed = adl.image.Measurements(values, matrix, GREY.shape, GREY.dtype)
    assert psnr(recover(sensed), GREY) > 33
    with pytest.raises(ValueError, match="values has shape"):
        recover(sensed._replace(shape=(96, 200)))


@pytest.mark.parametrize("method", ["adl", "bp", "omp"])
def test_a_ratio_of_one_loses_nothing(method):
    image = COLOUR[:20, :35].astype(np.uint8)
    assert_array_equal(recover(sense(image, 1), method=method), image)


def test_progress_bars(capsys):
    inpaint(GREY, damage("text"), verbose=True)
    denoise(GREY, 5, verbose=True)
    shown = capsys.readouterr().err
    assert "Inpainting: 100%" in shown
    assert "Denoising: 100%" in shown


@pytest.fixture
def standard(data_dir):
    return lambda name: read_picture(data_dir / "images" / f"{name}.png").pixels.astype(float)


@pytest.mark.parametrize(
    ("name", "share", "least"),
    [("barbara", 0.35, 40.5), ("barbara", 0.5, 37.6), ("house", 0.8, 30.2), ("boat", 0.5, 33.9)],
)
def test_inpainting_standard_images(standard, name, share, least):
    clean = standard(name)
    assert psnr(inpaint(clean, without_pixels(clean, share)), clean) > least


@pytest.mark.parametrize(("method", "least"), [("adl", 32.7), ("ksvd", 32.0)])
def test_denoising_a_standard_image(standard, method, least):
    clean = standard("house")
    assert psnr(denoise(with_noise(clean, 25), 25, method=method), clean) > least
