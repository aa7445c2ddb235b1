"""Sparse representation-based classification (Wright, Yang, Ganesh, Sastry and Ma, 2009)."""

import numpy as np

from adl._validation import check_integer
from adl.classify.class_coding import check_alpha, class_errors, for_coding, lasso_codes, omp_codes
from adl.classify.synthesis_base import BlockMethod, Classes, SynthesisClassifier

_DEFAULT_ALPHA = 0.05


class SRCClassifier(SynthesisClassifier):
    """Code a sample over the training samples, and choose the class whose part explains it best.

    With the sample x and the training samples D at length one, the code z minimises
    ``|x - zD|^2 / 2 + alpha |z|_1``, and class c scores ``-|x - z_c D_c|^2`` (Wright et al.,
    "Robust face recognition via sparse representation", 2009).

    Parameters
    ----------
    alpha : float, optional
        The penalty, below 1. By default 0.05.
    n_nonzero_coefs : int, optional
        Instead, code by orthogonal matching pursuit with at most this many samples.
    preprocess : {"auto", "unit", "affine", "whiten"}
        Samples always end at length one, and "unit" does no more, as in the paper. "affine" first
        centres them and adds a constant feature, so that x, -x and 2x differ. "whiten" first evens
        out their principal components, which suits pictures under varying light. "auto" chooses
        by validation on a few hundred training samples.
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

    def __init__(
        self,
        *,
        alpha: float | None = None,
        n_nonzero_coefs: int | None = None,
        preprocess: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_nonzero_coefs = n_nonzero_coefs
        self.alpha = alpha
        self.preprocess = preprocess
        self.n_jobs = n_jobs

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
        D = for_coding(self.components_, dtype, n_rows, self.n_jobs)

        def score(X: np.ndarray) -> np.ndarray:
            codes = lasso_codes(X, D, alpha) if alpha else omp_codes(X, D, limit)
            return -class_errors(X, codes, D.atoms, self.atom_classes_)

        return score
