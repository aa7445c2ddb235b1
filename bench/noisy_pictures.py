"""Pictures with real or simulated noise. Each set yields (name, noisy, truth); white is 255."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import convolve, gaussian_filter
from skimage import data

from adl._io.pictures.files import read_picture
from bench.cases.image import standard_image
from bench.harness import data_path

_TO_SRGB = np.array([[1.6, -0.45, -0.15], [-0.2, 1.45, -0.25], [0.0, -0.5, 1.5]])
OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])
_WHITE_BALANCE = np.array([1.9, 1.0, 1.6])
_TENT = np.outer([1, 2, 1], [1, 2, 1]) / 4
_CROSS = np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4
# Picture, top, left, photons at white, demosaicking by colour differences, colour correction
_CAMERAS = (
    ("astronaut", 30, 100, 150, True, True),
    ("parrots", 130, 100, 300, True, False),
    ("coffee", 100, 250, 60, False, False),
    ("lighthouse2", 200, 250, 200, False, True),
    ("chelsea", 20, 80, 500, True, True),
    ("rocket", 150, 200, 80, True, False),
    ("immunohistochemistry", 0, 0, 100, False, False),
    ("parrots", 100, 380, 40, False, True),
)


def picture(name):
    return getattr(data, name)().astype(float) if hasattr(data, name) else standard_image(name)


def photographed(clean, photons, differences=True, corrected=True, seed=0):
    """(noisy, truth) from a Bayer sensor: shot and read noise, demosaicking and a tone curve."""
    y, x = np.indices(clean.shape[:2])
    sites = (y % 2 + x % 2)[..., None] == np.arange(3)
    to_srgb = _TO_SRGB * _WHITE_BALANCE if corrected else np.eye(3)
    light = ((clean / 255) ** 2.2 @ np.linalg.inv(to_srgb).T).clip(0)[sites].reshape(y.shape)

    def develop(raw):
        green = convolve(raw * sites[..., 1], _CROSS, mode="mirror")
        base = green * differences
        red, blue = (
            base + convolve((raw - base) * sites[..., c], _TENT, mode="mirror") for c in (0, 2)
        )
        linear = (np.dstack([red, green, blue]) @ to_srgb.T).clip(0, 1)
        return 255 * np.where(
            linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055
        )

    rng = np.random.default_rng(seed)
    raw = (rng.poisson(light * photons) + rng.normal(0, 0.7, light.shape)) / photons
    return develop(raw).round().astype(np.uint8), develop(light)


def smeared(clean, sigma, seed=0):
    """Noise as a camera's own smoothing leaves it: grain in brightness, blotches in colour."""
    planes = np.random.default_rng(seed).standard_normal((3, 2, *clean.shape[:2]))
    noise = []
    for (fine, coarse), width, share in zip(planes, (0.75, 2, 2), (1, 0.55, 0.5), strict=True):
        plane = gaussian_filter(fine, width) + 0.8 * gaussian_filter(coarse, 2.5 * width)
        noise.append(plane * share / plane.std())
    noise = np.dstack(noise) @ OPPONENT
    light = gaussian_filter(clean.mean(axis=2), 1)[..., None] / 255
    noise *= np.sqrt(light + 0.02) * np.exp(-2 * light)
    return (clean + sigma * noise / noise.std()).round().clip(0, 255).astype(np.uint8)


def printed_page(size, paper=255, ink=0, shape=(200, 256)):
    page, font = Image.new("L", shape[::-1], paper), ImageFont.load_default(size)
    letters, rng = list("etaoinshrdlucmfwypvbgk    "), np.random.default_rng(size)
    for top in range(0, shape[0], size + 1):
        ImageDraw.Draw(page).text((0, top), "".join(rng.choice(letters, shape[1])), ink, font)
    return np.array(page, float)


def _pairs(folder):
    for path in sorted(data_path(folder).glob("*_real.*")):
        mean = path.with_name(path.name.replace("_real", "_mean"))
        yield path.stem[:-5], read_picture(path).pixels, read_picture(mean).pixels.astype(float)


def camera():
    return _pairs("camera")


def confocal():
    return _pairs("confocal")


def simulated():
    for name, top, left, photons, *options in _CAMERAS:
        crop = picture(name)[top : top + 256, left : left + 256]
        yield f"{name}, {photons} photons", *photographed(crop, photons, *options)


def smoothed():
    for number, (name, top, left, *_) in enumerate(_CAMERAS):
        crop = picture(name)[top : top + 256, left : left + 256]
        truth, sigma = gaussian_filter(crop, (0.7, 0.7, 0)), (5, 8, 11)[number % 3]
        yield f"{name}, smeared {sigma}", smeared(truth, sigma), truth
