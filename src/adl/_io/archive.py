"""An uncompressed ZIP file of a JSON manifest and NumPy arrays, which are never copied."""

import io
import math
import os
import struct
import zipfile
from collections.abc import Mapping
from typing import BinaryIO

import numpy as np

MANIFEST = "model.json"
_LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and the extra field
_MAX_NPY_HEADER = 2**14

Bytes = bytes | memoryview


def npy_parts(array: np.ndarray) -> list[Bytes]:
    """The header and the data of the array's .npy file."""
    header, description = io.BytesIO(), np.lib.format.header_data_from_array_1_0(array)
    np.lib.format.write_array_header_2_0(header, description)
    flat = array.ravel("F" if description["fortran_order"] else "C")
    return [header.getvalue(), flat.view(np.uint8).data]


def npy_array(content: memoryview) -> np.ndarray:
    """The array in a .npy file's content, sharing its memory."""
    header = io.BytesIO(content[:_MAX_NPY_HEADER])
    np.lib.format.read_magic(header)
    shape, fortran_order, dtype = np.lib.format.read_array_header_2_0(header)
    data = content[header.tell() :]
    if math.prod(shape) * dtype.itemsize != len(data):
        raise ValueError("an array does not have the size that it states")
    array = np.frombuffer(data, dtype).reshape(shape, order="F" if fortran_order else "C")
    return array.astype(dtype.newbyteorder("="), copy=False)


def write_members(path: os.PathLike[str], members: Mapping[str, list[Bytes]]) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, parts in members.items():
            info = zipfile.ZipInfo(name)  # its date is fixed, so equal models give equal files
            info.file_size, info.external_attr = sum(map(len, parts)), 0o600 << 16
            with archive.open(info, "w") as member:
                for part in parts:
                    member.write(part)


def starts_with_manifest(file: BinaryIO) -> bool:
    """Whether the file begins as a ZIP whose first member is the manifest, as far as it goes."""
    head = file.read(_LOCAL_HEADER.size + len(MANIFEST))
    return head.startswith(b"PK\3\4") and MANIFEST.encode().startswith(head[_LOCAL_HEADER.size :])


def read_members(file: BinaryIO) -> tuple[bytes, dict[str, memoryview]]:
    """The manifest, checked by its CRC, and the other members, for the caller to check."""
    with zipfile.ZipFile(file) as archive:
        listed = archive.infolist()
        if any(info.compress_type != zipfile.ZIP_STORED for info in listed):
            raise ValueError("it is compressed")
        if sum(info.compress_size for info in listed) > os.fstat(file.fileno()).st_size:
            raise ValueError("its parts are larger than the whole")
        return archive.read(MANIFEST), {info.filename: _stored(file, info) for info in listed[1:]}


def _stored(file: BinaryIO, info: zipfile.ZipInfo) -> memoryview:
    file.seek(info.header_offset)
    file.seek(sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))), os.SEEK_CUR)
    return np.fromfile(file, np.uint8, info.compress_size).data
