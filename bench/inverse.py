"""Deblurring and filling: python -m bench.inverse blur|stuck|holes|recording|scratched|speed"""

import argparse
from functools import partial
from timeit import timeit

import numpy as np
from scipy import fft, ndimage, signal
from skimage import data
from skimage.restoration import inpaint_biharmonic

from adl.image import bad_pixels, deblur, inpaint
from bench.cases.image import psnr, scratches, standard_image, with_noise, without_pixels
from bench.harness import data_path

PICTURES = ["barbara", "boat", "cameraman", "house", "lighthouse2", "man", "parrots", "peppers"]
CORNERS = [(0, 0), (0, 256), (256, 0), (256, 256)]


def camera_shake(seed, side=19):
    """The trace of a smooth random walk."""
    steps = np.random.default_rng(seed).standard_normal((2, 400))
    path = ndimage.gaussian_filter1d(steps, 25).cumsum(axis=1)
    path -= (path.max(axis=1, keepdims=True) + path.min(axis=1, keepdims=True)) / 2
    path *= (side - 4) / 2 / abs(path).max()
    visits = np.histogram2d(*path, side, [[-side / 2, side / 2]] * 2)[0]
    trace = ndimage.gaussian_filter(visits, 0.5)
    return trace / trace.sum()


def photograph(scene, psf, sigma):
    """The part of the scene whose blur is known, and that blur with noise."""
    psf = psf.reshape(psf.shape + (1,) * (scene.ndim - psf.ndim))
    spans = zip(psf.shape, scene.shape, strict=True)
    seen = scene[*(slice(side // 2, n - (side - 1) // 2) for side, n in spans)]
    return seen, with_noise(signal.convolve(scene, psf, "valid"), sigma)


def best_wiener(clean, psf, sigma):
    """PSNR, given periodic borders and the best weight on the gradient or on the Laplacian."""
    axes, shape = tuple(range(psf.ndim)), clean.shape[: psf.ndim]
    spread = (..., *[None] * (clean.ndim - psf.ndim))
    response = fft.fftn(psf, shape)[spread]
    bends = sum(4 * np.sin(np.pi * f) ** 2 for f in np.ix_(*map(fft.fftfreq, shape)))[spread]
    noise = fft.fftn(with_noise(np.zeros(clean.shape), sigma), axes=axes)
    matched = (response * fft.fftn(clean, axes=axes) + noise) * response.conj()
    return max(
        psnr(fft.ifftn(matched / (abs(response) ** 2 + weight * prior), axes=axes).real, clean)
        for prior in (bends, bends**2)
        for weight in sigma**2 * np.geomspace(1e-4, 3e-2, 12)
    )


def with_stuck_pixels(clean, share, seed=0):
    rng, damaged = np.random.default_rng(seed), clean.copy()
    stuck = rng.random(clean.shape[:2]) < share
    damaged.T[..., stuck.T] = rng.choice([0, 255], stuck.sum())
    return damaged, stuck


def blur():
    """Camera shake of 19 x 19 with noise 2.55, which is estimated; another shake a picture."""
    gains = []
    for seed, name in enumerate(PICTURES, start=100):
        psf = camera_shake(seed)
        clean, blurred = photograph(standard_image(name), psf, 2.55)
        ours = psnr(deblur(blurred, psf), clean)
        gains.append(ours - best_wiener(clean, psf, 2.55))
        print(f"{name:<12} {ours:.2f} dB, {gains[-1]:+.2f} over Wiener")
    print(f"mean {np.mean(gains):+.2f}")


def stuck():
    """0.5% of the pixels black or white."""
    for name in PICTURES:
        clean = standard_image(name).astype(np.uint8)
        damaged = with_stuck_pixels(clean, 0.005)[0]
        score = psnr(inpaint(damaged, bad_pixels(damaged)), clean.astype(float))
        print(f"{name:<12} {score:.1f} dB; {bad_pixels(clean).sum()} found in the clean picture")


def with_hole(shape, side):
    missing = np.zeros(shape, bool)
    missing[*(slice((n - side) // 2, (n + side) // 2) for n in shape)] = True
    return missing


def with_gaps(length, width, seed=0):
    """One at a random place in every 500 samples."""
    starts = np.arange(50, length - 500, 500)
    starts += np.random.default_rng(seed).integers(400, size=len(starts))
    return np.isin(np.arange(length), starts[:, None] + np.arange(width))


def error_over_line(filled, clean, missing):
    line = np.interp(np.flatnonzero(missing), np.flatnonzero(~missing), clean[~missing])
    return np.linalg.norm((filled - clean)[missing]) / np.linalg.norm(line - clean[missing])


def holes():
    """A hole of 60 x 60 pixels: the gain over the biharmonic fill."""
    brick = data.brick()
    textures = {
        "tiles": with_noise(np.tile(data.grass()[:27, :21], (10, 12)), 4),
        **{f"brick {n}": brick[top:, left:][:256, :256] for n, (top, left) in enumerate(CORNERS)},
        "gravel": data.gravel()[:256, :256],
        "face": data.astronaut()[:256, 100:356, 1],
    }
    for name, clean in textures.items():
        clean, missing = clean.astype(float), with_hole(clean.shape, 60)
        ours, peer = (psnr(fill(clean, missing), clean) for fill in (inpaint, inpaint_biharmonic))
        print(f"{name:<12} {ours - peer:+.1f} dB")


def recording():
    """Gaps in an electrocardiogram: the root mean square error over a straight line's."""
    clean = np.load(data_path("ecg.npy"))
    for width in (10, 30, 100):
        missing = with_gaps(len(clean), width)
        print(f"{width:>3} samples: {error_over_line(inpaint(clean, missing), clean, missing):.2f}")


def scratched():
    """Scratches 3 pixels wide."""
    scores = []
    for name in PICTURES:
        clean = standard_image(name)
        scores.append(psnr(inpaint(clean, scratches(clean, 3)), clean))
        print(f"{name:<12} {scores[-1]:.2f} dB")
    print(f"mean {np.mean(scores):.2f}")


def speed():
    """Seconds for Boat, 512 x 512."""
    clean, psf = standard_image("boat"), camera_shake(0)
    masks = {
        "10% missing": without_pixels(clean, 0.1),
        "50% missing": without_pixels(clean, 0.5),
        "scratches": scratches(clean, 3),
        "a hole of 60": with_hole(clean.shape, 60),
    }
    for name, missing in masks.items():
        fills = inpaint, partial(inpaint, n_rounds=0), inpaint_biharmonic
        print(name, *(f"{timeit(partial(fill, clean, missing), number=1):.3f}" for fill in fills))
    print(f"deblur {timeit(partial(deblur, photograph(clean, psf, 2.55)[1], psf), number=1):.2f}")


def main():
    jobs = {job.__name__: job for job in (blur, stuck, holes, recording, scratched, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    jobs[parser.parse_args().job]()


if __name__ == "__main__":
    main()
