"""``adl inpaint`` and ``adl denoise``."""

import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from adl._estimator.progress import progress_bar
from adl._io.pictures.files import check_writable, read_pictures, write_picture
from adl._io.pictures.picture import Picture
from adl.cli.masks import lay_over, read_masks
from adl.cli.no_data import denoise_around, inpaint_around
from adl.cli.outputs import check_output


def inpaint(arguments: Namespace) -> None:
    pictures = _read(arguments, arguments.mask)
    masks = [plane for own in lay_over(read_masks(arguments.mask), pictures) for plane in own]

    def restore(number: int, pixels: Any, no_data: float | None, **options: Any) -> Any:
        return inpaint_around(no_data, pixels, masks[number] ^ arguments.invert_mask, **options)

    _restore(arguments, pictures, restore)


def denoise(arguments: Namespace) -> None:
    def restore(number: int, pixels: Any, no_data: float | None, **options: Any) -> Any:
        return denoise_around(no_data, pixels, arguments.sigma, **options)

    _restore(arguments, _read(arguments), restore)


def _read(arguments: Namespace, *other_inputs: Path) -> list[Picture]:
    """The pictures, once it is known that the output can take them."""
    check_output(arguments.output, [arguments.image, *other_inputs])
    pictures = read_pictures(arguments.image)
    check_writable(arguments.output, *pictures)
    return pictures


def _restore(arguments: Namespace, pictures: list[Picture], restore: Callable[..., Any]) -> None:
    """Restore each slice, numbered through the file, and write them all."""
    total, number = sum(len(picture.slices) for picture in pictures), 0
    verbose = sys.stderr.isatty() and not arguments.quiet
    options = {"method": arguments.method, "n_jobs": arguments.jobs, "channel_axis": -1}
    options["verbose"] = verbose and total == 1
    restored = []
    with progress_bar(total, "Restoring", verbose and total > 1, "slice") as bar:
        for picture in pictures:
            slices = np.require(picture.slices, requirements="W")  # in place, to spare memory
            own = options | {"no_data": picture.no_data, "has_alpha": picture.has_alpha}
            for pixels in slices:
                try:
                    pixels[...] = restore(number, pixels, **own)
                except ValueError as error:
                    place = f"slice {number + 1} of {total}: " if total > 1 else ""
                    raise ValueError(f"{place}{error}") from error
                number += 1
                bar.update()
            restored.append(picture.with_slices(slices))
    write_picture(arguments.output, *restored)
