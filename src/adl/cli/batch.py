"""Many files in one command: where each result goes, and going on past a failure."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path

from tqdm import tqdm

from adl._estimator.progress import progress_bar
from adl._io.pictures.arrays import ARRAY_FORMATS, ending
from adl._io.pictures.editing import WRITABLE
from adl._io.pictures.finding import find_images
from adl.cli import FAILURES, one_line
from adl.cli.outputs import check_output

_MARKS = {"denoise": "-denoised", "deblur": "-deblurred", "inpaint": "-inpainted"}
_MOST_NAMED = 5

# From an input, its output and whether to show a bar, to what is worth saying.
Job = Callable[[Path, Path, bool], str]


def run_job(arguments: Namespace, job: Job, *other_inputs: Path | None) -> None:
    others = [path for path in other_inputs if path]
    inputs, output = arguments.inputs, arguments.output
    verbose = sys.stderr.isatty() and not arguments.quiet

    def say(source: Path, finding: str) -> None:
        if finding and not arguments.quiet:
            tqdm.write(f"{source}: {finding}", sys.stderr)

    to_folder = output is not None and (output.endswith(("/", os.sep)) or os.path.isdir(output))
    alone = len(inputs) == 1 and not inputs[0].is_dir()
    if alone and output is not None and not to_folder:
        if arguments.format:
            raise ValueError(f"the ending of {output} chooses the format; leave out --format")
        check_output(Path(output), inputs + others)
        say(inputs[0], job(inputs[0], Path(output), verbose))
        return
    if output and not to_folder and (os.path.exists(output) or ending(Path(output)) in WRITABLE):
        raise ValueError(f"several files need a folder to go to, and {output} is not one")

    targets = _plan(inputs, output and Path(output), _MARKS[arguments.command], arguments.format)
    _check_plan(targets, others)
    written, failed = set(), []
    with progress_bar(len(targets), "Restoring", verbose and not alone, "file") as bar:
        for source, target in targets.items():
            try:
                source.stat()
                if target.exists() and _identity(target) in written:  # names that differ in case
                    raise ValueError(f"{target} is already the result of another file")
                if os.path.lexists(target) and not arguments.overwrite:
                    raise ValueError(f"{target} exists; give --overwrite to replace it")
                target.parent.mkdir(parents=True, exist_ok=True)
                check_output(target, [])
                finding = job(source, target, verbose and alone)
                written.add(_identity(target))
                say(source, "; ".join(filter(None, [finding, f"wrote {target}"])))
            except FAILURES as error:
                if alone:
                    raise
                reason = one_line(error)
                named = f"{source}:" in reason or reason.startswith(f"{source} ")
                tqdm.write(f"adl: error: {reason if named else f'{source}: {reason}'}", sys.stderr)
                failed.append(str(source))
            bar.update()
    if failed:
        names = ", ".join(failed[:_MOST_NAMED]) + (", ..." if len(failed) > _MOST_NAMED else "")
        raise ValueError(f"{len(failed)} of {len(targets)} files failed: {names}")


def _plan(
    inputs: Sequence[Path], folder: Path | None, mark: str, suffix: str | None
) -> dict[Path, Path]:
    """Each file's output: under ``folder``, or else beside its input with ``mark`` in the name."""
    places = {Path(os.path.abspath(path)): path for path in inputs}
    root = Path(os.path.commonpath([place.parent for place in places]))
    namesakes = len({place.name for place in places}) < len(places)
    targets = {}
    for place, path in places.items():
        if folder is None:
            beside = path.parent if path.name == place.name else place.parent
            target = beside / (place.name + mark) if path.is_dir() else _marked(path, mark)
        elif len(places) == 1 and path.is_dir():
            target = folder
        else:
            target = folder / (place.relative_to(root) if namesakes else place.name)
        if not path.is_dir():
            targets[path] = _in_format(target, suffix)
            continue
        results = (folder or target).resolve()  # of an earlier run, if inside this input
        inside = path.resolve() in results.parents
        for file, _ in find_images(path, tuple(ARRAY_FORMATS)):
            if not (inside and results in file.parent.resolve().joinpath(file.name).parents):
                targets[file] = _in_format(target / file.relative_to(path), suffix)
    if not targets:
        raise ValueError(f"every image is in {folder}, where the results would go")
    return targets


def _split(path: Path) -> tuple[str, str]:
    end = len(path.name) - len(ending(path))
    return path.name[:end], path.name[end:]


def _marked(path: Path, mark: str) -> Path:
    return path.with_name(mark.join(_split(path)))


def _in_format(path: Path, suffix: str | None) -> Path:
    if suffix:
        return path.with_name(f"{_split(path)[0]}.{suffix}")
    return path if ending(path) in WRITABLE else path.with_name(f"{path.name}.png")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _check_plan(targets: dict[Path, Path], other_inputs: Sequence[Path]) -> None:
    inputs = {_identity(path) for path in (*targets, *other_inputs) if path.exists()}
    taken: dict[str, Path] = {}
    for source, target in targets.items():
        if target.exists() and _identity(target) in inputs:
            raise ValueError(f"{target} is also an input; choose another output")
        if (other := taken.setdefault(os.path.realpath(target), source)) != source:
            raise ValueError(f"{other} and {source} would both be written to {target}")
