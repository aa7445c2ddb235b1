"""Saving estimators as arrays and JSON in one ZIP file. The format is in docs/model-file.md."""

import hashlib
import inspect
import io
import json
import math
import os
import zipfile
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator

import adl
from adl._atomic import replacing

FORMAT = "adl-model"
FORMAT_VERSION = 1
_MANIFEST = "model.json"
_SPARSE = ("csr_array", "csc_array", "csr_matrix", "csc_matrix")
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
_FRAMEWORK_STATE = ("_sklearn_output_config", "_metadata_request")


class _NewerModel(ValueError):
    """The file is sound, but needs something that this release lacks."""


def save(model: BaseEstimator, path: str | os.PathLike[str]) -> None:
    """Write an estimator of this package, fitted or not, to one file.

    The file holds no code and does not depend on scikit-learn's version. An existing file is
    replaced only once the new one is complete.

    Parameters
    ----------
    model : estimator
    path : str or path-like
        Used as given; ``.adl`` is the customary suffix.

    Raises
    ------
    ValueError
        If the model is, or holds, something other than data and this package's estimators.
    """
    if not _is_ours(type(model)):
        raise ValueError(f"model must be an estimator of adl, not {type(model).__name__}.")
    packer = _Packer()
    packed = packer.pack(model, type(model).__name__)
    manifest = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "written_by": f"adl-learn {version('adl-learn')}",
        "sha256": _digest(packed, packer.members.values()),
        "model": packed,
    }
    members = {_MANIFEST: json.dumps(manifest, allow_nan=False).encode()} | packer.members
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, content in members.items():
            # A bare ZipInfo has a fixed date, so equal models give equal files.
            archive.writestr(zipfile.ZipInfo(name), content)


def load(path: str | os.PathLike[str]) -> Any:
    """Read an estimator that ``save`` wrote. It gives the same outputs as the one saved.

    Nothing in the file is run: it can name only this package's estimators.

    Parameters
    ----------
    path : str or path-like

    Raises
    ------
    ValueError
        If the file is not a model, is damaged or truncated, or comes from a newer release.
    """
    if not _starts_like_a_model(path):
        raise ValueError(f"{path} is not an adl model file.")
    content = Path(path).read_bytes()
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            manifest = json.loads(_read_member(archive, _MANIFEST))
            if manifest.get("format") == FORMAT:
                return _unpack_model(manifest, archive)
    except _NewerModel as error:
        raise ValueError(f"{path} needs a newer release of adl-learn: {error}.") from None
    except MemoryError:
        raise
    except Exception as error:  # zipfile, json and NumPy each have their own for bad bytes
        raise ValueError(f"{path} is a damaged or truncated model file ({error}).") from error
    raise ValueError(f"{path} is not an adl model file.")


def _starts_like_a_model(path: str | os.PathLike[str]) -> bool:
    """Whether the file begins as a ZIP whose first member is the manifest, as far as it goes."""
    with open(os.fspath(path), "rb") as file:
        head = file.read(30 + len(_MANIFEST))
    return head.startswith(b"PK\3\4") and _MANIFEST.encode().startswith(head[30:])


def _digest(packed: dict, members: Iterable[bytes]) -> str:
    """ZIP checks each member; this also notices one that was edited or swapped."""
    digest = hashlib.sha256(json.dumps(packed).encode())
    for content in members:
        digest.update(content)
    return digest.hexdigest()


def _is_ours(kind: type) -> bool:
    return issubclass(kind, BaseEstimator) and kind.__module__.startswith("adl.")


def _estimator_class(name: str) -> type:
    """Look among public names, then among the parts that those are built from."""
    if name in adl.__all__ and isinstance(kind := getattr(adl, name), type) and _is_ours(kind):
        return kind
    pending: list[type] = [BaseEstimator]
    while pending:
        kind = pending.pop()
        if kind.__name__ == name and _is_ours(kind):
            return kind
        pending += kind.__subclasses__()
    raise _NewerModel(f"this one has no estimator {name!r}")


class _Packer:
    """Turns values into JSON. Whatever JSON lacks becomes ``{kind: content}``."""

    def __init__(self) -> None:
        self.members: dict[str, bytes] = {}

    def pack(self, value: Any, where: str) -> Any:
        if isinstance(value, np.generic):
            return {"scalar": self.pack(np.asarray(value), where)}
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [self.pack(item, where) for item in value]
        if isinstance(value, tuple | range):
            return {"tuple": self.pack(list(value), where)}
        if isinstance(value, dict):
            return {"dict": [self.pack([key, item], where) for key, item in value.items()]}
        if scipy.sparse.issparse(value) and type(value).__name__ in _SPARSE:
            parts = [value.data, value.indices, value.indptr]
            return {"sparse": [type(value).__name__, value.shape, self.pack(parts, where)]}
        if isinstance(value, np.dtype):
            return {"dtype": value.str}
        if isinstance(value, np.random.RandomState):
            return {"random_state": self.pack(value.get_state(legacy=False), where)}
        if isinstance(value, np.random.Generator):
            return {"generator": self.pack(value.bit_generator.state, where)}
        if _is_ours(type(value)):
            return {"estimator": self._pack_estimator(value, where)}
        if hasattr(value, "__array__"):
            return self._pack_array(np.asarray(value), where)
        raise ValueError(
            f"Cannot save {where}: it holds a {type(value).__name__}, and a model file holds only "
            "data and adl's own estimators."
        )

    def _pack_array(self, array: np.ndarray, where: str) -> dict:
        if array.dtype.hasobject:
            return {"objects": [array.shape, self.pack(array.ravel().tolist(), where)]}
        name, stream = f"{len(self.members)}.npy", io.BytesIO()
        np.lib.format.write_array(stream, array, version=(2, 0), allow_pickle=False)
        self.members[name] = stream.getvalue()
        return {"array": name}

    def _pack_estimator(self, model: BaseEstimator, where: str) -> dict:
        def packed(values: dict) -> dict:
            return {name: self.pack(value, f"{where}.{name}") for name, value in values.items()}

        parameters = model.get_params(deep=False)
        skipped = {*parameters, *_FRAMEWORK_STATE}
        return {
            "class": type(model).__name__,
            "parameters": packed(parameters),
            "state": packed({k: v for k, v in vars(model).items() if k not in skipped}),
            "output": vars(model).get("_sklearn_output_config", {}).get("transform"),
        }


def _unpack_model(manifest: dict, archive: zipfile.ZipFile) -> BaseEstimator:
    if manifest["version"] > FORMAT_VERSION:
        raise _NewerModel(
            f"it has format version {manifest['version']}, and this one reads {FORMAT_VERSION}"
        )
    model = _unpack_estimator(manifest["model"]["estimator"], archive)
    members = (_read_member(archive, name) for name in archive.namelist()[1:])
    if _digest(manifest["model"], members) != manifest["sha256"]:
        raise ValueError("its parts do not belong together")
    return model


def _unpack(packed: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(packed, list):
        return [_unpack(item, archive) for item in packed]
    if not isinstance(packed, dict):
        return packed
    ((kind, content),) = packed.items()
    if kind == "estimator":
        return _unpack_estimator(content, archive)
    match kind, _unpack(content, archive):
        case "array", name:
            return _read_array(archive, name)
        case "scalar", array:
            return array[()]
        case "float", text:
            return float(text)
        case "tuple", items:
            return tuple(items)
        case "dict", pairs:
            return dict(pairs)
        case "dtype", text:
            return np.dtype(text)
        case "objects", [shape, items]:
            return np.fromiter(items, object).reshape(shape)
        case "sparse", [name, shape, parts] if name in _SPARSE:
            matrix = getattr(scipy.sparse, name)(tuple(parts), shape=tuple(shape))
            matrix.check_format()
            return matrix
        case "generator", state:
            bits = _bit_generator(state)
            bits.state = state
            return np.random.Generator(bits)
        case "random_state", state:
            legacy = np.random.RandomState(_bit_generator(state))
            legacy.set_state(state)
            return legacy
    raise ValueError(f"unknown kind of value {kind!r}")


def _bit_generator(state: dict) -> Any:
    if state["bit_generator"] not in _BIT_GENERATORS:
        raise ValueError(f"unknown generator {state['bit_generator']!r}")
    return getattr(np.random, state["bit_generator"])()


def _unpack_estimator(content: dict, archive: zipfile.ZipFile) -> BaseEstimator:
    kind = _estimator_class(content["class"])
    parameters, state = (
        {name: _unpack(value, archive) for name, value in content[part].items()}
        for part in ("parameters", "state")
    )
    if unknown := parameters.keys() - inspect.signature(kind).parameters.keys():
        raise _NewerModel(f"here {kind.__name__} has no parameter {min(unknown)!r}")
    model = kind(**parameters)
    vars(model).update(state)
    return model.set_output(transform=content["output"]) if content["output"] else model


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Its checksum is verified. Without compression it is no larger than the file."""
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} is compressed")
    return archive.read(name)


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    content = _read_member(archive, name)
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_2_0(stream)
    if math.prod(shape) * dtype.itemsize != len(content) - stream.tell():
        raise ValueError(f"{name} does not have the size that it states")
    stream.seek(0)
    array = np.lib.format.read_array(stream, allow_pickle=False)
    return array.astype(array.dtype.newbyteorder("="), copy=False)
