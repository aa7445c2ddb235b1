"""The arguments of every command."""

import argparse
import ast
from pathlib import Path
from typing import Any

_NEW_SAMPLES = "image files, folders of them, or one .npz or .npy file"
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

    inpaint = add("images", "inpaint", "fill in the missing pixels of a picture")
    denoise = add("images", "denoise", "remove noise from a picture")
    for parser in (inpaint, denoise):
        parser.add_argument("image", type=Path, help="a picture file, or a TIFF stack")
        _add_output(parser, "the file to write; its ending chooses the format", required=True)
        parser.add_argument(
            "--method",
            choices=["adl", "ksvd", "bayesian-ksvd"],
            default="adl",
            help="the model to learn from the picture (default: %(default)s)",
        )
        parser.add_argument("-q", "--quiet", action="store_true", help="show no progress bar")
    inpaint.add_argument("mask", type=Path, help="a picture of the same size, white where missing")
    inpaint.add_argument("--invert-mask", action="store_true", help="black marks what is missing")
    denoise.add_argument(
        "--sigma",
        type=float,
        help="standard deviation of the noise in the file's units, where white is 255 "
        "at 8 bits and 65535 at 16 (default: estimated)",
    )
    for parser in (train, predict, encode, inpaint, denoise):
        parser.add_argument("--jobs", type=int, help="threads (default: all usable cores)")

    demo = add(
        "demo", "demo", "learn a dictionary on bundled digits, classify them and draw the atoms"
    )
    _add_output(demo, "the folder for the pictures (default: %(default)s)", default="adl-demo")
    return root


def _add_output(parser: argparse.ArgumentParser, what: str, **options: Any) -> None:
    parser.add_argument("-o", "--output", type=Path, help=what, **options)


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
