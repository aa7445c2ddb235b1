"""The progress bar behind ``verbose``."""

from tqdm import tqdm


def progress_bar(total: int, label: str, verbose: bool | int, unit: str = "it") -> tqdm:
    return tqdm(total=total, desc=label, unit=unit, disable=not verbose)
