"""Fisher discrimination dictionary learning (Yang, Zhang, Feng and Zhang, 2011)."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass

import numpy as np
from scipy.sparse import csr_array

from adl._estimator.base import Transformer, parameters
from adl._estimator.iteration import Callback
from adl._estimator.validation import Seed, as_generator, check_memory, check_number, working_dtype
from adl._numeric.linalg import matmul
from adl.classify.synthesis.base import BlockMethod, Classes, SynthesisClassifier
from adl.classify.synthesis.class_coding import check_alpha, class_errors
from adl.classify.synthesis.class_learning import (
    Misfit,
    check_room,
    class_sizes,
    record_passes,
    starting_atoms,
)
from adl.coding.lasso import Lasso


@dataclass
class FisherProblem:
    """The objective of ``FDDLClassifier``, lowered in turn over the codes and the atoms."""

    data: Classes
    atoms: np.ndarray
    owners: np.ndarray
    alpha: float
    fisher_weight: float
    n_jobs: int | None

    def __post_init__(self) -> None:
        # A product of two atoms counts in the whole fit, and again if they share a class.
        self.pair_counts = 1.0 + (self.owners[:, None] == self.owners)
        self.counts = np.bincount(self.data.labels)
        self.means = np.zeros((len(self.counts), len(self.atoms)))

    def passes(self) -> Iterator[float]:
        while True:
            self.codes = self._coded()
            labels = self.data.labels.repeat(np.diff(self.codes.indptr))  # of each non-zero
            misfit = self._misfit(labels == self.owners[self.codes.indices])
            self.atoms = misfit.lowered(self.atoms, self.n_jobs)
            cells = labels * len(self.atoms) + self.codes.indices
            sums = np.bincount(cells, self.codes.data, self.means.size).reshape(self.means.shape)
            self.means = sums / self.counts[:, None]
            yield misfit.value(self.atoms, self.n_jobs) + self._penalties()

    def _coded(self) -> csr_array:
        """The Fisher term is 2|Z|^2 plus a concave function of the class means.

        Its tangent at the present means bounds it from above, and leaves one lasso a sample.
        """
        X, labels, _ = self.data
        gram = matmul(self.atoms, self.atoms.T, self.n_jobs) * self.pair_counts
        gram.flat[:: len(gram) + 1] += 2 * self.fisher_weight
        pulls = (self.fisher_weight * (2 * self.means - self._grand_mean())).astype(X.dtype)
        atoms = self.atoms.astype(X.dtype)

        def correlations(rows: slice) -> np.ndarray:
            products = X[rows] @ atoms.T
            products += products * (labels[rows, None] == self.owners)
            return products + pulls[labels[rows]]

        return Lasso(self.alpha).from_gram(gram, correlations, X, self.n_jobs)

    def _misfit(self, own: np.ndarray) -> Misfit:
        """``own`` marks the non-zeros on atoms of their sample's class, which count twice."""
        A, B, energy = Misfit.of(self.data.X, self.codes, self.n_jobs)
        own_codes = self.codes.copy()
        own_codes.data *= own
        own_codes.eliminate_zeros()
        return Misfit(A * self.pair_counts, B + own_codes.T @ self.data.X, 2 * energy)

    def _grand_mean(self) -> np.ndarray:
        return self.counts @ self.means / self.counts.sum()

    def _penalties(self) -> float:
        values, mean = self.codes.data.astype(np.float64), self._grand_mean()
        between = self.counts @ np.vecdot(self.means, self.means)
        fisher = 2 * values @ values - 2 * between + self.counts.sum() * mean @ mean
        return self.alpha * np.abs(values).sum() + self.fisher_weight * fisher / 2


@parameters
class FDDLClassifier(SynthesisClassifier, Transformer):
    """Learn atoms for each class, whose codes are compact within classes and apart between them.

    With samples at length one, minimises ``r / 2 + alpha |Z|_1 + fisher_weight f / 2`` (Yang et
    al., "Fisher discrimination dictionary learning for sparse representation", 2011). A sample x
    of class c adds ``|x - zD|^2 + |x - z_c D_c|^2 + sum(|z_j D_j|^2 for j != c)`` to r, and f is
    the codes' scatter within classes, less that between them, plus ``|Z|^2``.

    ``transform`` gives lasso codes over all atoms. With such a code z, class c scores
    ``-|x - z_c D_c|^2 - mean_weight |z - m_c|^2``, where m_c is its mean training code.

    Parameters
    ----------
    n_components : int, optional
        Atoms for each class, at most one for each of its samples. By default 60, falling
        to 10 as the classes grow to 200.
    alpha, fisher_weight : float
        Half the paper's lambda 1, and its lambda 2.
    transform_alpha : float
        The lasso's penalty for new samples.
    mean_weight : float
        The paper's w.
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
    code_means_ : ndarray of shape (n_classes, n_atoms)
    objective_ : ndarray of shape (n_iter_,)
        The objective after each pass, which never rises.
    n_iter_ : int
    preprocess_ : str
    classes_ : ndarray
    """

    _saved = "atom_classes_ code_means_"
    code_means_: np.ndarray

    n_components: int | None = None
    _: KW_ONLY
    alpha: float = 0.2
    fisher_weight: float = 0.005
    transform_alpha: float = 0.05
    mean_weight: float = 0.05
    preprocess: str = "auto"
    max_iter: int = 10
    tol: float = 1e-3
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False
    callback: Callback = None

    def _learn(self, data: Classes) -> None:
        alpha = check_alpha(self.alpha)
        check_alpha(self.transform_alpha, "transform_alpha")
        check_number(self.mean_weight, "mean_weight")
        fisher_weight = check_number(self.fisher_weight, "fisher_weight")
        sizes = class_sizes(data, self.n_components, usual=60)
        check_room(sizes.sum())
        atoms, owners = starting_atoms(data, sizes, as_generator(self.random_state))
        problem = FisherProblem(data, atoms, owners, alpha, fisher_weight, self.n_jobs)

        def fitted() -> dict:
            return {"components_": problem.atoms.astype(data.X.dtype), "code_means_": problem.means}

        self.atom_classes_ = owners
        record_passes(self, problem.passes(), fitted)

    def _scorer(self, dtype: np.dtype, n_rows: int) -> BlockMethod:
        encode = self._encoder(Lasso(self.transform_alpha), dtype, n_rows)
        atoms = np.ascontiguousarray(self.components_, dtype)
        means = np.ascontiguousarray(self.code_means_.T)
        mean_energies = np.vecdot(self.code_means_, self.code_means_)

        def score(X: np.ndarray) -> np.ndarray:
            codes = encode(X)
            owners = np.arange(len(X)).repeat(codes.indptr[1:] - codes.indptr[:-1])
            energies = np.bincount(owners, np.square(codes.data), len(X))
            distances = energies[:, None] - 2 * (codes @ means) + mean_energies
            errors = class_errors(X, codes, atoms, self.atom_classes_)
            return -errors - self.mean_weight * distances

        return score

    def _transform(self, X: np.ndarray) -> np.ndarray:
        shape, dtype = (len(X), len(self.components_)), working_dtype(X)
        check_memory(shape, dtype, "The dense codes")
        encode = self._encoder(Lasso(self.transform_alpha), dtype, len(X))
        return self._fill(np.empty(shape, dtype), X, lambda x: encode(x).toarray())
