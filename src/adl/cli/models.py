"""``adl train``, ``adl predict`` and ``adl encode``: their arguments."""

import argparse
from importlib import import_module
from pathlib import Path
from typing import Any

_NEW_SAMPLES = "image files, folders of them, or one .npz or .npy file"
_CONSTANTS = {"true": "True", "false": "False"}


def add_commands(subparsers: Any) -> None:
    train = _add(subparsers, "train", "fit a model on a folder of images or an .npz file")
    train.add_argument(
        "data", type=Path, help="a folder with one sub-folder a class, or an .npz with X and y"
    )
    train.add_argument("-o", "--output", type=Path, required=True, help="the model file to write")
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

    predict = _add(subparsers, "predict", "label images with a model, as CSV")
    encode = _add(subparsers, "encode", "write a model's codes of images")
    for parser in (predict, encode):
        parser.add_argument("model", type=Path, help="a file from adl train or adl.save")
        parser.add_argument("inputs", type=Path, nargs="+", metavar="input", help=_NEW_SAMPLES)
        parser.add_argument(
            "--split",
            choices=("train", "test"),
            default="test",
            help="which to read from an .npz that has both (default: %(default)s)",
        )
    predict.add_argument("-o", "--output", type=Path, help="the CSV file (default: print it)")
    encode.add_argument(
        "-o", "--output", type=Path, required=True, help="an .npz of codes and names, or an .npy"
    )


def _add(subparsers: Any, name: str, summary: str) -> argparse.ArgumentParser:
    def run(arguments: argparse.Namespace) -> None:
        getattr(import_module("adl.cli.model_commands"), name)(arguments)

    parser = subparsers.add_parser(name, help=summary, description=summary[0].upper() + summary[1:])
    parser.add_argument("--jobs", type=int, help="threads (default: all usable cores)")
    parser.set_defaults(run=run)
    return parser


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    import ast  # a tenth of the time of `adl --help`

    try:
        return name, ast.literal_eval(_CONSTANTS.get(value.lower(), value))
    except (ValueError, SyntaxError, TypeError):
        return name, value


def _shape(text: str) -> tuple[int, ...]:
    lengths = text.lower().split("x")
    if len(lengths) not in (2, 3) or not all(part.isdecimal() and int(part) for part in lengths):
        raise argparse.ArgumentTypeError(f"{text!r} is not a shape such as 28x28 or 32x32x3")
    return tuple(map(int, lengths))
