"""Image restoration and patches."""

from functools import partial

import numpy as np

import adl
from adl._image_files import read_picture
from bench.harness import Trial, data_path


def standard_image(name):
    return read_picture(data_path(f"images/{name}.png")).pixels.astype(float)


def psnr(result, clean):
    return 10 * np.log10(255**2 / np.mean((np.clip(result, 0, 255) - clean) ** 2))


def with_noise(clean, sigma, seed=0):
    return clean + sigma * np.random.default_rng(seed).standard_normal(clean.shape)


def without_pixels(clean, share, seed=0):
    return np.random.default_rng(seed).random(clean.shape[:2]) < share


def inpainting(name, share):
    clean = standard_image(name)
    missing = without_pixels(clean, share)
    damaged = np.where(missing, 0, clean)

    def biharmonic():
        from skimage.restoration import inpaint_biharmonic

        return inpaint_biharmonic(damaged, missing)

    return Trial(
        ours=lambda: adl.image.inpaint(damaged, missing),
        peers={"skimage biharmonic": biharmonic},
        quality=partial(psnr, clean=clean),
        quality_name="PSNR",
    )


def denoising(name):
    clean = standard_image(name)
    noisy = with_noise(clean, 25)

    def bm3d():
        import bm3d

        return bm3d.bm3d(noisy, 25)

    return Trial(
        ours=lambda: adl.image.denoise(noisy, 25),
        peers={"bm3d": bm3d},
        quality=partial(psnr, clean=clean),
        quality_name="PSNR",
    )


def patch_round_trip(shape, dtype, streamed):
    image = (255 * np.random.default_rng(0).random(shape)).astype(dtype)
    cut = adl.image.iter_patches if streamed else adl.image.extract_patches

    def scikit_learn():
        from sklearn.feature_extraction import image as peer

        return peer.reconstruct_from_patches_2d(peer.extract_patches_2d(image, (8, 8)), shape)

    return Trial(
        ours=lambda: adl.image.average_patches(cut(image, 8), shape),
        peers={"scikit-learn": scikit_learn},
        quality=lambda result: np.abs(result - image.astype(float)).max(),
        quality_name="largest error",
    )


NAMES = ("barbara", "boat", "house")
CASES = {
    **{f"inpaint {name}, 50% missing": partial(inpainting, name, 0.5) for name in NAMES},
    **{f"denoise {name}, sigma 25": partial(denoising, name) for name in NAMES},
    **{
        f"patches of {shape} {dtype}{', streamed' * streamed}": partial(
            patch_round_trip, shape, dtype, streamed
        )
        for shape, dtype, streamed in [
            ((512, 512), "float64", False),
            ((512, 512), "float64", True),
            ((512, 512), "float32", False),
            ((512, 512), "uint8", False),
            ((300, 451, 3), "float64", False),
            ((64, 64), "float64", False),
        ]
    },
}
