"""Supervised dictionary learning, generative form (Mairal et al., 2008)."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.optimize
from scipy.sparse import csr_array
from scipy.special import log_softmax, softmax

from adl._linalg import matmul
from adl._validation import Seed, as_generator, check_number, check_option
from adl.classify.class_coding import check_alpha, lasso_costs, quadratic_codes
from adl.classify.class_learning import (
    Misfit,
    check_room,
    record_passes,
    shared_sizes,
    starting_atoms,
)
from adl.classify.synthesis_base import BlockMethod, Classes, SynthesisClassifier
from adl.coding.lasso import lasso_from_gram

_REGRESSION_STEPS = 15
_CANDIDATES = 3
_MAX_CODING_STEPS = 50
_LEAST_GAIN = 3e-3  # of a coding step, in units of the log loss


class Penalties(NamedTuple):
    alpha: float
    positive: bool
    label_weight: float
    ridge: float


class SupervisedCoder:
    """Lowers ``|x - zD|^2 / 2 + alpha |z|_1 + label_weight * log loss(zW + b, label)`` over z."""

    def __init__(
        self,
        atoms: np.ndarray,
        W: np.ndarray,
        bias: np.ndarray,
        penalties: Penalties,
        n_jobs: int | None,
    ) -> None:
        self.atoms, self.W, self.bias = atoms, W, bias
        self.alpha, self.positive, self.weight, _ = penalties
        self.gram = matmul(atoms, atoms.T, n_jobs)
        self.bound = self.gram + self.weight / 2 * (W @ W.T)

    def pulls(self, logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """What the loss adds to the correlations, in the lasso on ``bound`` that lies above the
        cost and touches it at these logits. The loss curves by at most 1/2 (Böhning, 1992)."""
        errors = softmax(logits, axis=1)
        errors[np.arange(len(labels)), labels] -= 1
        return self.weight * ((logits - self.bias) / 2 - errors) @ self.W.T

    def logits(self, codes: csr_array) -> np.ndarray:
        return codes @ self.W + self.bias

    def least_costs(self, X: np.ndarray) -> np.ndarray:
        """Each row's cost under each label, with the code refitted for the likeliest labels."""
        solve = partial(lasso_from_gram, alpha=self.alpha, positive=self.positive, n_jobs=1)
        products = X @ self.atoms.T
        plain = solve(self.gram, products)
        least = self._costs(X, plain)
        for labels in np.argsort(least, axis=1, kind="stable").T[:_CANDIDATES]:
            codes, rows = plain, np.arange(len(X))
            for _ in range(_MAX_CODING_STEPS):
                pulls = self.pulls(self.logits(codes), labels).astype(X.dtype)
                codes = solve(self.bound, products[rows] + pulls)
                costs = self._costs(X[rows], codes)[np.arange(len(rows)), labels]
                moving = least[rows, labels] - costs > _LEAST_GAIN * self.weight
                least[rows, labels] = costs
                if not moving.any():
                    break
                codes, rows, labels = codes[moving], rows[moving], labels[moving]
        return least

    def _costs(self, X: np.ndarray, codes: csr_array) -> np.ndarray:
        losses = -log_softmax(self.logits(codes), axis=1)
        return lasso_costs(X, codes, self.atoms, self.alpha)[:, None] + self.weight * losses


class SupervisedProblem:
    """The objective of ``SDLClassifier``, lowered in turn over codes, atoms and the classifier."""

    def __init__(
        self, data: Classes, atoms: np.ndarray, penalties: Penalties, n_jobs: int | None
    ) -> None:
        self.data, self.atoms, self.n_jobs = data, atoms, n_jobs
        self.penalties = penalties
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
        X, labels, _ = self.data
        coder = SupervisedCoder(self.atoms, self.W, self.bias, self.penalties, self.n_jobs)
        logits, atoms = coder.logits(self.codes), self.atoms.astype(X.dtype)

        def correlations(rows: slice) -> np.ndarray:
            return X[rows] @ atoms.T + coder.pulls(logits[rows], labels[rows]).astype(X.dtype)

        return quadratic_codes(
            coder.bound, correlations, X.shape, self.alpha, self.positive, self.n_jobs
        )

    def _regress(self) -> float:
        """Improve the logistic regression on the codes; return its penalised loss."""
        codes, truth = (
            self.codes.astype(np.float64),
            (np.arange(len(self.data.X)), self.data.labels),
        )
        n_classes = len(self.bias)
        # Unknowns are scaled by their curvature, which differs widely between atoms.
        curvatures = np.append(codes.power(2).sum(axis=0), codes.shape[0]) / (2 * n_classes)
        scales = (curvatures + self.ridge)[:, None] ** -0.5

        def loss(unknowns: np.ndarray) -> tuple[float, np.ndarray]:
            model = unknowns.reshape(-1, n_classes) * scales
            W, logs = model[:-1], log_softmax(codes @ model[:-1] + model[-1], axis=1)
            errors = np.exp(logs)
            errors[truth] -= 1
            slope = np.vstack([codes.T @ errors + self.ridge * W, errors.sum(axis=0)])
            return self.ridge * np.vdot(W, W) / 2 - logs[truth].sum(), (slope * scales).ravel()

        start = (np.vstack([self.W, self.bias]) / scales).ravel()
        options = {"maxiter": _REGRESSION_STEPS}
        result = scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
        model = result.x.reshape(-1, n_classes) * scales
        self.W, self.bias = model[:-1], model[-1]
        return result.fun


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
    preprocess : {"auto", "unit", "affine", "whiten"}
        As for `SRCClassifier`.
    max_iter : int
        Most passes of coding and updating.
    tol : float
        Stop when a pass lowers the objective by less than this share.
    random_state : int, Generator or RandomState, optional
    n_jobs : int, optional
        Threads; by default all usable cores.
    verbose : bool
        Show a progress bar.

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

    def __init__(
        self,
        n_components: int | None = None,
        *,
        alpha: float = 0.05,
        label_weight: float = 0.001,
        ridge: float = 0.01,
        positive: bool = True,
        preprocess: str = "auto",
        max_iter: int = 10,
        tol: float = 1e-3,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.label_weight = label_weight
        self.ridge = ridge
        self.positive = positive
        self.preprocess = preprocess
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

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
        record_passes(self, problem.passes())
        self.components_ = problem.atoms.astype(data.X.dtype)
        self.coef_, self.intercept_ = problem.W.T.copy(), problem.bias

    def _scorer(self, dtype: np.dtype, n_rows: int) -> BlockMethod:
        atoms, W = self.components_.astype(dtype), np.ascontiguousarray(self.coef_.T)
        coder = SupervisedCoder(atoms, W, self.intercept_, self._penalties(), self.n_jobs)
        return lambda X: -coder.least_costs(X)
