"""Discriminative K-SVD (Zhang and Li, 2010)."""

from dataclasses import KW_ONLY
from functools import partial
from itertools import islice

import numpy as np

from adl._estimator.base import parameters
from adl._estimator.iteration import Callback, Pass, iterate
from adl._estimator.validation import Seed, as_generator, check_integer, check_number
from adl._numeric.linalg import row_norms, unit_rows
from adl.classify.synthesis.base import BlockMethod, Classes, SynthesisClassifier
from adl.classify.synthesis.class_coding import check_alpha
from adl.classify.synthesis.class_learning import shared_sizes, starting_atoms
from adl.coding.lasso import Lasso
from adl.coding.omp import OMP
from adl.synthesis.batch import CALM_PASSES
from adl.synthesis.ksvd import KSVD


@parameters
class DKSVDClassifier(SynthesisClassifier):
    """Learn a dictionary and a linear classifier of its codes together, by one K-SVD.

    With samples X at length one and one-hot labels H, minimises
    ``|X - ZD|^2 + label_weight |H - ZW|^2`` over D, W and codes Z of ``n_nonzero_coefs`` atoms
    (Zhang and Li, "Discriminative K-SVD for dictionary learning in face recognition", 2010).
    A new sample with code z scores ``zW``.

    Parameters
    ----------
    n_components : int, optional
        Atoms in all, at most one for each sample. By default 500, or ten a class if that is more.
    n_nonzero_coefs : int
        The most atoms in a training code.
    label_weight : float
        The paper's gamma.
    transform_alpha : float or None
        New samples are coded by the non-negative lasso with this penalty, so that no atom counts
        against its own class. None codes them by OMP, as the paper does.
    preprocess : {"auto", "unit", "direction", "affine", "scale", "whiten", "within"}
        As for `SRCClassifier`.
    max_iter : int
        Most passes of coding and updating.
    tol : float
        Stop when three passes in a row change the objective and the number of non-zeros by at
        most this share.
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
        The transpose of W.
    objective_ : ndarray of shape (n_iter_,)
        The objective after each pass. OMP is greedy, so it may rise slightly.
    n_iter_ : int
    preprocess_ : str
    classes_ : ndarray
    """

    _saved = "coef_ n_nonzero_coefs_"

    n_components: int | None = None
    _: KW_ONLY
    n_nonzero_coefs: int = 5
    label_weight: float = 0.5
    transform_alpha: float | None = 0.05
    preprocess: str = "auto"
    max_iter: int = 10
    tol: float = 1e-3
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False
    callback: Callback = None

    def _learn(self, data: Classes) -> None:
        gain = check_number(self.label_weight, "label_weight", positive=True) ** 0.5
        self._alpha()
        n_features, n_classes = data.X.shape[1], len(data.rows)
        sizes = shared_sizes(data, self.n_components)
        atoms, owners = starting_atoms(data, sizes, as_generator(self.random_state))
        limit = check_integer(self.n_nonzero_coefs, "n_nonzero_coefs")
        self.n_nonzero_coefs_ = min(limit, len(atoms), n_features)
        targets = gain * np.eye(n_classes, dtype=data.X.dtype)
        learner = KSVD(
            n_nonzero_coefs=self.n_nonzero_coefs_,
            init=np.hstack([atoms, targets[owners]]),
            momentum=0,
            replace_atoms=False,
            random_state=0,
            n_jobs=self.n_jobs,
        )

        def record(done: Pass) -> None:
            done.record()
            atoms, weights = np.hsplit(learner.components_, [n_features])
            lengths = row_norms(atoms)[:, None]
            self.components_ = unit_rows(atoms)
            self.coef_ = (weights / (gain * np.where(lengths > 0, lengths, np.inf))).T.copy()

        passes = learner._passes(np.hstack([data.X, targets[data.labels]]))
        passes = islice(passes, 1 if len(atoms) == len(data.X) else None)  # then the start is exact
        own = (done._replace(record=partial(record, done), history={}) for done in passes)
        iterate(self, own, patience=CALM_PASSES)

    def _alpha(self) -> float | None:
        alpha = self.transform_alpha
        return None if alpha is None else check_alpha(alpha, "transform_alpha")

    def _scorer(self, dtype: np.dtype, n_rows: int) -> BlockMethod:
        weights, alpha = np.ascontiguousarray(self.coef_.T), self._alpha()
        limit = min(self.n_nonzero_coefs_, len(self.components_))
        encode = self._encoder(Lasso(alpha, positive=True) if alpha else OMP(limit), dtype, n_rows)
        return lambda X: encode(X) @ weights
