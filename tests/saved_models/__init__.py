"""Small model files that every later release must still read, with their inputs and outputs."""

from pathlib import Path

from sklearn.base import BaseEstimator

import adl

FOLDER = Path(__file__).parent
PUBLIC_ESTIMATORS = [
    name
    for name in adl.__all__
    if isinstance(kind := getattr(adl, name), type) and issubclass(kind, BaseEstimator)
]
