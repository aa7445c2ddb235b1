"""The filter of method "adl": group the patches, learn dictionaries, shrink."""

from math import prod
from typing import Any

import numpy as np

from adl._core import kernels
from adl.image.filters.groups import Groups, Search, Shape, Tiling, cut, taper, window_offsets
from adl.image.filters.plane_noise import PlaneNoise, correlation
from adl.image.filters.rule import Rule
from adl.image.filters.transforms import (
    atom_deviations,
    class_normals,
    complete,
    directional_transforms,
    learn_transforms,
    pixel_offsets,
)
from adl.image.layout import count_axes, in_three_axes
from adl.image.settings import PATCH_SIDES, Settings

_LEAST_GROUPS = 700  # fewer teach too little to repay the time
_GRID_STEPS = 0.4302, 0.7549, 0.5698  # of the stride, by axis: successive grids lie far apart
_SHARED_NOISE_COST = 2.0  # in energies of a patch's noise, for a candidate that shares it all


def _learnable_patch(shape: Shape, side: int | Shape) -> Shape:
    sides = np.minimum(shape, side).tolist()
    if prod(sides) % 2:  # folding pairs the pixels
        sides[2 - int(np.argmax(sides[::-1]))] -= 1
    return tuple(sides)


class AnalysisFilter:
    """``regroup``, perhaps ``learn``, then ``shrink`` any planes; with ``missing``, near it.

    Planes are C-contiguous float32 of the given shape, with one to three axes. ``side`` is that
    of the patches, or in a volume their three sides, unless the settings bring atoms.
    """

    def __init__(
        self,
        shape: Shape,
        settings: Settings,
        missing: np.ndarray | None = None,
        side: int | Shape | None = None,
    ) -> None:
        self.n_axes, self.flat_axes = count_axes(shape), tuple(np.flatnonzero(np.equal(shape, 1)))
        self.shape = in_three_axes(tuple(n for n in shape if n > 1))
        self.learns = settings.atoms is None
        if settings.atoms is None:
            self.patch = _learnable_patch(self.shape, side or PATCH_SIDES[self.n_axes])
            start, self.normals = directional_transforms(self.patch), class_normals(self.patch)
        else:
            self.patch = in_three_axes((settings.side,) * self.n_axes)
            start, self.normals = complete(settings.atoms), np.zeros((1, 3), np.float32)
        wanted = None if missing is None else missing.reshape(self.shape)
        self.tiling = Tiling(self.shape, self.patch, wanted, settings.n_jobs)
        self.transforms = [start] * len(self.tiling.tiles)
        self.groups: list[Groups] = []
        self.n_grids = 0

    def _correlation(self, spectrum: np.ndarray, offsets: Any) -> np.ndarray:
        spectrum = spectrum.mean(axis=self.flat_axes)
        return correlation(spectrum.reshape(in_three_axes(spectrum.shape)), offsets)

    def regroup(
        self,
        guide: np.ndarray,
        teacher: np.ndarray,
        search: Search,
        noise: PlaneNoise | None = None,
    ) -> None:
        """Match patches in ``guide`` and class them in ``teacher``, on a new grid each time.

        Patches that share ``noise`` look alike but cannot cancel it, so they are kept apart.
        """
        search = self.tiling.fitted(search._replace(window=in_three_axes(search.window)))
        offsets = window_offsets(search.window)
        penalties = np.zeros([each.size for each in offsets], np.float32)
        if noise is not None and noise.spectrum is not None:
            shared = np.maximum(self._correlation(noise.spectrum, offsets), 0)
            penalties += _SHARED_NOISE_COST * prod(self.patch) * noise.sigma**2 * shared
        shift = [round(self.n_grids * step % 1 * search.stride) for step in _GRID_STEPS]
        self.n_grids += 1
        self.groups.clear()  # so that two sets are never held
        planes = [each.reshape(self.shape) for each in (guide, teacher)]
        self.groups = self.tiling.find_groups(
            planes[0], search, shift, penalties, planes[teacher is not guide], self.normals
        )

    def learn(self, teacher: np.ndarray, threshold: float) -> None:
        if self.learns and sum(len(each.labels) for each in self.groups) >= _LEAST_GROUPS:
            teacher = teacher.reshape(self.shape)
            self.transforms = learn_transforms(teacher, self.tiling, self.groups, threshold)

    def shrink(
        self,
        plane: np.ndarray,
        noise: PlaneNoise,
        rule: Rule,
        out: np.ndarray,
        pilot: np.ndarray | None = None,
        lead: np.ndarray | None = None,
    ) -> None:
        """Filter ``plane`` into ``out``, which may be the plane or the pilot."""
        planes = plane, pilot, lead, noise.levels
        inputs = [each if each is None else each.reshape(self.shape) for each in planes]
        covariance = None
        if noise.spectrum is not None:
            covariance = self._correlation(noise.spectrum, pixel_offsets(self.patch))

        def shrink_tile(tile: int) -> np.ndarray:
            (box, corners, labels), transforms = self.groups[tile], self.transforms[tile]
            return kernels.group_filter.shrink(
                *(each if each is None else cut(each, box) for each in inputs),
                corners,
                labels,
                *transforms,
                atom_deviations(transforms.analysis, covariance),
                taper(self.patch, rule.taper),
                noise.sigma,
                rule._asdict(),
            )

        self.tiling.average(self.groups, shrink_tile, plane, out)
