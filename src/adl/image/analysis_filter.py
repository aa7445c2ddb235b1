"""The filter of method "adl": group the patches, learn dictionaries, shrink."""

import numpy as np

from adl.image.groups import Transforms, filter_groups, find_groups, patches_touching
from adl.image.settings import Settings
from adl.image.transforms import complete, cosine_basis, learn_transforms

_REFINING_SIZE = 8
_REFINING_STRIDE = 4
_LEARNING_LEVEL = 6  # over the level of shrinkage: learn from firm coefficients only


class AnalysisFilter:
    """Call ``adapt`` to a guide, then ``shrink`` any planes. With ``missing``, only near it."""

    def __init__(
        self, shape: tuple[int, ...], settings: Settings, missing: np.ndarray | None = None
    ) -> None:
        self.patch_shape = min(settings.side, shape[0]), min(settings.side, shape[1])
        self.n_jobs = settings.n_jobs
        self.learns = settings.atoms is None
        atoms = cosine_basis(self.patch_shape) if settings.atoms is None else settings.atoms
        self.fixed = complete(atoms)
        self.wanted = None if missing is None else patches_touching(missing, self.patch_shape)
        self.n_adapted = 0

    def adapt(
        self,
        guide: np.ndarray,
        size: int,
        stride: int,
        teacher: np.ndarray | None,
        threshold: float,
    ) -> None:
        """Group by ``guide``, on a new grid each time, and learn from ``teacher`` if given."""
        shift = 2 * self.n_adapted, 3 * self.n_adapted
        self.n_adapted += 1
        self.groups = find_groups(
            guide, self.patch_shape, size, stride, shift, self.wanted, self.n_jobs
        )
        if teacher is not None and self.learns:
            self.transforms = learn_transforms(teacher, self.groups, threshold, self.n_jobs)
        else:
            labels = np.zeros(len(self.groups.corners), np.uint8)
            self.transforms = [Transforms(*self.fixed, labels[tile]) for tile in self.groups.tiles]

    def shrink(
        self,
        plane: np.ndarray,
        level: float,
        out: np.ndarray,
        pilot: np.ndarray | None = None,
        favour_sparse: bool = True,
    ) -> None:
        filter_groups(
            plane, self.groups, self.transforms, level, out,
            pilot=pilot, favour_sparse=favour_sparse, n_jobs=self.n_jobs,
        )  # fmt: skip

    def follow(self, guide: np.ndarray, filtered: np.ndarray, level: float) -> None:
        self.adapt(guide, _REFINING_SIZE, _REFINING_STRIDE, filtered, _LEARNING_LEVEL * level)

    def smooth(self, plane: np.ndarray, level: float) -> None:
        self.shrink(plane, level, plane, favour_sparse=False)
