"""The filter of the K-SVD methods: code every patch to within a level, and average."""

import math
from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from adl._core.threads.parallel import for_each
from adl._numeric.linalg import unit_rows
from adl._numeric.starting_atoms import cosines, dct_atoms
from adl.coding.dictionary import Dictionary
from adl.coding.omp import OMP
from adl.image.grid import sample_patches
from adl.image.patches import PatchAverage, PatchGrid
from adl.image.settings import Settings

_N_ATOMS = 256
_TASK_BYTES = 2**19


def _learner(method: str) -> Callable:
    """Imported late, so that the default method starts without scikit-learn."""
    from adl.synthesis.bayesian import BayesianKSVD
    from adl.synthesis.ksvd import KSVD

    # The Bayesian threshold must finish falling within the few passes made here.
    return KSVD if method == "ksvd" else partial(BayesianKSVD, decay=0.5)


def _cosine_atoms(sides: tuple[int, ...]) -> np.ndarray:
    """About ``_N_ATOMS`` products of a cosine along each axis."""
    if len(sides) == 2:
        return dct_atoms(_N_ATOMS, math.prod(sides))
    waves = cosines(round(_N_ATOMS ** (1 / len(sides))), sides[0])
    return reduce(np.kron, [waves] * len(sides))


class SynthesisFilter:
    """Call ``learn`` on a plane, then ``code`` any. Levels are root mean square residuals."""

    def __init__(self, settings: Settings) -> None:
        self.sides, self.n_jobs = (settings.side,) * settings.n_axes, settings.n_jobs
        n_pixels = math.prod(self.sides)
        self.limit, self.norm_per_level = n_pixels // 2, n_pixels**0.5
        self.learner = _learner(settings.method) if settings.atoms is None else None
        self._use(_cosine_atoms(self.sides) if settings.atoms is None else settings.atoms)

    def _use(self, atoms: np.ndarray) -> None:
        centred = atoms - atoms.mean(axis=1, keepdims=True) if self.learner is None else atoms
        self.dictionary = Dictionary(unit_rows(centred), np.float32, "dictionary", reused=True)

    def learn(
        self, plane: np.ndarray, level: float, n_samples: int, n_passes: int, replace_atoms: bool
    ) -> None:
        if self.learner is None:
            return
        patches = sample_patches(plane, self.sides, n_samples)
        patches -= patches.mean(axis=1, keepdims=True)
        model = self.learner(
            n_nonzero_coefs=self.limit,
            max_residual=level * self.norm_per_level,
            init=self.dictionary.atoms,
            max_iter=n_passes,
            replace_atoms=replace_atoms,
            random_state=0,
            n_jobs=self.n_jobs,
        )
        self._use(model.fit(patches).components_)

    def code(self, plane: np.ndarray, level: float, stride: int) -> None:
        """Replace the plane by the average of its patches' approximations."""
        grid = PatchGrid((*plane.shape, 1), self.sides, stride)
        average = PatchAverage(grid, np.float32)
        D = self.dictionary
        encode = OMP(min(self.limit, D.n_atoms), level * self.norm_per_level).for_blocks(
            D, grid.count, self.n_jobs
        )

        def approximate(rows: slice) -> tuple[slice, np.ndarray]:
            patches = np.empty((rows.stop - rows.start, D.n_features), np.float32)
            grid.read(plane, rows.start, patches)
            means = patches.mean(axis=1, keepdims=True)
            patches -= means
            return grid.sum_band(encode(patches) @ D.atoms + means, rows.start)

        tasks = grid.batches(grid.count, np.float32, _TASK_BYTES)
        for_each(approximate, tasks, self.n_jobs, average.add)
        plane[:] = average.finish()[..., 0]
