"""Rerun the tables and figures of both papers, and write them beside the papers' own."""

import argparse
import os
import platform
from functools import partial
from pathlib import Path

import numpy as np

from adl._core.threads.budget import thread_count
from adl._io.pictures.files import read_picture
from adl.datasets import load_ar, load_usps, load_yaleb
from bench.reproduce import shekhar, wu_kamata
from bench.reproduce.report import Report

# name: (heading, the option that gives its data, what writes it)
SECTIONS = {
    "table1": ("Shekhar et al., Table 1: USPS digits", "usps", shekhar.table_1),
    "table2": ("Shekhar et al., Table 2: encoding speed", "usps", shekhar.table_2),
    "learning": ("Shekhar et al., Fig. 2: learning", "usps", shekhar.figure_2),
    "robustness": ("Shekhar et al., Fig. 3: noise and missing pixels", "usps", shekhar.figure_3),
    "ar": ("Shekhar et al., Table 3 and Fig. 4: AR", "ar", partial(shekhar.table_3, name="ar")),
    "yaleb": ("Table 3 and Fig. 4 on Yale B", "yaleb", partial(shekhar.table_3, name="yaleb")),
    "inpainting": ("Wu and Kamata, Fig. 2: missing pixels", "image", wu_kamata.figure_2),
    "sensing": ("Wu and Kamata, Fig. 3: compressive sensing", "image", wu_kamata.figure_3),
    "convergence": ("Wu and Kamata: convergence", "image", wu_kamata.convergence),
}


def load_grey(path):
    pixels = read_picture(path).pixels
    if pixels.ndim != 2 or pixels.dtype != np.uint8 or min(pixels.shape) < 32:
        raise ValueError(f"{path} must be an 8-bit grey picture of at least 32 x 32 pixels.")
    return pixels.astype(float)


# option: (reader, usual names under ADL_DATA, help)
INPUTS = {
    "usps": (load_usps, ["usps.npz", "zip.train.gz"], "USPS files; downloaded if not given"),
    "ar": (load_ar, ["AR_DAT.mat"], "your copy of the AR faces"),
    "yaleb": (load_yaleb, ["yaleb10.npz", "YaleB_32x32.mat"], "your copy of Extended Yale B"),
    "image": (load_grey, ["images/barbara.png"], "a grey picture; the paper uses Barbara"),
}


def parse(arguments):
    parser = argparse.ArgumentParser(
        prog="python -m bench.reproduce",
        description=__doc__,
        epilog="Files that are not given are looked for in the folder that ADL_DATA names.",
    )
    folder = os.environ.get("ADL_DATA")
    for option, (_, names, summary) in INPUTS.items():
        found = (Path(folder, name) for name in names if folder and Path(folder, name).exists())
        parser.add_argument(f"--{option}", type=Path, default=next(found, None), help=summary)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--output", type=Path, default=Path("output/reproduce"), help="a folder")
    return parser, parser.parse_args(arguments)


def main(arguments=None):
    parser, options = parse(arguments)
    sections = [section for name, section in SECTIONS.items() if name in options.only]
    data, lacking = {}, {}
    for option in dict.fromkeys(option for _, option, _ in sections):
        path, (read, _, summary) = getattr(options, option), INPUTS[option]
        if path is None and option != "usps":
            lacking[option] = f"it needs `--{option} FILE`, {summary}."
            continue
        try:
            data[option] = read(path)
        except (OSError, ValueError) as error:
            if path is not None:
                parser.exit(1, f"--{option}: {error}\n")
            lacking[option] = f"it needs `--usps FOLDER`. {error}"
    if not data:
        parser.exit(1, "".join(f"A section cannot run: {why}\n" for why in lacking.values()))

    report = Report(options.output)
    report.add("# The papers, rerun")
    report.add(f"{platform.system()} on {platform.machine()}, {thread_count(None)} threads.")
    for heading, option, write in sections:
        report.add(f"## {heading}")
        if option in data:
            write(report, data[option])
        else:
            report.add(f"Not run: {lacking[option]}")
    print(f"Wrote {report.path}")


if __name__ == "__main__":
    main()
