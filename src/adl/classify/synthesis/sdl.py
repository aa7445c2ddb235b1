"""Supervised dictionary learning, generative form (Mairal et al., 2008)."""

from collections.abc import Iterator
from dataclasses import KW_ONLY
from typing import NamedTuple

import numpy as np
import scipy.optimize
from scipy.sparse import csr_array
from scipy.special import softmax

from adl._core import kernels
from adl._estimator.base import parameters
from adl._estimator.iteration import Callback
from adl._estimator.kept import kept
from adl._estimator.validation import Seed, as_generator, check_number, check_option
from adl._numeric.linalg import matmul
from adl.classify.labels import balancing_weights
from adl.classify.synthesis.base import BlockMethod, Classes, SynthesisClassifier
from adl.classify.synthesis.class_coding import check_alpha, csr_parts
from adl.classify.synthesis.class_learning import (
    Misfit,
    check_room,
    record_passes,
    shared_sizes,
    starting_atoms,
)
from adl.coding.dictionary import padded_gram
from adl.coding.lasso import Lasso
from adl.coding.search import warn_unfinished

_REGRESSION_STEPS = 15
_MANY_CLASSES = 64


class Penalties(NamedTuple):
    alpha: float
    positive: bool
    label_weight: float
    ridge: float


def _bounding_gram(
    atoms: np.ndarray, W: np.ndarray, label_weight: float, n_jobs: int | None
) -> np.ndarray:
    """Of a lasso that lies above the cost: the log loss curves by at most 1/2 (Böhning, 1992)."""
    extended = np.hstack([atoms, (label_weight / 2) ** 0.5 * W], dtype=atoms.dtype)
    return matmul(extended, extended.T, n_jobs)


class SupervisedProblem:
    """The objective of ``SDLClassifier``, lowered in turn over codes, atoms and the classifier."""

    def __init__(
        self, data: Classes, atoms: np.ndarray, penalties: Penalties, n_jobs: int | None
    ) -> None:
        self.data, self.atoms, self.n_jobs = data, atoms, n_jobs
        self.alpha, self.positive, self.label_weight, self.ridge = penalties
        self.W, self.bias = np.zeros((len(atoms), len(data.rows))), np.zeros(len(data.rows))
        self.codes = csr_array((len(data.X), len(atoms)))

    def passes(self) -> Iterator[float]:
        while True:
            self.codes = self._coded()
            misfit = Misfit.of(self.data.X, self.codes, self.n_jobs)
            self.atoms = misfit.lowered(self.atoms, self.n_jobs)
            sparsity = self.alpha * np.abs(self.codes.data).sum(dtype=np.float64)
            loss = self.label_weight * self._regress()
            yield misfit.value(self.atoms, self.n_jobs) + sparsity + loss

    def _coded(self) -> csr_array:
        """By the bounding lasso, whose correlations make it touch the cost at the present codes."""
        X, labels, _ = self.data
        atoms, W = self.atoms.astype(X.dtype), self.W.astype(X.dtype)
        gram, supervised = _bounding_gram(atoms, W, self.label_weight, self.n_jobs), self.W.any()

        def correlations(rows: slice) -> np.ndarray:
            products = X[rows] @ atoms.T
            if supervised:
                logits = self.codes[rows] @ self.W
                pulls = logits / 2 - softmax(logits + self.bias, axis=1)
                pulls[np.arange(len(pulls)), labels[rows]] += 1
                products += (self.label_weight * pulls).astype(X.dtype) @ W.T
            return products

        return Lasso(self.alpha, self.positive).from_gram(gram, correlations, X, self.n_jobs)

    def _free_weights(self) -> np.ndarray:
        """Flat indices into W and the bias. Among many classes, an atom speaks only for those
        whose codes have used it, so that the unknowns grow as the codes do."""
        n_atoms, n_classes = self.W.shape
        if n_classes <= _MANY_CLASSES:
            return np.arange((n_atoms + 1) * n_classes)
        labels = self.data.labels.repeat(np.diff(self.codes.indptr))
        used = np.ravel_multi_index((self.codes.indices, labels), self.W.shape)
        return np.append(
            np.union1d(used, np.flatnonzero(self.W)), self.W.size + np.arange(n_classes)
        )

    def _regress(self) -> float:
        """Improve the logistic regression on the codes; return its penalised loss."""
        codes, labels, n_classes = csr_parts(self.codes), self.data.labels, len(self.bias)
        model, free = np.vstack([self.W, self.bias]), self._free_weights()
        slope, ridges = np.zeros(model.shape), self.ridge * (free < self.W.size)
        # Unknowns are scaled by their curvature, which differs widely between atoms.
        energies = np.bincount(self.codes.indices, np.square(self.codes.data), len(self.W))
        curvatures = np.append(energies, len(labels)) / (2 * n_classes) + self.ridge
        scales = curvatures[free // n_classes] ** -0.5

        def loss(unknowns: np.ndarray) -> tuple[float, np.ndarray]:
            model.ravel()[free] = weights = unknowns * scales
            slope.ravel()[free] = pulls = ridges * weights
            value = kernels.class_atoms.log_loss(*codes, labels, model, slope)
            return value + pulls @ weights / 2, slope.ravel()[free] * scales

        start, options = model.ravel()[free] / scales, {"maxiter": _REGRESSION_STEPS}
        result = scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
        model.ravel()[free] = result.x * scales
        self.W, self.bias = model[:-1], model[-1]
        return result.fun


@parameters
class SDLClassifier(SynthesisClassifier):
    """Learn one dictionary and a logistic regression on its codes together: SDL-G.

    A sample x at length one, with label y and code z, costs
    ``|x - zD|^2 / 2 + alpha |z|_1 + label_weight * log loss(zW + b, y)``. Training minimises the
    sum of these costs plus ``label_weight * ridge |W|^2 / 2`` (Mairal et al., "Supervised
    dictionary learning", 2008). A new sample takes the label under which it costs least.

    Parameters
    ----------
    n_components : int, optional
        Atoms in all, at most one for each sample. By default 500, or ten a class if that is more.
    alpha, label_weight, ridge : float
        The weights above.
    positive : bool
        Allow no negative coefficient, so that no atom counts against its own class. The paper's
        codes have either sign.
    balance : bool
        If the largest class has over three times the smallest's samples, take the log of each
        class's size out of ``intercept_`` after training, so that all are equally likely
        beforehand. The paper does not.
    preprocess : {"auto", "unit", "direction", "affine", "scale", "whiten", "within"}
        As for `SRCClassifier`.
    max_iter : int
        Most passes of coding and updating.
    tol : float
        Stop when a pass changes the objective by at most this share.
    random_state : int, Generator or RandomState, optional
    n_jobs : int, optional
        Threads; by default all usable cores.
    verbose : bool
        Show a progress bar.
    callback : callable, optional
        Called with the usable model after each pass of ``fit``. A true result stops the fit.

    Attributes
    ----------
    components_ : ndarray of shape (n_atoms, n_preprocessed_features)
    coef_ : ndarray of shape (n_classes, n_atoms)
    intercept_ : ndarray of shape (n_classes,)
    objective_ : ndarray of shape (n_iter_,)
        The objective after each pass, which never rises.
    n_iter_ : int
    preprocess_ : str
    classes_ : ndarray
    """

    _saved = "coef_ intercept_"
    coef_: np.ndarray
    intercept_: np.ndarray

    n_components: int | None = None
    _: KW_ONLY
    alpha: float = 0.05
    label_weight: float = 0.001
    ridge: float = 0.01
    positive: bool = True
    balance: bool = True
    preprocess: str = "auto"
    max_iter: int = 10
    tol: float = 1e-3
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False
    callback: Callback = None

    def _penalties(self) -> Penalties:
        check_option(self.positive, "positive", (False, True))
        label_weight = check_number(self.label_weight, "label_weight", positive=True)
        ridge = check_number(self.ridge, "ridge", positive=True)
        return Penalties(check_alpha(self.alpha), self.positive, label_weight, ridge)

    def _learn(self, data: Classes) -> None:
        sizes = shared_sizes(data, self.n_components)
        check_room(sizes.sum())
        atoms, _ = starting_atoms(data, sizes, as_generator(self.random_state))
        problem = SupervisedProblem(data, atoms, self._penalties(), self.n_jobs)
        lifts = np.log(balancing_weights(np.bincount(data.labels), self.balance))

        def fitted() -> dict:
            atoms, coef = problem.atoms.astype(data.X.dtype), problem.W.T.copy()
            return {"components_": atoms, "coef_": coef, "intercept_": problem.bias + lifts}

        record_passes(self, problem.passes(), fitted)

    def _scorer(self, dtype: np.dtype, n_rows: int) -> BlockMethod:
        alpha, positive, weight, _ = self._penalties()

        def prepare(atoms: np.ndarray, coef: np.ndarray, _: np.ndarray) -> list[np.ndarray]:
            atoms = atoms.astype(dtype, copy=False)
            gram = matmul(atoms, atoms.T, self.n_jobs)
            W, coef = np.ascontiguousarray(coef.T), coef.astype(dtype, copy=False)
            bound = _bounding_gram(atoms, W, weight, self.n_jobs)
            grams = (padded_gram(G, dtype) for G in (gram, bound))
            return [atoms, coef, coef.mean(axis=0), W, *grams]

        sources = self.components_, self.coef_, np.array([[weight]])
        atoms, coef, mean_coef, W, *grams = kept(self, dtype, prepare, *sources)
        limit = min(len(atoms), atoms.shape[1] + len(coef))

        def score(X: np.ndarray) -> np.ndarray:
            costs = np.empty((len(X), len(coef)))
            model = *grams, limit, coef, mean_coef, W, self.intercept_, alpha, positive, weight
            unfinished = kernels.class_costs.supervised_costs(X @ atoms.T, *model, costs)
            warn_unfinished(unfinished, X.dtype)
            return np.vecdot(X, X)[:, None] / -2 - costs

        return score
