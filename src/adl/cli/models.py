"""``adl train``, ``adl predict`` and ``adl encode``."""

import inspect
import math
import sys
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import get_tags

import adl
from adl._io.atomic import replacing
from adl._io.pictures.finding import IMAGE_SUFFIXES
from adl.classify.sparse_code import CodeSVM
from adl.cli.outputs import check_output, csv_bytes
from adl.cli.samples import Samples, is_array_file, read_arrays, read_classes, read_files
from adl.cli.units import check_range, record_range, to_model_range


def train(arguments: Namespace) -> None:
    model, data, shape = _build(arguments), arguments.data, arguments.image_shape
    _check_output(arguments.output, [data])
    if is_array_file(data):
        samples = read_arrays(data, "train")
    elif data.is_file() and (is_classifier(model) or data.suffix.lower() not in IMAGE_SUFFIXES):
        raise ValueError(f"{data} is neither a folder of images nor an .npz or .npy file")
    elif is_classifier(model):
        samples = read_classes(data, shape, **_running(arguments))
    else:
        samples = read_files([data], shape, **_running(arguments))
    X, labels = samples.X, samples.labels
    if labels is None and is_classifier(model):
        raise ValueError(f"{data} has no labels; save them beside X as y")
    if X.ndim == 2 and (shape or _takes_images(model)):
        X = _as_images(X, shape or vars(model).get("image_shape"))
    if shape and np.atleast_3d(X[0]).shape[: len(shape)] != shape:
        raise ValueError(f"{data} holds images of shape {X.shape[1:]}, not {shape}")
    model.fit(X if _takes_images(model) else X.reshape(len(X), -1), labels)
    if X.ndim > 2:  # tells predict how to read image files
        model.image_shape_ = np.atleast_3d(X[0]).shape
        record_range(model, samples)
    _set_everywhere(model, n_jobs=None, verbose=False)
    adl.save(model, arguments.output)
    size = "x".join(map(str, X.shape[1:]))
    classes = f" in {len(model.classes_)} classes" if is_classifier(model) else ""
    _report(f"Trained {type(model).__name__} on {len(X)} samples of {size}{classes}.")


def predict(arguments: Namespace) -> None:
    model = _load(arguments)
    if not is_classifier(model):
        raise ValueError(f"{arguments.model} is a {type(model).__name__}; it can only encode")
    X, truth, names, _ = _new_samples(model, arguments)
    columns: dict[str, Iterable] = {"sample": names}
    if hasattr(model, "predict_proba"):
        chances = model.predict_proba(X)
        labels = model.classes_[chances.argmax(axis=1)]
        best = (f"{chance:.4f}" for chance in chances.max(axis=1).tolist())
        columns |= {"label": labels.tolist(), "probability": best}
    else:
        labels = model.predict(X)
        columns["label"] = labels.tolist()
    content = csv_bytes(columns)
    if arguments.output is None:
        sys.stdout.buffer.write(content)
        sys.stdout.flush()
    else:
        with replacing(arguments.output) as draft:
            draft.write_bytes(content)
    if truth is not None:
        if truth.dtype != labels.dtype:
            truth, labels, classes = map(_spelled, (truth, labels, model.classes_))
        else:
            classes = model.classes_
        if np.isin(classes, truth).any():
            right = np.count_nonzero(truth == labels)
            _report(f"Accuracy {right / len(X):.2%} ({right} of {len(X)}).")


def encode(arguments: Namespace) -> None:
    if not is_array_file(arguments.output):
        raise ValueError(f"{arguments.output} must end in .npz or .npy")
    model = _load(arguments)
    coder = model if hasattr(model, "transform") else getattr(model, "coder_", None)
    if coder is None:
        raise ValueError(f"{arguments.model} is a {type(model).__name__}, which has no codes")
    X, labels, names, _ = _new_samples(model, arguments)
    codes: Any = model.encode(X) if isinstance(model, CodeSVM) else coder.transform(X)
    codes = codes.toarray() if scipy.sparse.issparse(codes) else np.asarray(codes)
    with replacing(arguments.output) as draft, draft.open("wb") as file:
        if arguments.output.suffix.lower() == ".npy":
            np.save(file, codes)
        else:
            known: dict[str, Any] = {} if labels is None else {"labels": labels}
            np.savez(file, codes=codes, names=names, **known)
    _report(f"Wrote {codes.shape[0]} codes of length {codes.shape[1]}.")


def _build(arguments: Namespace) -> Any:
    """A setting may name an estimator, as in coder=KSVD, and reach into it, as in coder__tol=0."""
    usual = _running(arguments) | {"random_state": arguments.seed}

    def is_estimator(name: object) -> bool:
        kind = getattr(adl, str(name)) if name in adl.__all__ else None
        return isinstance(kind, type) and issubclass(kind, BaseEstimator)

    def build(name: str, settings: dict[str, Any]) -> Any:
        signature = inspect.signature(getattr(adl, name))
        own = {k: v for k, v in usual.items() if k in signature.parameters}
        own |= {k: build(v, {}) if is_estimator(v) else v for k, v in settings.items()}
        nested = {k: own.pop(k) for k in settings if "__" in k}
        try:
            signature.bind(**own)
            return getattr(adl, name)(**own).set_params(**nested)
        except (TypeError, AttributeError) as error:
            known = ", ".join(signature.parameters)
            raise ValueError(f"{name}: {error}; it takes {known}") from None

    if not is_estimator(arguments.estimator):
        known = ", ".join(filter(is_estimator, adl.__all__))
        raise ValueError(f"--estimator must be one of {known}")
    return build(arguments.estimator, dict(arguments.set))


def _load(arguments: Namespace) -> Any:
    if arguments.output is not None:
        _check_output(arguments.output, [arguments.model, *arguments.inputs])
    model = adl.load(arguments.model)
    _set_everywhere(model, n_jobs=arguments.jobs)
    return model


def _set_everywhere(model: BaseEstimator, **options: Any) -> None:
    """Set those that it has, on the model and on the estimators inside it."""
    vars(model).update({name: value for name, value in options.items() if name in vars(model)})
    for part in vars(model).values():
        if isinstance(part, BaseEstimator):
            _set_everywhere(part, **options)


def _new_samples(model: Any, arguments: Namespace) -> Samples:
    inputs, shape = arguments.inputs, getattr(model, "image_shape_", None)
    if not any(map(is_array_file, inputs)):
        if shape is None:
            raise ValueError(f"{arguments.model} was not trained on images; give it an .npz file")
        samples = read_files(inputs, shape, **_running(arguments))
        to_model_range(model, samples)
    elif len(inputs) == 1:
        samples = read_arrays(inputs[0], arguments.split)
        check_range(model, samples.X, inputs[0])
    else:
        raise ValueError("an .npz or .npy file must be the only input")
    X = samples.X
    if shape and X.ndim > 2 and np.atleast_3d(X[0]).shape != tuple(shape):
        raise ValueError(f"{inputs[0]} holds images of shape {X.shape[1:]}, not {tuple(shape)}")
    if not _takes_images(model):
        return samples._replace(X=X.reshape(len(X), -1))
    return samples._replace(X=_as_images(X, shape) if X.ndim == 2 else X)


def _running(arguments: Namespace) -> dict[str, Any]:
    return {"n_jobs": arguments.jobs, "verbose": sys.stderr.isatty()}


def _takes_images(model: BaseEstimator) -> bool:
    return get_tags(model).input_tags.three_d_array


def _as_images(rows: np.ndarray, shape: tuple[int, ...] | None) -> np.ndarray:
    length = rows.shape[1]
    if shape is None and math.isqrt(length) ** 2 != length:
        raise ValueError(
            f"rows of {length} values are not square images; give --image-shape, or "
            "--estimator ADLClassifier if they are not images"
        )
    shape = shape or (math.isqrt(length),) * 2
    if math.prod(shape) != length:
        raise ValueError(f"rows of {length} values are not images of shape {shape}")
    return rows.reshape(len(rows), *shape)


def _check_output(output: Path, inputs: list[Path]) -> None:
    check_output(output, inputs)
    if output.exists() and output.suffix.lower() in IMAGE_SUFFIXES:
        raise ValueError(f"{output} is a picture; choose another output")


def _spelled(labels: np.ndarray) -> np.ndarray:
    """So that the folder "3" matches the labels 3 and 3.0."""
    whole = labels.dtype.kind == "f" and (abs(labels) < 2**53).all() and not (labels % 1).any()
    return (labels.astype(np.int64) if whole else labels).astype(str)


def _report(line: str) -> None:
    print(line, file=sys.stderr)
