"""Dictionary learning with structured incoherence (Ramirez, Sprechmann and Sapiro, 2010)."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass

import numpy as np
from scipy.sparse import csr_array

from adl._core import kernels
from adl._core.threads.parallel import map_tasks, stop_if_asked
from adl._estimator.base import parameters
from adl._estimator.iteration import Callback
from adl._estimator.validation import Seed, as_generator, check_auto_or_number
from adl._numeric.linalg import matmul
from adl.classify.labels import balancing_weights, class_slices
from adl.classify.synthesis.base import BlockMethod, Classes, SynthesisClassifier
from adl.classify.synthesis.class_coding import check_alpha
from adl.classify.synthesis.class_learning import (
    Misfit,
    check_room,
    class_sizes,
    record_passes,
    starting_atoms,
)
from adl.coding.dictionary import Dictionary, padded_gram
from adl.coding.lasso import Lasso
from adl.coding.search import warn_unfinished

_MAX_DOUBLINGS = 12
_USUAL_INCOHERENCE = 0.001


@dataclass
class IncoherenceProblem:
    """The objective of ``DLSIClassifier``, lowered in turn over the codes and the atoms."""

    data: Classes
    atoms: np.ndarray
    owners: np.ndarray
    alpha: float
    weight: float  # of the incoherence
    n_jobs: int | None

    def __post_init__(self) -> None:
        self.blocks = class_slices(self.owners)
        self.dampings = np.full(len(self.blocks), 2 * self.weight * len(self.atoms) / 32)

    def passes(self) -> Iterator[float]:
        labels = range(len(self.blocks))
        while True:
            self.codes, misfits = zip(*map_tasks(self._coded, labels, self.n_jobs), strict=True)
            fit = sum(map(self._update, labels, misfits))
            sparsity = sum(np.abs(codes.data).sum(dtype=np.float64) for codes in self.codes)
            yield fit + self.alpha * sparsity

    def _coded(self, label: int) -> tuple[csr_array, Misfit]:
        X = self.data.X[self.data.rows[label]]
        D = Dictionary(self.atoms[self.blocks[label]], X.dtype)
        codes = Lasso(self.alpha).encode(X, D, n_jobs=1)
        return codes, Misfit.of(X, codes)

    def _overlaps(self, atoms: np.ndarray, block: slice) -> np.ndarray:
        """The products of ``atoms`` with all atoms; zero for those of this block."""
        products = matmul(atoms, self.atoms.T, 1)
        products[:, block] = 0
        return products

    def _update(self, label: int, misfit: Misfit) -> float:
        """Move one class's atoms; return its misfit, and its incoherence with earlier classes.

        The incoherence is replaced by its tangent plus a damping of the step, which is doubled
        until the true objective falls.
        """
        block = self.blocks[label]
        atoms = self.atoms[block]
        overlaps = self._overlaps(atoms, block)
        slope = matmul(2 * self.weight * overlaps, self.atoms, 1)
        before = misfit.value(atoms) + self.weight * np.vdot(overlaps, overlaps)
        for _ in range(_MAX_DOUBLINGS):
            pulls = misfit.B - slope + self.dampings[label] * atoms
            moved = misfit._replace(B=pulls).lowered(atoms)
            trial = self._overlaps(moved, block)
            if misfit.value(moved) + self.weight * np.vdot(trial, trial) <= before:
                atoms[:], overlaps = moved, trial
                break
            self.dampings[label] *= 2
        return misfit.value(atoms) + self.weight * np.square(overlaps[:, : block.start]).sum()


@parameters
class DLSIClassifier(SynthesisClassifier):
    """Learn a dictionary for each class, unlike the other classes' dictionaries.

    With samples at length one, minimises the sum over classes of
    ``|X_c - Z_c D_c|^2 / 2 + alpha |Z_c|_1``, plus ``incoherence_weight |D_i D_j'|^2`` for each
    pair of classes (Ramirez, Sprechmann and Sapiro, "Classification and clustering via dictionary
    learning with structured incoherence and shared features", 2010). A new sample goes to the
    class whose dictionary codes it at the least such cost.

    Parameters
    ----------
    n_components : int, optional
        Atoms for each class, at most one for each of its samples. By default 100, falling
        to 10 as the classes grow to 200.
    alpha : float
        Half the paper's lambda.
    incoherence_weight : "auto" or float
        The paper's eta. "auto" is 0.001, divided by the largest class's size over the smallest's
        if that is above three, so that small classes' atoms are not pushed off their samples.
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
    atom_classes_ : ndarray of shape (n_atoms,)
        Each atom's index into ``classes_``.
    objective_ : ndarray of shape (n_iter_,)
        The objective after each pass, which never rises.
    n_iter_ : int
    preprocess_ : str
    classes_ : ndarray
    """

    _saved = "atom_classes_"

    n_components: int | None = None
    _: KW_ONLY
    alpha: float = 0.05
    incoherence_weight: float | str = "auto"
    preprocess: str = "auto"
    max_iter: int = 10
    tol: float = 1e-3
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False
    callback: Callback = None

    def _learn(self, data: Classes) -> None:
        alpha = check_alpha(self.alpha)
        weight = check_auto_or_number(self.incoherence_weight, "incoherence_weight")
        if weight is None:
            lifts = balancing_weights(np.bincount(data.labels))
            weight = _USUAL_INCOHERENCE * float(lifts.min() / lifts.max())
        sizes = class_sizes(data, self.n_components, usual=100)
        check_room(sizes.max())
        atoms, owners = starting_atoms(data, sizes, as_generator(self.random_state))
        problem = IncoherenceProblem(data, atoms, owners, alpha, weight, self.n_jobs)
        self.atom_classes_, dtype = owners, data.X.dtype
        record_passes(self, problem.passes(), lambda: {"components_": problem.atoms.astype(dtype)})

    def _scorer(self, dtype: np.dtype, n_rows: int) -> BlockMethod:
        blocks = class_slices(self.atom_classes_)
        atoms = self.components_.astype(dtype, copy=False)
        grams = [padded_gram(atoms[block] @ atoms[block].T, dtype) for block in blocks]

        def score(X: np.ndarray) -> np.ndarray:
            products, costs = X @ atoms.T, np.empty((len(blocks), len(X)))
            for block, gram, out in zip(blocks, grams, costs, strict=True):
                stop_if_asked()
                limit = min(len(gram), X.shape[1])
                problem = products, block.start, gram, limit, self.alpha
                warn_unfinished(kernels.class_costs.lasso_costs(*problem, out), X.dtype)
            return (np.vecdot(X, X) / -2 - costs).T

        return score
