"""The arguments of every command."""

import argparse
import ast
from pathlib import Path
from typing import Any

_NEW_SAMPLES = "image files, folders of them, or one .npz or .npy file"
_SIGMA = (
    "standard deviation of white noise, or one for each channel, in the file's units, "
    "where white is 255 at 8 bits and 65535 at 16 (default: estimated)"
)
_CONSTANTS = {"true": "True", "false": "False"}


def build_parser() -> argparse.ArgumentParser:
    """Its result names the ``module`` of this package that has the function ``command``."""
    root = argparse.ArgumentParser(prog="adl", description="Learned sparse models.")
    commands = root.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(module: str, name: str, summary: str) -> argparse.ArgumentParser:
        description = summary[0].upper() + summary[1:]
        parser = commands.add_parser(name, help=summary, description=description)
        parser.set_defaults(module=module, command=name)
        return parser

    train = add("models", "train", "fit a model on a folder of images or an .npz file")
    train.add_argument(
        "data", type=Path, help="a folder with one sub-folder a class, or an .npz with X and y"
    )
    _add_output(train, "the model file to write", required=True)
    train.add_argument(
        "--estimator",
        default="ImageClassifier",
        metavar="NAME",
        help="any estimator of the library, such as DPLClassifier (default: %(default)s)",
    )
    train.add_argument(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a parameter of the estimator; may be repeated",
    )
    train.add_argument(
        "--image-shape",
        type=_shape,
        metavar="HxW[xC]",
        help="the size to stretch image files to, or that the rows of an .npz have",
    )
    train.add_argument("--seed", type=int, default=0, help="(default: %(default)s)")

    predict = add("models", "predict", "label images with a model, as CSV")
    encode = add("models", "encode", "write a model's codes of images")
    for parser in (predict, encode):
        parser.add_argument("model", type=Path, help="a file from adl train or adl.save")
        parser.add_argument("inputs", type=Path, nargs="+", metavar="input", help=_NEW_SAMPLES)
        parser.add_argument(
            "--split",
            choices=("train", "test"),
            default="test",
            help="which to read from an .npz that has both (default: %(default)s)",
        )
    _add_output(predict, "the CSV file (default: print it)")
    _add_output(encode, "an .npz of codes and names, or an .npy", required=True)

    inpaint = add("images", "inpaint", "fill in missing, hot or dead pixels")
    denoise = add("images", "denoise", "remove noise from pictures, volumes or signals")
    deblur = add("images", "deblur", "undo a known blur")
    for parser in (inpaint, denoise, deblur):
        _add_restoring(parser, "+" if parser is denoise else 1)
        parser.add_argument(
            "--method",
            choices=["adl", "ksvd", "bayesian-ksvd"],
            default="adl",
            help="the model to learn from the picture (default: %(default)s)",
        )
    # With nargs="?", a mask could not follow an option.
    inpaint.add_argument(
        "mask",
        type=Path,
        metavar="[mask]",
        help="a picture or array of the same size, white where missing (default: the NaNs)",
    ).required = False
    inpaint.add_argument("--invert-mask", action="store_true", help="black marks what is missing")
    inpaint.add_argument("--bad-pixels", action="store_true", help="fill hot and dead pixels too")
    deblur.add_argument(
        "psf", type=Path, help="the point-spread function: a grey picture, a stack or an array"
    )
    deblur.add_argument(
        "--sigma",
        type=float,
        nargs=1,
        help="standard deviation of the noise, in the file's units (default: estimated)",
    )
    noise = denoise.add_mutually_exclusive_group()
    noise.add_argument("--sigma", type=_numbers, metavar="S[,S...]", help=_SIGMA)
    noise.add_argument(
        "--noise-from",
        type=Path,
        metavar="FILE",
        help="estimate the noise once, in this file, for every input and frame",
    )
    for parser in (train, predict, encode, inpaint, denoise, deblur):
        parser.add_argument("--jobs", type=int, help="threads (default: all usable cores)")

    demo = add(
        "demo", "demo", "learn a dictionary on bundled digits, classify them and draw the atoms"
    )
    _add_output(demo, "the folder for the pictures (default: %(default)s)", default="adl-demo")
    return root


def _add_output(parser: argparse.ArgumentParser, what: str, **options: Any) -> None:
    parser.add_argument("-o", "--output", type=Path, help=what, **options)


def _add_restoring(parser: argparse.ArgumentParser, n_inputs: int | str) -> None:
    parser.add_argument(
        "inputs",
        type=Path,
        nargs=n_inputs,
        metavar="input",
        help="a picture, TIFF stack, NIfTI or .npy file, or a folder of them",
    )
    parser.add_argument(
        "-o",
        "--output",
        help="the file to write, whose ending chooses the format, or a folder "
        "(default: a new name beside the input)",
    )
    parser.add_argument(
        "--format",
        choices=["png", "jpg", "tif", "bmp", "npy", "nii", "nii.gz"],
        help="of outputs that -o does not name (default: each input's own)",
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="replace outputs that -o does not name"
    )
    parser.add_argument(
        "--axes",
        type=_axes,
        help="a letter for each axis, such as ZYX or YXC: Z, Y and X are space, C is channels, "
        "and T is taken one by one (default: what the file says)",
    )
    parser.add_argument("-q", "--quiet", action="store_true", help="print nothing but errors")


def _axes(text: str) -> str:
    axes = text.upper().replace("S", "C")
    once = axes.replace("T", "")
    if not set(once) <= set("ZYXC") or len(set(once)) < len(once) or not once.strip("C"):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not axes such as ZYX or TCYX: it needs Z, Y or X, and only T may repeat"
        )
    return axes


def _numbers(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number, or a list as 4,3,5") from None


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    try:
        return name, ast.literal_eval(_CONSTANTS.get(value.lower(), value))
    except (ValueError, SyntaxError, TypeError):
        return name, value


def _shape(text: str) -> tuple[int, ...]:
    lengths = text.lower().split("x")
    if len(lengths) not in (2, 3) or not all(part.isdecimal() and int(part) for part in lengths):
        raise argparse.ArgumentTypeError(f"{text!r} is not a shape such as 28x28 or 32x32x3")
    return tuple(map(int, lengths))
