"""K-SVD (Aharon, Elad and Bruckstein, 2006)."""

from collections.abc import Iterator
from dataclasses import KW_ONLY

import numpy as np
from numpy.typing import ArrayLike

from adl._estimator.base import parameters
from adl._estimator.iteration import Callback, Pass
from adl._estimator.validation import Seed, check_option, working_dtype
from adl._numeric.starting_atoms import given_start
from adl.coding.collect import Plan
from adl.coding.dictionary import Dictionary
from adl.coding.omp import SELECTIONS
from adl.synthesis.base import drawn_samples
from adl.synthesis.batch import BatchLearner
from adl.synthesis.kmeans import lloyd_pass, nearest_coder
from adl.synthesis.prior import Prior


@parameters
class KSVD(BatchLearner):
    """Learn a dictionary D whose atoms add up to the samples, a few at a time.

    Minimises ``|X - ZD|^2`` over D with unit rows and sparse Z, by coding with OMP and then
    refitting each atom together with its coefficients (Aharon, Elad and Bruckstein, 2006).

    Parameters
    ----------
    n_components : int, optional
        Number of atoms. By default as many as the features.
    n_nonzero_coefs, max_residual, selection
        As for `adl.omp`.
    update : {"approximate", "exact"}
        One alternation between an atom and its coefficients, or their rank-1 SVD.
    momentum : float
        Each pass starts this share of the last step further on; it is damped while the error
        rises. 0 gives the paper's algorithm.
    replace_atoms : bool
        Turn unused atoms into the worst coded samples, and give up duplicate or rarely used ones
        to split overloaded ones.
    fixed_coefficient : bool
        K-means: each sample is its nearest atom, with a coefficient of one. Atoms are then
        cluster centres of any length, and ``update`` and ``momentum`` have no effect.
    init : {"samples", "random", "dct"} or array of shape (n_components, n_features)
        The starting dictionary. "dct" is two-dimensional if the features are a square.
    max_iter : int
        Most passes of coding and updating.
    tol : float
        Stop when three passes in a row change the error and the number of non-zeros by at
        most this share.
    warm_start : bool
        Start from ``components_`` if already fitted.
    sparse_output : bool
        Make ``transform`` return a ``csr_array``.
    random_state : int, Generator or RandomState, optional
    n_jobs : int, optional
        Threads; by default all usable cores.
    verbose : bool
        Show a progress bar.
    callback : callable, optional
        Called with the usable model after each pass of ``fit``. A true result stops the fit.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    objective_ : ndarray of shape (n_iter_,)
        ``|X - ZD|^2`` over the observed entries, after each pass.
    n_nonzero_ : ndarray of shape (n_iter_,)
        The mean number of atoms that each pass's coding gave a sample.
    n_replaced_ : ndarray of shape (n_iter_,)
        The atoms replaced or split after each pass.
    n_iter_ : int
    """

    n_components: int | None = None
    _: KW_ONLY
    n_nonzero_coefs: int | None = None
    max_residual: float | None = None
    selection: str = "omp"
    update: str = "approximate"
    momentum: float = 0.7
    replace_atoms: bool = True
    fixed_coefficient: bool = False
    init: str | ArrayLike = "samples"
    max_iter: int = 50
    tol: float = 1e-4
    warm_start: bool = False
    sparse_output: bool = False
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False
    callback: Callback = None

    def _coder(
        self, X: np.ndarray, D: Dictionary, mask: np.ndarray | None, prior: Prior | None
    ) -> Plan:
        if self._is_kmeans(mask):
            return nearest_coder(X, D.atoms)
        return super()._coder(X, D, mask, prior)

    def _improve(self, X: np.ndarray, mask: np.ndarray | None, atoms: np.ndarray) -> Iterator[Pass]:
        if not self._is_kmeans(mask):
            yield from super()._improve(X, mask, atoms)
        while True:
            error, n_refilled = lloyd_pass(X, atoms, self.replace_atoms, self.n_jobs)
            yield self._finished(error, 1.0, n_refilled, components_=atoms.copy(), _prior=None)

    def _starting_atoms(
        self, X: np.ndarray, mask: np.ndarray | None, rng: np.random.Generator, resume: bool
    ) -> np.ndarray:
        if not self._is_kmeans(mask):
            return super()._starting_atoms(X, mask, rng, resume)
        centres, size = given_start(self, X.shape[1], resume, unit=False)
        if centres is None:
            check_option(self.init, "With fixed_coefficient, init, unless an array,", ("samples",))
            centres = np.resize(drawn_samples(X, None, 2 * size, rng), (size, X.shape[1]))
        return np.array(centres, working_dtype(X))

    def _is_kmeans(self, mask: np.ndarray | None) -> bool:
        check_option(self.selection, "selection", SELECTIONS)
        other = self.n_nonzero_coefs not in (None, 1) or self.max_residual is not None
        if self.fixed_coefficient and (other or mask is not None):
            raise ValueError(
                "fixed_coefficient takes no mask, no max_residual and no n_nonzero_coefs but 1."
            )
        return self.fixed_coefficient
