"""Reading data sets from the files that users hold."""

from adl.datasets.folder import load_folder

__all__ = ["load_folder"]
