"""The formats that hold one array of any shape: NumPy's .npy, and NIfTI."""

import gzip
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adl._estimator.validation import check_memory

ARRAY_FORMATS = {".npy": "NPY", ".nii": "NIfTI", ".nii.gz": "NIfTI"}

_NIFTI_AXES = "XYZTCTT"  # by the standard, with whatever follows the channels taken one by one


@dataclass(frozen=True)
class Array:
    """Values in the file's own order of axes, after any scaling that it states."""

    pixels: NDArray[Any]
    axes: str = ""  # if the file names them
    no_data: float | None = None
    nifti: Any = None  # nibabel's image, for its header and scaling

    def __post_init__(self) -> None:
        if self.pixels.dtype.kind not in "fiub":
            raise ValueError(f"its samples are {self.pixels.dtype}, not real numbers")
        if not self.pixels.size or not self.pixels.ndim:
            raise ValueError(f"it is empty: its shape is {self.pixels.shape}")


def ending(path: Path) -> str:
    """The suffix in lower case, of which .nii.gz is one."""
    return ".nii.gz" if path.name.lower().endswith(".nii.gz") else path.suffix.lower()


def read_npy(path: Path) -> Array:
    return Array(np.lib.format.open_memmap(path, "r"))


def write_npy(draft: Path, pixels: NDArray[Any]) -> None:
    with draft.open("wb") as file:
        np.save(file, pixels)


def import_nibabel() -> Any:
    try:
        import nibabel
    except ImportError:
        raise ValueError("NIfTI files need nibabel: pip install 'adl-learn[nifti]'") from None
    return nibabel


def read_nifti(path: Path) -> Array:
    nibabel = import_nibabel()
    image = nibabel.load(path)
    if not isinstance(image, nibabel.Nifti1Image):  # NIfTI-2 is one too
        raise ValueError("it holds values on a surface (CIFTI), not a volume")
    slope, intercept = image.dataobj.slope, image.dataobj.inter
    scaled = (slope, intercept) != (1, 0)
    check_memory(image.shape, np.float64 if scaled else image.get_data_dtype(), "Its voxels")
    with nibabel.openers.ImageOpener(path) as stream:
        pixels = np.asarray(type(image).from_stream(stream.fobj).dataobj.get_unscaled())
        stream.read(1)  # gzip tests its checksum at the end
    if scaled and pixels.dtype.kind in "fiu":
        pixels = pixels * np.float64(slope) + intercept
    no_data = np.nan if image.get_data_dtype().kind == "f" else None  # as outside a brain mask
    return Array(pixels, _NIFTI_AXES[: pixels.ndim], no_data, image)


def new_nifti(pixels: NDArray[Any]) -> Any:
    """With voxels of size 1, for an array that came without an affine."""
    nibabel = import_nibabel()
    try:
        return nibabel.Nifti1Image(pixels, np.eye(4), dtype=pixels.dtype)
    except nibabel.spatialimages.HeaderDataError as error:
        raise ValueError(f"NIfTI cannot hold this array: {error}") from None


def write_nifti(draft: Path, array: Array, compressed: bool) -> None:
    """With the header that was read: its affines, codes, dtype, scaling and extensions."""
    if (old := array.nifti) is None:
        image = new_nifti(array.pixels)
    else:
        slope, intercept, dtype = old.dataobj.slope, old.dataobj.inter, old.get_data_dtype()
        stored = array.pixels
        if (slope, intercept) != (1, 0):
            stored = (stored - intercept) / slope
            if dtype.kind != "f":
                stored = np.rint(stored, out=stored).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        image = type(old)(stored.astype(dtype, copy=False), None, old.header)
        image.header.set_slope_inter(slope, intercept)
    with draft.open("wb") as file:
        if compressed:
            with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as stream:
                image.to_stream(stream)
        else:
            image.to_stream(file)
