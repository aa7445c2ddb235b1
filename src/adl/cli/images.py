"""``adl denoise``, ``adl deblur`` and ``adl inpaint``."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from adl._core.threads.budget import check_n_jobs
from adl._estimator.progress import progress_bar
from adl._estimator.validation import check_number
from adl._io.pictures.editing import Source, editing, read_sources
from adl._io.pictures.layout import SPACE, find_layout
from adl.cli import no_data
from adl.cli.batch import run_job
from adl.cli.masks import lay_over, read_masks
from adl.cli.psf import fit_psf, read_psf

_PART_NAMES = {1: "signal", 2: "slice", 3: "volume"}


class _File:
    """An input, cut into the signals, pictures or volumes that are restored one by one."""

    def __init__(self, path: Path, arguments: Namespace, is_volume: bool = False) -> None:
        self.sources: Sequence[Source] = read_sources(path)
        self.layouts = [find_layout(each, arguments.axes, is_volume) for each in self.sources]
        self.parts = self.cut([each.pixels for each in self.sources])
        self.method = arguments.method
        self.unit = _PART_NAMES[self.layouts[0].roles.count(SPACE)]
        self.options = [
            {"channel_axis": -1, "n_jobs": arguments.jobs, "has_alpha": layout.has_alpha}
            | {"no_data": source.no_data}
            for source, layout in zip(self.sources, self.layouts, strict=True)
            for _ in layout.parts(source.pixels)
        ]

    def cut(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        pairs = zip(self.layouts, arrays, strict=True)
        return [part for layout, values in pairs for part in layout.parts(values)]

    def restore(self, output: Path, restore: Callable[..., Any], verbose: bool) -> None:
        """Write ``restore(number, pixels, out, **options)`` in the place of each part.

        ``out`` is that place if it is apart from the pixels, as in a memory map, and else None.
        """
        total = len(self.parts)
        chosen = {"method": self.method, "verbose": verbose and total == 1}
        with (
            editing(output, self.sources, self.layouts) as results,
            progress_bar(total, "Restoring", verbose and total > 1, self.unit) as bar,
        ):
            for number, result in enumerate(self.cut(results)):
                pixels, options = self.parts[number], self.options[number]
                out = None if np.may_share_memory(pixels, result) else result
                try:
                    result[...] = restore(number, pixels, out, **options, **chosen)
                except ValueError as error:
                    place = f"{self.unit} {number + 1} of {total}: " if total > 1 else ""
                    raise ValueError(f"{place}{error}") from error
                bar.update()


def denoise(arguments: Namespace) -> None:
    sigma, shared, dtype = _check_numbers(arguments), None, None
    if arguments.noise_from:
        sample = _File(arguments.noise_from, arguments)
        middle = len(sample.parts) // 2
        shared = no_data.estimate_noise(sample.parts[middle], **sample.options[middle])
        dtype = sample.parts[middle].dtype.name
        del sample

    def job(path: Path, output: Path, verbose: bool) -> str:
        file, found = _File(path, arguments), []

        def restore(number: int, pixels: np.ndarray, out: Any, **options: Any) -> Any:
            if shared and pixels.dtype.name != dtype:
                raise ValueError(
                    f"its samples are {pixels.dtype.name}, but the noise was measured in {dtype}"
                )
            noise = shared
            if sigma is None:
                found.append(noise := shared or no_data.estimate_noise(pixels, **options))
            return no_data.denoise(pixels, sigma, noise=noise, out=out, **options)

        file.restore(output, restore, verbose)
        if not found:
            return ""
        median = sorted(found, key=lambda noise: noise.sigma.sum())[len(found) // 2]
        several = len(found) > 1 and not shared
        return f"{median} (the median of {len(found)} {file.unit}s)" if several else str(median)

    run_job(arguments, job, arguments.noise_from)


def deblur(arguments: Namespace) -> None:
    sigma = _check_numbers(arguments)
    psf, weights = read_psf(arguments.psf)

    def job(path: Path, output: Path, verbose: bool) -> str:
        file = _File(path, arguments, is_volume=weights.squeeze().ndim == 3)
        fitted = [
            fit_psf(psf, weights, source, layout)
            for source, layout in zip(file.sources, file.layouts, strict=True)
            for _ in layout.parts(source.pixels)
        ]

        def restore(number: int, pixels: np.ndarray, out: Any, **options: Any) -> Any:
            return no_data.deblur(pixels, fitted[number], sigma, **options)

        file.restore(output, restore, verbose)
        return ""

    run_job(arguments, job, arguments.psf)


def inpaint(arguments: Namespace) -> None:
    _check_numbers(arguments)
    masks = arguments.mask and read_masks(arguments.mask)
    if arguments.invert_mask and not masks:
        raise ValueError("--invert-mask needs a mask")

    def job(path: Path, output: Path, verbose: bool) -> str:
        file, counts = _File(path, arguments), []
        marked = masks and file.cut(lay_over(masks, file.sources, file.layouts))
        if not (masks or arguments.bad_pixels) and all(np.isfinite(p).all() for p in file.parts):
            raise ValueError("there is no NaN to fill; give a mask, or --bad-pixels")

        def restore(number: int, pixels: np.ndarray, out: Any, **options: Any) -> Any:
            missing = marked[number] ^ arguments.invert_mask if masks else ~np.isfinite(pixels)
            if arguments.bad_pixels:
                missing = missing | no_data.bad_pixels(pixels, **options)
            counts.append(np.count_nonzero(missing.any(axis=-1)))
            return no_data.inpaint(pixels, missing, **options)

        file.restore(output, restore, verbose)
        return "" if masks and not arguments.bad_pixels else f"filled {sum(counts):,} pixels"

    run_job(arguments, job, arguments.mask)


def _check_numbers(arguments: Namespace) -> float | list[float] | None:
    """Once, not for each file. Returns sigma."""
    check_n_jobs(arguments.jobs)
    sigmas = [check_number(value, "sigma") for value in getattr(arguments, "sigma", None) or ()]
    return sigmas[0] if len(sigmas) == 1 else sigmas or None
