"""Sparse representation-based classification (Wright, Yang, Ganesh, Sastry and Ma, 2009)."""

from dataclasses import KW_ONLY

import numpy as np

from adl._core import tuning
from adl._estimator.base import parameters
from adl._estimator.validation import check_integer
from adl.classify.synthesis.base import BlockMethod, Classes, SynthesisClassifier
from adl.classify.synthesis.class_coding import check_alpha, class_errors
from adl.coding.by_size.many_atoms import RoughOMP, WorkingSetLasso
from adl.coding.coder import BlockEncoder
from adl.coding.lasso import Lasso
from adl.coding.omp import OMP

_DEFAULT_ALPHA = 0.1
_FEW_ROWS = 100


@parameters
class SRCClassifier(SynthesisClassifier):
    """Code a sample over the training samples, and choose the class whose part explains it best.

    With the sample x and the training samples D at length one, the code z minimises
    ``|x - zD|^2 / 2 + alpha |z|_1``, and class c scores ``-|x - z_c D_c|^2`` (Wright et al.,
    "Robust face recognition via sparse representation", 2009).

    Parameters
    ----------
    alpha : float, optional
        The penalty, below 1. By default 0.1.
    n_nonzero_coefs : int, optional
        Instead, code by orthogonal matching pursuit with at most this many samples.
    preprocess : {"auto", "unit", "direction", "affine", "scale", "whiten", "within"}
        Samples always end at length one, and "unit" does no more, as in the paper. "affine" first
        centres them and adds a constant feature, so that x, -x and 2x differ; "direction" does that
        to samples of length one, and "scale" also gives the features one variance. "whiten" first
        evens out their principal components, which suits pictures under varying light, and "within"
        their variation within classes. "auto" chooses by validation on a few hundred samples.
    n_jobs : int, optional
        Threads; by default all usable cores.

    Attributes
    ----------
    components_ : ndarray of shape (n_samples, n_preprocessed_features)
        The preprocessed training samples, sorted by class.
    atom_classes_ : ndarray of shape (n_samples,)
        Each one's index into ``classes_``.
    preprocess_ : str
        The option that was used.
    classes_ : ndarray
    """

    _saved = "atom_classes_"

    _: KW_ONLY
    n_nonzero_coefs: int | None = None
    alpha: float | None = None
    preprocess: str = "auto"
    n_jobs: int | None = None

    def _learn(self, data: Classes) -> None:
        self._sparsity()
        self.components_, self.atom_classes_ = data.X, data.labels

    def _sparsity(self) -> tuple[int, float]:
        """OMP's limit and the lasso's penalty, of which one is zero."""
        if self.n_nonzero_coefs is None:
            return 0, check_alpha(_DEFAULT_ALPHA if self.alpha is None else self.alpha)
        if self.alpha is not None:
            raise ValueError("Give alpha or n_nonzero_coefs, not both.")
        return check_integer(self.n_nonzero_coefs, "n_nonzero_coefs"), 0.0

    def _scorer(self, dtype: np.dtype, n_rows: int) -> BlockMethod:
        limit, alpha = self._sparsity()
        atoms = np.ascontiguousarray(self.components_, dtype)
        many = len(atoms) >= tuning.MANY_ATOMS
        encode: BlockEncoder
        if alpha and many:
            encode = WorkingSetLasso(atoms, alpha, n_rows)
        elif alpha:
            encode = self._encoder(Lasso(alpha), dtype, n_rows)
        elif many and n_rows > _FEW_ROWS and dtype == np.float64 and 2 * limit <= atoms.shape[1]:
            encode = RoughOMP(atoms, limit, n_rows, self.n_jobs)
        else:
            encode = self._encoder(OMP(min(limit, len(atoms))), dtype, n_rows)
        return lambda X: -class_errors(X, encode(X), atoms, self.atom_classes_)
