"""What is expected of the coefficients, which steadies the coding of samples with gaps.

Least squares on a few observed entries fits their noise, with atoms whose weight may lie in the
gaps. So coefficient j is taken to be normal, with the mean square v_j that it had over all samples.
With noise of variance s and a share h missing, that is a ridge of h s / v_j.
"""

from typing import NamedTuple, Self

import numpy as np

from adl._core import kernels
from adl._estimator.validation import read_rows
from adl.coding.collect import Plan
from adl.coding.dictionary import Dictionary
from adl.coding.omp import OMP

_LEAST_VARIANCE = 0.3  # of the noise's; with the median v_j, it keeps rare atoms in the running
_SELECTION_RIDGE = 3  # times the ridge: the best of many atoms fits more noise than a given one
_POOLED_ENTRIES = 10  # the weight of all samples' noise in the estimate of one sample's


class Prior(NamedTuple):
    ridges: np.ndarray  # s / v_j
    noise: float  # the root of s
    observed: float  # the share of entries, in learning

    @classmethod
    def measured(cls, variances: np.ndarray, noise_variance: float, observed: float) -> Self:
        variances = variances + np.median(variances) + _LEAST_VARIANCE * noise_variance
        ridges = np.divide(noise_variance, variances, out=variances, where=variances > 0)
        return cls(ridges, float(noise_variance) ** 0.5, float(observed))

    def coder(
        self, X: np.ndarray, D: Dictionary, pursuit: OMP, mask: np.ndarray, n_jobs: int | None
    ) -> Plan:
        """OMP that prefers the expected atoms, and shrinks their coefficients."""
        per_entry = _SELECTION_RIDGE * (1 - self.observed) / max(self.observed * D.n_features, 1)
        coder = pursuit.plan(X, D, mask, n_jobs, per_entry * self.ridges)

        def encode(rows: slice, *code: np.ndarray) -> None:
            coder.encode(rows, *code)
            block, seen = read_rows(X, rows, D.dtype, None), read_rows(mask, rows, bool, None)
            kernels.ksvd.shrink(
                block, seen.view(np.uint8), D.atoms, self.ridges, self.noise, _POOLED_ENTRIES, *code
            )

        return coder._replace(encode=encode)
