"""Blind denoising: python -m bench.noise camera|simulated|confocal|harm

Figures are decibels of PSNR gained, unless a line says otherwise.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from joblib import Memory
from scipy.ndimage import gaussian_filter
from scipy.stats import poisson

from adl.image import denoise
from bench import noisy_pictures
from bench.cases.image import psnr, with_noise
from bench.noisy_pictures import picture, printed_page

GREY = ("barbara", "boat", "brick", "cameraman", "coins", "grass", "gravel", "house", "man", "text")
COLOUR = ("astronaut", "chelsea", "coffee", "immunohistochemistry", "lighthouse2", "parrots")
WHITE = ("barbara", "boat", "house", "peppers", "parrots", "chelsea")


def gain(result, noisy, truth):
    return psnr(result, truth) - psnr(noisy, truth)


def report(label, figures):
    print(f"{label:<36} mean {np.mean(figures):6.2f}, least {min(figures):6.2f}:", end=" ")
    print(*(f"{figure:.2f}" for figure in figures), flush=True)


def best_cbm3d(noisy, truth):
    """Climbs through sigmas a quarter apart."""
    import bm3d

    scores, sigma = {}, np.std(noisy - truth)

    def score(step):
        if step not in scores:
            scores[step] = gain(bm3d.bm3d_rgb(1.0 * noisy, sigma * 1.25**step), noisy, truth)
        return scores[step]

    step = 2
    for direction in (1, -1):
        while score(step + direction) > score(step):
            step += direction
    return score(step)


def knowing_the_gain(counts):
    """Anscombe's transform, sigma 1, and the exact unbiased inverse."""
    means, values = np.linspace(0, 2 * counts.max(), 2000), np.arange(10 * counts.max())
    expected = poisson.pmf(values, means[:, None]) @ (2 * np.sqrt(values + 3 / 8))
    return np.interp(denoise(2 * np.sqrt(counts + 3 / 8), 1), expected, means)


def camera(_):
    gains = [gain(denoise(noisy), noisy, truth) for _, noisy, truth in noisy_pictures.camera()]
    report("tuned on", gains[::2])
    report("held out", gains[1::2])


def simulated(options):
    peer = Memory(options.cache, verbose=0).cache(best_cbm3d)
    for pictures in (noisy_pictures.simulated, noisy_pictures.smoothed):
        pairs = [pair for _, *pair in pictures()]
        report(pictures.__name__, [gain(denoise(noisy), noisy, truth) for noisy, truth in pairs])
        if not options.alone:
            report("  CBM3D with its best sigma", [peer(*pair) for pair in pairs])


def confocal(_):
    pairs, widths = [(1.0 * y, x) for _, y, x in noisy_pictures.confocal()], np.arange(0.5, 3, 0.1)
    report("confocal", [gain(denoise(y), y, x) for y, x in pairs])
    blurs = [max(gain(gaussian_filter(y, width), y, x) for width in widths) for y, x in pairs]
    report("  the best Gaussian blur", blurs)


def harm(_):
    cleans = (picture(name)[:512, :512] for name in GREY + COLOUR)
    report("clean, PSNR", [psnr(denoise(clean), clean) for clean in cleans])
    pages = [printed_page(size, *inks) for size in (12, 16) for inks in ((235, 20), (255, 0))]
    noisy = [with_noise(page, 3).clip(0, 255) for page in pages]
    report("print", [gain(denoise(y), y, x) for y, x in zip(noisy, pages, strict=True)])
    crops, rng = [picture(name)[:256, -256:] for name in WHITE], np.random.default_rng(0)
    for peak in (2, 3):
        counts = [rng.poisson(clean / 255 * peak).astype(float) for clean in crops]
        gaps = [
            gain(denoise(y) * 255 / peak, knowing_the_gain(y) * 255 / peak, x)
            for y, x in zip(counts, crops, strict=True)
        ]
        report(f"{peak} counts, over knowing the gain", gaps)
    for sigma in (10, 25):
        pairs = [(with_noise(clean, sigma), clean) for clean in crops]
        gaps = [gain(denoise(y), denoise(y, sigma), x) for y, x in pairs]
        report(f"sigma {sigma}, over giving it", gaps)


def main():
    jobs = {job.__name__: job for job in (camera, simulated, confocal, harm)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", choices=jobs)
    parser.add_argument("--alone", action="store_true", help="leave out CBM3D, which is slow")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "adl-cbm3d")
    options = parser.parse_args()
    for name in options.jobs:
        jobs[name](options)


if __name__ == "__main__":
    main()
