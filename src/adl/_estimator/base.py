"""What all estimators share: input checks, labels, feature names and laziness on Dask arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial, wraps
from inspect import get_annotations, signature
from numbers import Integral
from typing import Any, Concatenate, ParamSpec, TypeVar, cast, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils import Tags, assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from adl._core.threads.budget import check_n_jobs, single_threaded_blas
from adl._estimator.lazy import LazyOutput, is_dask_array, map_rows
from adl._estimator.validation import as_rows, refuse_sparse

Model = TypeVar("Model")
Arguments = ParamSpec("Arguments")


@dataclass_transform(eq_default=False)
def parameters(estimator: type[Model]) -> type[Model]:
    """Write the ``__init__`` that stores the parameters which the class annotates.

    The class does not become a dataclass, which Dask would identify by its parameters alone.
    """
    annotations = {
        name: kind
        for name, kind in get_annotations(estimator).items()
        if name == "_" or not name.endswith("_")  # the mark of keywords, but no fitted attribute
    }
    defaults = {name: value for name, value in vars(estimator).items() if name in annotations}
    fields = type(estimator.__name__, (), {"__annotations__": annotations, **defaults})
    estimator.__init__ = vars(dataclass(fields))["__init__"]  # type: ignore[method-assign]
    return estimator


@cache
def _flags(kind: type) -> list[str]:
    return [key for key, each in signature(kind).parameters.items() if type(each.default) is bool]


def fitting(
    fit: Callable[Concatenate[Model, Arguments], Model],
) -> Callable[Concatenate[Model, Arguments], Model]:
    """Run ``fit`` with BLAS on one thread, and leave the model as it was if it does not finish.

    So ``fit`` may replace the model's attributes, but must not write into them. The one exception
    is a model that was given to `keep_on_interrupt`.
    """

    @wraps(fit)
    def all_or_nothing(self: Model, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Model:
        before = dict(vars(self))
        check_n_jobs(before.get("n_jobs"))
        for name in _flags(cast(Any, type(self))):
            if not isinstance(flag := before.get(name), Integral | np.bool_ | None):
                raise ValueError(f"{name} must be True or False, not {flag!r}.")
        try:
            # Transformers that are fitted along the way must give arrays, not data frames.
            with single_threaded_blas(), config_context(transform_output="default"):
                return fit(self, *args, **kwargs)
        except BaseException as error:
            if vars(error).pop("_whole_model", None) is not self:
                self.__dict__ = before
            raise

    return all_or_nothing


def keep_on_interrupt(model: Any, interrupt: KeyboardInterrupt) -> None:
    """Tell `fitting` that this model is whole. Models that it is a part of are still undone."""
    vars(interrupt)["_whole_model"] = model


class Estimator(BaseEstimator):
    """A model file holds the attributes that a class and its bases name in ``_saved``."""

    _saved = "n_features_in_ feature_names_in_ objective_ n_iter_"
    _saved += " image_shape_ black_ white_ brightest_ stored_white_"  # noted by `adl train`
    _takes_sparse = False  # true if X is only ever read by rows

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        """Today's attributes, from those in a model file of this format version."""
        return state

    def _check_input(self, X: ArrayLike, *, reset: bool) -> np.ndarray:
        """X as ``as_rows`` gives it; its features are recorded if ``reset``, else compared."""
        rows = as_rows(X)
        if not self._takes_sparse:
            refuse_sparse(rows, "X", type(self).__name__)
        validate_data(
            self, X if hasattr(X, "columns") else rows, reset=reset, skip_check_array=True
        )
        return rows

    def _check_fitted(self) -> None:
        check_is_fitted(self)

    def _apply(self, method: Callable[[np.ndarray], Any], X: ArrayLike) -> Any:
        """Run a method of the fitted model on checked input, lazily if that is a Dask array."""
        self._check_fitted()
        if is_dask_array(X):
            return map_rows(partial(self._apply, method), X)
        with single_threaded_blas():
            return method(self._check_input(X, reset=False))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse
        return tags


class Transformer(LazyOutput, ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Subclasses write ``fit`` and ``_transform``."""

    _saved = "components_"
    components_: np.ndarray

    def transform(self, X: ArrayLike) -> Any:
        """Return the codes of X, one row a sample."""
        return self._apply(self._transform, X)

    def fit_transform(self, X: ArrayLike, y: object = None, **options: Any) -> Any:
        """Fit to X and return its codes."""
        return self.fit(X, y, **options).transform(X)

    def _transform(self, X: np.ndarray) -> Any:
        raise NotImplementedError

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class Classifier(ClassifierMixin, Estimator):
    """Subclasses write ``fit`` and ``_class_scores``."""

    _saved = "classes_"

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the label of each sample."""
        return self._apply(self._predict, X)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return a score for each class; with two classes, the second's lead over the first."""
        return self._apply(self._decision_function, X)

    def _class_scores(self, X: np.ndarray) -> np.ndarray:
        """Shape (n_samples, n_classes); the highest wins."""
        raise NotImplementedError

    def _predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self._class_scores(X).argmax(axis=1)]

    def _decision_function(self, X: np.ndarray) -> np.ndarray:
        scores = self._class_scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def _encode_labels(self, y: ArrayLike, n_samples: int) -> np.ndarray:
        """Set ``classes_`` and return each sample's index into it."""
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        labels = _checked_labels(y)
        if len(labels) != n_samples:
            raise ValueError(f"X has {n_samples} samples but y has {len(labels)} labels.")
        check_classification_targets(labels)
        classes, indices = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("y has one class; at least two are needed.")
        self.classes_ = classes
        return indices


def _checked_labels(y: ArrayLike) -> np.ndarray:
    labels = column_or_1d(y, warn=True)
    if labels.dtype != object:
        assert_all_finite(labels, input_name="y")
        return labels
    try:
        if (labels == labels).all() and np.sort(labels)[0] is not None:  # NaN is not itself
            return labels
    except TypeError:
        pass
    raise ValueError("y has missing labels, such as None or NaN, or mixes text with numbers.")
