"""Analysis dictionary learning in a kernel's feature space."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike
from sklearn.metrics.pairwise import pairwise_kernels

from adl._core.threads.budget import single_threaded_blas
from adl._core.threads.parallel import for_each, interruptible, map_tasks, row_chunks
from adl._estimator.base import Transformer, fitting, parameters
from adl._estimator.iteration import Callback, Pass, iterate
from adl._estimator.lazy import lazy_on_dask
from adl._estimator.validation import (
    Seed,
    as_generator,
    check_auto_or_number,
    check_finite,
    check_integer,
    check_memory,
    check_number,
    check_option,
    read_rows,
    some_rows,
    working_dtype,
)
from adl._numeric.gross_rows import all_lengths, length_limit
from adl._numeric.kernel_matrix import Points
from adl._numeric.linalg import matmul, row_norms
from adl._numeric.normal_equations import lower_gram, ridge_factor, solve
from adl.analysis.learner import ADL
from adl.coding.analysis import check_threshold, threshold_codes
from adl.coding.decode import decode

_OF_DISTANCE = ("rbf", "laplacian")
_LEAST_ENERGY = 1e-12  # of the landmarks' kernel, whose inverse root is taken
_PRE_IMAGE_RIDGE = 1e-4  # of a code column's mean energy
_SAFE_IN_SINGLE = 300  # most magnification of rounding errors at which float32 is used
_PRE_IMAGE_ROWS = 4096  # coded at a time
_KERNEL_COST = 150  # of one exponential, in multiply-adds
_DIFFERENCE_COST = 16  # of one term of an l1 distance


@parameters
class KernelADL(Transformer):
    """``ADL`` on Nystroem features of a kernel.

    The features f(x), centred, have inner products that approximate the kernel through some
    training samples, the landmarks (Williams and Seeger, 2001). ``ADL`` (Shekhar, Patel and
    Chellappa, 2014) then minimises ``|W f(x) - z|^2`` over W and sparse z. Coding is the kernel
    against the landmarks, one matrix product and a threshold.

    Parameters
    ----------
    n_components : int, optional
        Number of atoms; by default as many as the landmarks.
    n_nonzero_coefs : int, optional
    alpha : float, optional
    logdet_weight, coherence_weight : "auto" or float
    max_iter : int
    tol : float
    sparse_output : bool
        As in ``ADL``. They apply to the features, which do not carry the data's unit.
    kernel : {"rbf", "laplacian", "poly", "cosine"}
        As scikit-learn defines them.
    gamma : "auto" or float
        "auto" is one over the samples' mean squared distance from their centre ("rbf"), mean l1
        distance from it ("laplacian"), or mean squared length ("poly").
    degree : int
    coef0 : float
        Of the polynomial kernel.
    n_landmarks : int
        All samples are used if there are fewer.
    random_state : int, Generator or RandomState, optional
    n_jobs : int, optional
        Threads; by default all usable cores.
    verbose : bool
        Show a progress bar.
    callback : callable, optional
        Called with the usable model after each pass of ``fit``. A true result stops the fit.

    Attributes
    ----------
    landmarks_ : ndarray of shape (n_landmarks, n_features)
    components_ : ndarray of shape (n_components, n_landmarks)
        Atoms as weights on the landmarks: scores are ``(K - kernel_mean_) @ components_.T``.
    kernel_mean_ : ndarray of shape (n_landmarks,)
    gamma_ : float
    objective_ : ndarray of shape (n_iter_,)
    n_iter_ : int
    """

    _saved = "landmarks_ gamma_ kernel_mean_"
    _saved += " _origin _unit _gamma _magnification _decoder _decoder_offset"
    _takes_sparse = True

    n_components: int | None = None
    _: KW_ONLY
    n_nonzero_coefs: int | None = None
    alpha: float | None = None
    kernel: str = "rbf"
    gamma: float | str = "auto"
    degree: int = 3
    coef0: float = 1.0
    n_landmarks: int = 500
    logdet_weight: float | str = "auto"
    coherence_weight: float | str = "auto"
    max_iter: int = 30
    tol: float = 1e-4
    sparse_output: bool = False
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False
    callback: Callback = None

    @fitting
    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Choose landmarks among the rows of X, and learn the dictionary."""
        return iterate(self, self._passes(X))

    def _passes(self, X: ArrayLike) -> Iterator[Pass]:
        X = self._ordinary_rows(self._check_input(X, reset=True))
        rng = as_generator(self.random_state)
        normalization = self._choose_landmarks(X, rng)
        features = self._features(X, normalization)

        accepted = ADL().get_params()
        shared = {k: v for k, v in self.get_params().items() if k in accepted}
        learner = ADL(**shared).set_params(random_state=rng, sparse_output=False)

        def record(done: Pass) -> None:
            done.record()
            self.components_ = matmul(learner.components_, normalization, self.n_jobs)
            self._magnification = self._magnified_by(self.components_)
            self._fit_pre_image(X, features, learner)

        for done in learner._passes(features):
            yield done._replace(record=partial(record, done))

    @lazy_on_dask
    @single_threaded_blas()
    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """Return approximate pre-images of the codes X, by regression on the training codes."""
        self._check_fitted()
        samples = decode(X, self._decoder, self.n_jobs)
        samples += self._decoder_offset
        return samples

    def _ordinary_rows(self, X: np.ndarray) -> np.ndarray:
        """X without a few far rows, which would set gamma, the mean and the pre-images alone."""
        centre = np.median(read_rows(X, slice(None, None, -(-len(X) // 64)), np.float64), axis=0)
        distances = all_lengths(
            lambda rows: read_rows(X, rows, np.float64, None) - centre, X.shape, self.n_jobs
        )
        limit = length_limit(distances)
        return X if limit == np.inf else some_rows(X, distances <= limit)

    def _choose_landmarks(self, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Set the landmarks and gamma; return the matrix that turns kernel rows into features."""
        check_option(self.kernel, "kernel", (*_OF_DISTANCE, "poly", "cosine"))
        check_integer(self.degree, "degree")
        check_number(self.coef0, "coef0")
        gamma = check_auto_or_number(self.gamma, "gamma", positive=True)
        count = min(check_integer(self.n_landmarks, "n_landmarks"), len(X))
        check_memory((8, count, count), np.float64, "The landmarks' kernel")
        chosen = read_rows(X, np.sort(rng.permutation(len(X))[:count]), np.float64)

        # Samples are centred and scaled first, so that distances neither cancel nor overflow.
        self._origin = np.median(chosen[:: -(-count // 64)], axis=0) * (self.kernel in _OF_DISTANCE)
        self._unit = float(np.abs(chosen - self._origin).max()) or 1.0
        scaled = (chosen - self._origin) / self._unit
        power = 1 if self.kernel == "laplacian" else 2
        if gamma is None:
            centred = scaled - scaled.mean(axis=0) * (self.kernel in _OF_DISTANCE)
            self._gamma = count / (float(np.sum(np.abs(centred) ** power)) or count)
            self.gamma_ = self._gamma / self._unit / self._unit ** (power - 1)
        else:
            self._gamma, self.gamma_ = gamma * self._unit * self._unit ** (power - 1), gamma

        self.landmarks_ = chosen[np.random.RandomState(0).permutation(count)]
        function, chunks = self._kernel_function(np.float64), self._chunks(chosen)
        parts = map_tasks(lambda rows: function(self.landmarks_[rows]), chunks, self.n_jobs)
        energies, axes = interruptible(np.linalg.eigh, np.vstack(parts))
        return matmul(axes / np.sqrt(abs(energies).clip(_LEAST_ENERGY)), axes.T, self.n_jobs)

    def _magnified_by(self, atoms: np.ndarray) -> float:
        """Long atoms magnify the kernel's rounding errors; a narrow kernel, those of distances."""
        exponent = self._gamma * row_norms((self.landmarks_ - self._origin) / self._unit).max() ** 2
        return float(row_norms(atoms).max() * (1 + exponent))

    def _features(self, X: np.ndarray, normalization: np.ndarray) -> np.ndarray:
        """Set ``kernel_mean_``, and return the centred features in X's precision."""
        shape, dtype = (len(X), len(normalization)), working_dtype(X)
        precision = _precision(dtype, self._magnified_by(normalization))
        check_memory((2, *shape), precision, "The kernel features")
        function, chunks = self._kernel_function(precision), self._chunks(X)
        features, totals = np.empty(shape, precision), np.zeros(shape[1])
        mapping = normalization.T.astype(precision)

        def evaluate(rows: slice) -> np.ndarray:
            features[rows] = kernel = function(X[rows])
            return kernel.sum(axis=0, dtype=np.float64)

        def project(rows: slice) -> None:
            np.matmul(features[rows] - mean, mapping, out=features[rows])

        for_each(evaluate, chunks, self.n_jobs, totals.__iadd__)
        self.kernel_mean_ = totals / len(X)
        mean = self.kernel_mean_.astype(precision)
        for_each(project, chunks, self.n_jobs)
        return features.astype(dtype, copy=False)

    def _kernel_function(self, dtype: Any) -> Callable[[np.ndarray], np.ndarray]:
        """From some samples to their kernel against the landmarks, in this precision."""
        rbf = self.kernel == "rbf"
        scale = ((2 * self._gamma) ** 0.5 if rbf else 1) / self._unit
        landmarks = Points.standardised(self.landmarks_, self._origin, scale, dtype, rbf)
        options = {"gamma": self._gamma, "degree": self.degree, "coef0": self.coef0}
        other_kernel = partial(pairwise_kernels, filter_params=True, **options)

        def against_landmarks(X: np.ndarray) -> np.ndarray:
            block = read_rows(X, slice(None), working_dtype(X), None)
            samples = Points.standardised(block, self._origin, scale, dtype, rbf)
            if samples.reach + landmarks.reach < float(np.finfo(dtype).max) / 2:
                if rbf:
                    return samples.kernel(slice(None), landmarks, slice(None))
                with np.errstate(over="ignore", invalid="ignore", under="ignore"):
                    kernel = other_kernel(samples.rows, landmarks.rows, self.kernel)
                if np.isfinite(kernel).all():
                    return kernel
            check_finite(block)
            raise ValueError("The kernel overflows; lower gamma or degree, or scale X down.")

        return against_landmarks

    def _chunks(self, X: np.ndarray) -> list[slice]:
        count, n_features = self.landmarks_.shape
        distance = n_features * (_DIFFERENCE_COST if self.kernel == "laplacian" else 1)
        cost = count * (distance + count + _KERNEL_COST)
        return row_chunks(len(X), cost, 32 * (n_features + 2 * count), min(max(count, 64), 512))

    def _fit_pre_image(self, X: np.ndarray, features: np.ndarray, learner: ADL) -> None:
        """Ridge regression from the codes, with a column of ones, to the samples."""
        size = len(self.components_) + 1
        gram, cross = np.zeros((size, size)), np.zeros((size, X.shape[1]))
        for start in range(0, len(X), _PRE_IMAGE_ROWS):
            rows = slice(start, start + _PRE_IMAGE_ROWS)
            codes = np.pad(learner.transform(features[rows]), ((0, 0), (0, 1)), constant_values=1)
            samples = np.subtract(X[rows], self._origin, order="C") / self._unit
            gram += lower_gram(codes, self.n_jobs)
            cross += matmul(codes.T, samples.astype(codes.dtype, copy=False), self.n_jobs)
        ridge = _PRE_IMAGE_RIDGE * (gram.diagonal()[:-1].mean() or 1)
        weights = self._unit * solve(ridge_factor(gram, ridge, self.n_jobs), cross)
        self._decoder, self._decoder_offset = weights[:-1].copy(), weights[-1] + self._origin

    def _transform(self, X: np.ndarray) -> Any:
        atoms, dtype, sparse = self.components_, working_dtype(X), self.sparse_output
        threshold = check_threshold(self.n_nonzero_coefs, self.alpha, len(atoms))
        if not sparse:
            check_memory((2, len(X), len(atoms)), dtype, "The dense codes")
        precision = _precision(dtype, self._magnification)
        function = self._kernel_function(precision)
        atoms, mean = atoms.astype(precision, copy=False), self.kernel_mean_.astype(precision)

        def encode(rows: slice) -> Any:
            kernel = function(X[rows])
            kernel -= mean
            codes = threshold_codes(kernel, atoms, threshold, sparse=sparse, n_jobs=1)
            return codes.astype(dtype, copy=False)

        parts = map_tasks(encode, self._chunks(X), self.n_jobs)
        return scipy.sparse.vstack(parts, "csr") if sparse else np.vstack(parts)


def _precision(dtype: np.dtype, magnification: float) -> np.dtype:
    return dtype if magnification < _SAFE_IN_SINGLE else np.dtype(np.float64)
