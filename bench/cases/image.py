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


def inpainting(clean):
    missing = without_pixels(clean, 0.5)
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


def denoising(clean):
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


def patch_round_trip(shape, dtype, streamed, side=8, order="C"):
    image = (255 * np.random.default_rng(0).random(shape)).astype(dtype, order)
    cut = adl.image.iter_patches if streamed else adl.image.extract_patches

    def scikit_learn():
        from sklearn.feature_extraction import image as peer

        return peer.reconstruct_from_patches_2d(peer.extract_patches_2d(image, (side, side)), shape)

    return Trial(
        ours=lambda: adl.image.average_patches(cut(image, side), shape),
        peers={"scikit-learn": scikit_learn},
        quality=lambda result: np.abs(result - image.astype(float)).max(),
        quality_name="largest error",
    )


def on_standard(job, name):
    return job(standard_image(name))


def swept_size(shape):
    """A picture of about n_samples pixels, up to twice as wide as high."""
    height = int((shape.n_samples / (1 + shape.n_atoms % 2)) ** 0.5)
    return (height, shape.n_samples // height) if 16 <= height <= 360 else None


def on_swept(job, shape):
    from skimage.data import camera

    if size := swept_size(shape):
        return job(camera()[100:, 100:][: size[0], : size[1]].astype(shape.dtype, shape.order))
    return None


def swept_patches(shape):
    if size := swept_size(shape):
        channels = (3,) * (shape.n_nonzero % 2)
        side = 2 + shape.n_features % 15
        return patch_round_trip(size + channels, shape.dtype, False, side, shape.order)
    return None


SWEEP = {
    "patches": swept_patches,
    "denoise": partial(on_swept, denoising),
    "inpaint": partial(on_swept, inpainting),
}
NAMES = ("barbara", "boat", "house")
CASES = {
    **{f"inpaint {name}, 50% missing": partial(on_standard, inpainting, name) for name in NAMES},
    **{f"denoise {name}, sigma 25": partial(on_standard, denoising, name) for name in NAMES},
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
