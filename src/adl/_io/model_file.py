"""Saving estimators as arrays and JSON in one ZIP file. The format is in docs/model-file.md."""

import hashlib
import inspect
import json
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import version
from itertools import chain
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator

import adl
from adl._io import archive
from adl._io.atomic import replacing

FORMAT = "adl-model"
FORMAT_VERSION = 2
_SPARSE = ("csr_array", "csc_array", "csr_matrix", "csc_matrix")
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


class _NewerModel(ValueError):
    """The file is sound, but needs something that this release lacks."""


def save(model: BaseEstimator, path: str | os.PathLike[str]) -> None:
    """Write an estimator of this package, fitted or not, to one file.

    The file holds no code and does not depend on scikit-learn's version. An existing file is
    replaced only once the new one is complete. A ``callback`` is left out.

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
        "sha256": _digest(packed, chain(*packer.members.values())),
        "model": packed,
    }
    first: list[archive.Bytes] = [json.dumps(manifest, allow_nan=False).encode()]
    with replacing(path) as draft:
        archive.write_members(draft, {archive.MANIFEST: first} | packer.members)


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
    with open(os.fspath(path), "rb") as file:
        try:
            if archive.starts_with_manifest(file):
                text, members = archive.read_members(file)
                if (manifest := json.loads(text)).get("format") == FORMAT:
                    return _unpack_model(manifest, members)
        except _NewerModel as error:
            raise ValueError(f"{path} needs a newer release of adl-learn: {error}.") from None
        except MemoryError:
            raise
        except Exception as error:  # zipfile, json and NumPy each have their own for bad bytes
            raise ValueError(f"{path} is a damaged or truncated model file ({error}).") from error
    raise ValueError(f"{path} is not an adl model file.")


def _digest(packed: dict, parts: Iterable[archive.Bytes]) -> str:
    """Notices a member that was damaged, edited or swapped."""
    total = hashlib.sha256(json.dumps(packed).encode())
    for part in parts:
        total.update(part)
    return total.hexdigest()


def _is_ours(kind: type) -> bool:
    return issubclass(kind, BaseEstimator) and kind.__module__.startswith("adl.")


def saved_names(kind: type) -> set[str]:
    return {name for base in kind.__mro__ for name in vars(base).get("_saved", "").split()}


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
        self.members: dict[str, list[archive.Bytes]] = {}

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
        name = f"{len(self.members)}.npy"
        self.members[name] = archive.npy_parts(array)
        return {"array": name}

    def _pack_estimator(self, model: BaseEstimator, where: str) -> dict:
        def packed(values: dict) -> dict:
            return {name: self.pack(value, f"{where}.{name}") for name, value in values.items()}

        parameters = model.get_params(deep=False)
        parameters.pop("callback", None)  # it is code, and has no bearing on the outputs
        saved = saved_names(type(model))
        return {
            "class": type(model).__name__,
            "parameters": packed(parameters),
            "state": packed({k: v for k, v in vars(model).items() if k in saved}),
            "output": vars(model).get("_sklearn_output_config", {}).get("transform"),
        }


def _unpack_model(manifest: dict, members: dict[str, memoryview]) -> BaseEstimator:
    if manifest["version"] > FORMAT_VERSION:
        raise _NewerModel(
            f"it has format version {manifest['version']}, and this one reads {FORMAT_VERSION}"
        )
    model = _Unpacker(dict(members), manifest["version"]).estimator(manifest["model"]["estimator"])
    if _digest(manifest["model"], members.values()) != manifest["sha256"]:
        raise ValueError("its parts do not belong together")
    return model


@dataclass
class _Unpacker:
    members: dict[str, memoryview]
    version: int

    def unpack(self, packed: Any) -> Any:
        if isinstance(packed, list):
            return [self.unpack(item) for item in packed]
        if not isinstance(packed, dict):
            return packed
        ((kind, content),) = packed.items()
        if kind == "estimator":
            return self.estimator(content)
        match kind, self.unpack(content):
            case "array", name:
                return archive.npy_array(self.members.pop(name))  # no two arrays share memory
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

    def estimator(self, content: dict) -> BaseEstimator:
        kind = _estimator_class(content["class"])
        parameters, state = (
            {name: self.unpack(value) for name, value in content[part].items()}
            for part in ("parameters", "state")
        )
        if unknown := parameters.keys() - inspect.signature(kind).parameters.keys():
            raise _NewerModel(f"here {kind.__name__} has no parameter {min(unknown)!r}")
        model = kind(**parameters)
        state = model._migrate(state, self.version)
        # Version 1 also holds any attribute that the user had set.
        if self.version > 1 and (unknown := state.keys() - saved_names(kind)):
            raise _NewerModel(f"here {kind.__name__} has no attribute {min(unknown)!r}")
        vars(model).update(state)
        return model.set_output(transform=content["output"]) if content["output"] else model


def _bit_generator(state: dict) -> Any:
    if state["bit_generator"] not in _BIT_GENERATORS:
        raise ValueError(f"unknown generator {state['bit_generator']!r}")
    return getattr(np.random, state["bit_generator"])()
