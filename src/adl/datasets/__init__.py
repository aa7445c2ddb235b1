"""Reading data sets from the files that users hold."""

from adl.datasets.faces import load_ar, load_faces, load_yaleb
from adl.datasets.folder import load_folder
from adl.datasets.split import Split
from adl.datasets.usps import load_usps

__all__ = ["Split", "load_ar", "load_faces", "load_folder", "load_usps", "load_yaleb"]
