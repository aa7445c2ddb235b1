"""Restoration quality and memory: python -m bench.images quality|gaps|scale|volume|picture"""

import argparse
import resource
import time
from functools import partial

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from skimage import data
from skimage.restoration import inpaint_biharmonic

from adl._io.pictures.files import Picture, write_picture
from adl.image import denoise, inpaint, recover, sense
from adl.image.settings import METHODS
from bench.cases.image import NAMES, inpainting, psnr, standard_image, with_noise, without_pixels
from bench.cases.signals_and_volumes import brain

SHARES = (0.35, 0.5, 0.8)
RATIOS = (0.1, 0.3, 0.5)


def quality(options):
    def report(label, results):
        print(f"  {label:<26}", *(f"{psnr(result, clean):6.2f}" for result in results), flush=True)

    for name in options.images:
        clean = standard_image(name)
        noisy, masks = with_noise(clean, 25), [without_pixels(clean, share) for share in SHARES]
        axis = -1 if clean.ndim == 3 else None
        print(f"{name}: missing {SHARES}; sigma 25, given and estimated; ratios {RATIOS}")
        report("biharmonic", (inpaint_biharmonic(clean, m, channel_axis=axis) for m in masks))
        for method in options.methods:
            if method in METHODS:
                report(f"inpaint {method}", (inpaint(clean, m, method=method) for m in masks))
                report(f"denoise {method}", (denoise(noisy, s, method=method) for s in (25, None)))
            if options.sensing:
                sensed = (sense(clean, ratio, random_state=0) for ratio in RATIOS)
                report(f"recover {method}", (recover(each, method=method) for each in sensed))


def gaps(options):
    """The gain over the biharmonic fill where little is known, on 60 random crops."""
    names = "astronaut brick camera cell chelsea clock coffee coins grass gravel moon rocket"
    images, rng = [getattr(data, name)() for name in names.split()], np.random.default_rng(0)
    for damage in (3, 8, 20, 0.95):
        gains = []
        for image in images * 5:
            (height, width), (top, left) = rng.integers(80, 120, 2), rng.integers(180, size=2)
            trial = inpainting(image[top : top + height, left : left + width].astype(float), damage)
            ours, peer = (trial.quality(run()) for run in (trial.ours, *trial.peers.values()))
            gains.append(ours - peer)
        print(
            f"damage {damage}: mean {np.mean(gains):+.1f} dB, least {min(gains):+.1f}, "
            f"better on {np.mean(np.array(gains) > 0):.0%}"
        )


def _measure(job, label):
    """One job a process, since a process has one peak of memory."""
    start, processor = time.perf_counter(), time.process_time()
    job()
    print(
        f"{label}: {time.perf_counter() - start:.1f} s, "
        f"{time.process_time() - processor:.1f} s of processor time, "
        f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB (on Linux)"
    )


def scale(options):
    rng = np.random.default_rng(0)
    height = round((options.megapixels * 0.75e6) ** 0.5)
    extra = [(0, max(side - 512, 0)) for side in (height, height * 4 // 3)]
    image = np.pad(data.astronaut(), [*extra, (0, 0)], mode="symmetric")
    image = (image // 2 + rng.integers(64, size=image.shape, dtype=np.uint8)).astype(options.dtype)
    missing = rng.integers(2, size=image.shape[:2], dtype=bool)
    job = partial(inpaint, missing=missing) if options.job == "inpaint" else denoise
    _measure(lambda: job(image), f"{options.job} {image.shape} {image.dtype}")


def volume(options):
    """The brain, mirrored out to a cube."""
    side, scan = options.side, brain().astype(np.float32)
    scan = np.pad(scan, [(0, max(side - n, 0)) for n in scan.shape], "symmetric")
    scan = scan[:side, :side, :side]
    scan += 20 * np.random.default_rng(0).standard_normal(scan.shape, np.float32)
    _measure(lambda: denoise(scan, 20), f"denoise {scan.shape} {scan.dtype}")


def picture(options):
    clean = data.coffee()[60:284, 190:414]
    canvas = Image.new("L", clean.shape[:2])
    text = "\n".join(["Sparse models fill in", "what text has hidden"] * 5)
    ImageDraw.Draw(canvas).text((4, 0), text, 255, ImageFont.load_default(22))
    lettered, scattered = np.array(canvas) > 64, without_pixels(clean, 0.8)
    noisy = with_noise(clean, 25).round().clip(0, 255).astype(np.uint8)
    before = [
        np.where(scattered[..., None], 0, clean),
        np.where(lettered[..., None], 255, clean),
        noisy,
    ]
    after = [inpaint(before[0], scattered), inpaint(before[1], lettered), denoise(noisy)]
    print(*(f"{psnr(result, clean.astype(float)):.1f} dB" for result in after))
    framed = np.pad([before, after], [(0, 0), (0, 0), (2, 2), (2, 2), (0, 0)], constant_values=255)
    write_picture(options.output, Picture(np.vstack([np.hstack(row) for row in framed])))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    runs = quality, gaps, scale, volume, picture
    parsers = {run: commands.add_parser(run.__name__) for run in runs}
    for run, command in parsers.items():
        command.set_defaults(run=run)
    parsers[quality].add_argument("--images", nargs="+", default=NAMES)
    parsers[quality].add_argument("--methods", nargs="+", default=[*METHODS, "bp", "omp"])
    parsers[quality].add_argument("--sensing", action="store_true")
    parsers[scale].add_argument("job", choices=["inpaint", "denoise"])
    parsers[scale].add_argument("megapixels", type=float)
    parsers[scale].add_argument("--dtype", default="uint8")
    parsers[volume].add_argument("side", type=int)
    parsers[picture].add_argument("output")
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
