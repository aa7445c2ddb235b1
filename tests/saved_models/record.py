"""What a model shows its user, in forms that do not depend on the model file's own."""

import hashlib
from inspect import signature

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.base import BaseEstimator

from tests.contract import dense

METHODS = ("transform", "encode", "predict", "decision_function", "predict_proba")


def facts(value, path="model"):
    """Text for each parameter and public fitted attribute, however deeply it is nested."""
    if isinstance(value, BaseEstimator):
        fitted = [name for name in vars(value) if name.endswith("_") and name[0] != "_"]
        parts = {name: getattr(value, name) for name in (*value.get_params(deep=False), *fitted)}
    elif isinstance(value, dict):
        parts = value
    elif isinstance(value, list | tuple):
        parts = dict(enumerate(value))
    else:
        return {path: _text(value)}
    nested = (facts(part, f"{path}.{name}") for name, part in parts.items())
    return {path: type(value).__name__} | {k: v for found in nested for k, v in found.items()}


def _text(value):
    if isinstance(value, np.random.Generator):
        return repr(value.bit_generator.state)
    if isinstance(value, np.random.RandomState):
        return _text(value.get_state()[1])
    if isinstance(value, np.ndarray | np.generic) or scipy.sparse.issparse(value):
        digest = hashlib.sha256(repr(dense(value).tolist()).encode()).hexdigest()
        return f"{value.dtype} {value.shape} {digest[:16]}"
    return repr(value)


def as_fitted(model, X):
    names = getattr(model, "feature_names_in_", None)
    return X if names is None else pd.DataFrame(X, columns=names)


def outputs(model, X, y):
    """The result of each public method that changes nothing."""
    X = as_fitted(model, X)
    found = {name: getattr(model, name)(X) for name in METHODS if hasattr(model, name)}
    if hasattr(model, "predict"):
        found["score"] = np.float64(model.score(X, y))
    if "transform" in found:
        found["get_feature_names_out"] = model.get_feature_names_out()
    if hasattr(model, "inverse_transform"):
        found["inverse_transform"] = model.inverse_transform(found["transform"])
    if "transform" in found and "mask" in signature(model.transform).parameters:
        mask = np.arange(X.size).reshape(X.shape) % 5 > 0
        try:
            found["masked transform"] = model.transform(X, mask=mask)
        except ValueError as error:  # only some coders take one
            if "mask" not in str(error):
                raise
    return found


def storable(output):
    array = dense(output)
    return array.astype(str) if array.dtype == object else array


def kind(output):
    dtype = output.dtype if hasattr(output, "dtype") else dense(output).dtype
    return f"{type(output).__name__} of {dtype}"


def resumed(model, X):
    """The atoms after more learning, or None if the model would start again."""
    if hasattr(model, "partial_fit"):
        return model.partial_fit(as_fitted(model, X)).components_
    return model.fit(X).components_ if getattr(model, "warm_start", False) else None
