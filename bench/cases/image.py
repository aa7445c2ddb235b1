"""Image restoration and patches."""

from functools import partial

import numpy as np
from PIL import Image, ImageDraw

import adl
from adl._io.pictures.files import read_picture
from adl.image.filters.transforms import cosine_basis
from bench.cases.synthesis import spams
from bench.harness import Trial, data_path


def standard_image(name):
    return read_picture(data_path(f"images/{name}.png")).pixels.astype(float)


def psnr(result, clean):
    return 10 * np.log10(255**2 / np.mean((np.clip(result, 0, 255) - clean) ** 2))


def with_noise(clean, sigma, seed=0):
    return clean + sigma * np.random.default_rng(seed).standard_normal(clean.shape)


def without_pixels(clean, share, seed=0):
    return np.random.default_rng(seed).random(clean.shape[:2]) < share


def scratches(clean, width):
    size = np.array(clean.shape[1::-1])
    canvas = Image.new("L", tuple(size))
    for ends in np.random.default_rng(size).random((1 + min(size) // (8 * width), 2, 2)) * size:
        ImageDraw.Draw(canvas).line(ends.ravel().tolist(), 1, width)
    return np.array(canvas) > 0


def inpainting(clean, damage=0.5, **options):
    """``damage`` is the share of pixels missing, or the width of scratches."""
    missing = (without_pixels if damage < 1 else scratches)(clean, damage)
    damaged, axis = clean.copy(order="K"), -1 if clean.ndim == 3 else None
    damaged[missing] = 0

    def biharmonic():
        from skimage.restoration import inpaint_biharmonic

        return inpaint_biharmonic(damaged, missing, channel_axis=axis)

    return Trial(
        ours=lambda: adl.image.inpaint(damaged, missing, **options),
        peers={"skimage biharmonic": biharmonic},
        quality=partial(psnr, clean=clean),
        quality_name="PSNR",
    )


def denoising(clean, **options):
    noisy = with_noise(clean, 25).astype(clean.dtype)

    def bm3d():
        import bm3d

        return (bm3d.bm3d_rgb if clean.ndim == 3 else bm3d.bm3d)(noisy, 25)

    return Trial(
        ours=lambda: adl.image.denoise(noisy, 25, **options),
        peers={"bm3d": bm3d},
        quality=partial(psnr, clean=clean),
        quality_name="PSNR",
    )


def estimating(clean):
    from skimage.restoration import estimate_sigma

    noisy, axis = with_noise(clean, 25).astype(clean.dtype), -1 if clean.ndim == 3 else None
    peer = partial(estimate_sigma, noisy, average_sigmas=True, channel_axis=axis)
    return Trial(lambda: adl.image.estimate_sigma(noisy), {"scikit-image": peer})


def sensing(clean):
    def numpy():
        matrix = np.linalg.qr(np.random.default_rng(0).standard_normal((256, 77)))[0]
        planes = np.atleast_3d(clean)
        planes = np.pad(planes, [(0, -n % 16) for n in planes.shape[:2]] + [(0, 0)], "symmetric")
        blocks = planes.reshape(len(planes) // 16, 16, -1, 16, planes.shape[2])
        return blocks.transpose(4, 0, 2, 1, 3).reshape(-1, 256) @ matrix

    return Trial(lambda: adl.image.sense(clean, 0.3, random_state=0), {"NumPy": numpy})


def recovering(clean, method):
    """SPAMS only codes the blocks over the DCT, by OMP or else by basis pursuit."""
    sensed = adl.image.sense(clean, 0.3, random_state=0)
    problem = np.concatenate(sensed.values, dtype=float), cosine_basis((16, 16)) @ sensed.matrix.T
    peer = spams("omp", *problem, L=19)
    if method != "omp":
        peer = spams("lasso", *problem, mode=1, lambda1=1e-6)
    return Trial(lambda: adl.image.recover(sensed, method=method), {"spams": peer})


def patch_step(image, side, step):
    from sklearn.feature_extraction import image as peer

    patches = adl.image.extract_patches(image, side)
    steps = {
        "extract": lambda: adl.image.extract_patches(image, side),
        "iter": lambda: sum(map(len, adl.image.iter_patches(image, side))),
        "average": lambda: adl.image.average_patches(patches, image.shape),
    }
    theirs = partial(peer.extract_patches_2d, image, (side, side))
    if step == "average":
        theirs = partial(peer.reconstruct_from_patches_2d, patches, image.shape)
    return Trial(steps[step], {"scikit-learn": theirs})


def patch_round_trip(shape, dtype, streamed, side=8):
    image = (255 * np.random.default_rng(0).random(shape)).astype(dtype)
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


def on_standard(job, name, *arguments):
    return job(standard_image(name), *arguments)


def on_swept(job, most_pixels, shape, **options):
    """A picture of about n_samples pixels. The other numbers pick its form and options."""
    from skimage.data import astronaut

    n_pixels, choices = shape.n_samples, np.random.default_rng(shape[:4])
    height = int((n_pixels / choices.choice([0.5, 1, 2, 50])) ** 0.5)
    if height < 9 or n_pixels > most_pixels:
        return None
    image = np.tile(astronaut(), (3, 14, 1))[100:, 100:][:height, : max(n_pixels // height, 9)]
    image = (image if choices.integers(2) else image[..., 1]).astype(shape.dtype, shape.order)
    picked = {name: values[choices.integers(len(values))] for name, values in options.items()}
    return job(image, **picked)


SHARES, WIDTHS = (0.02, 0.1, 0.35, 0.5, 0.8, 0.95), (1, 3, 8, 20)
LEARNERS = ("ksvd", "bayesian-ksvd")
SWEEP = {
    name: partial(on_swept, job, most_pixels, **options)
    for name, job, most_pixels, options in [
        ("inpaint, scattered", inpainting, 1e5, {"damage": SHARES}),
        ("inpaint, scratches", inpainting, 1e6, {"damage": WIDTHS}),
        ("inpaint, no rounds", inpainting, 1e5, {"damage": SHARES + WIDTHS, "n_rounds": [0]}),
        ("inpaint, K-SVD", inpainting, 3e4, {"damage": SHARES + WIDTHS, "method": LEARNERS}),
        ("denoise", denoising, 3e4, {}),
        ("denoise, K-SVD", denoising, 3e4, {"method": LEARNERS}),
        ("estimate_sigma", estimating, 1e6, {}),
        ("sense", sensing, 1e6, {}),
        ("recover", recovering, 1e5, {"method": ["adl"]}),
        ("recover, K-SVD", recovering, 3e4, {"method": LEARNERS}),
        ("recover, pursuits", recovering, 3e5, {"method": ["bp", "omp"]}),
        *(
            (f"{step}_patches", patch_step, 1e5, {"side": range(2, 10), "step": [step]})
            for step in ("extract", "iter", "average")
        ),
    ]
}
NAMES = ("barbara", "boat", "house")
CASES = {
    **{f"inpaint {name}, 50% missing": partial(on_standard, inpainting, name) for name in NAMES},
    **{
        f"inpaint {name}, damage {damage}": partial(on_standard, inpainting, name, damage)
        for name in ("boat", "parrots")
        for damage in (0.1, 0.35, 0.8, 3)
    },
    **{
        f"denoise {name}, sigma 25": partial(on_standard, denoising, name)
        for name in (*NAMES, "cameraman", "man", "peppers", "lighthouse2", "parrots")
    },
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
