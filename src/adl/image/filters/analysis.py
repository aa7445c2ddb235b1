"""The filter of method "adl": group the patches, learn dictionaries, shrink."""

import numpy as np

from adl.image.filters.groups import Groups, Search, Tiling
from adl.image.filters.transforms import complete, directional_transforms, learn_transforms
from adl.image.settings import Settings

_REFINING_SEARCH = Search(size=8, stride=7, reach=16)
_ROUNDS_A_LESSON = 6
_LEARNING_LEVEL = 10  # over the level of shrinkage: learn from firm coefficients only
_LEAST_GROUPS = 700  # fewer teach too little to repay the time
_GRID_STEPS = 0.7549, 0.5698  # of the stride, down and across: successive grids lie far apart


class AnalysisFilter:
    """``regroup``, perhaps ``learn``, then ``shrink`` any planes; with ``missing``, near it."""

    def __init__(
        self, shape: tuple[int, ...], settings: Settings, missing: np.ndarray | None = None
    ) -> None:
        height, width = min(settings.side, shape[0]), min(settings.side, shape[1])
        self.learns = settings.atoms is None
        if settings.atoms is None:
            if height * width % 2:  # folding pairs the pixels
                height, width = (height - 1, width) if height > width else (height, width - 1)
            start = directional_transforms((height, width))
        else:
            start = complete(settings.atoms)
        self.tiling = Tiling(shape, (height, width), missing, settings.n_jobs)
        self.n_classes = len(start.analysis)
        self.transforms = [start] * len(self.tiling.tiles)
        self.groups: list[Groups] = []
        self.n_grids = 0

    def regroup(self, guide: np.ndarray, teacher: np.ndarray, search: Search) -> None:
        """Match patches in ``guide`` and class them in ``teacher``, on a new grid each time."""
        shift = [round(self.n_grids * step % 1 * search.stride) for step in _GRID_STEPS]
        self.n_grids += 1
        self.groups.clear()  # so that two sets are never held
        self.groups = self.tiling.find_groups(guide, search, shift, teacher, self.n_classes)

    def learn(self, teacher: np.ndarray, threshold: float) -> None:
        if self.learns and sum(len(each.labels) for each in self.groups) >= _LEAST_GROUPS:
            self.transforms = learn_transforms(teacher, self.tiling, self.groups, threshold)

    def shrink(
        self,
        plane: np.ndarray,
        level: float,
        out: np.ndarray,
        pilot: np.ndarray | None = None,
        favour_sparse: bool = True,
    ) -> None:
        self.tiling.filter(plane, self.groups, self.transforms, level, out, pilot, favour_sparse)

    def follow(self, guide: np.ndarray, level: float, number: int, n_rounds: int) -> None:
        self.regroup(guide, guide, _REFINING_SEARCH)
        if number % _ROUNDS_A_LESSON == 4 and n_rounds - number > 4:
            self.learn(guide, _LEARNING_LEVEL * level)

    def smooth(self, plane: np.ndarray, level: float) -> None:
        self.shrink(plane, level, plane, favour_sparse=False)
