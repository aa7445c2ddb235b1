"""Analysis dictionaries learned on patches, and their codes pooled over an image."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from adl._core import kernels
from adl._core.threads.parallel import for_each, map_tasks, row_chunks
from adl._estimator.base import Transformer, fitting, parameters
from adl._estimator.image_input import ImageEstimator
from adl._estimator.iteration import Callback, iterate, side_by_side
from adl._estimator.progress import progress_bar
from adl._estimator.validation import (
    Seed,
    as_generator,
    check_integer,
    check_memory,
    check_number,
    check_option,
    working_dtype,
)
from adl._numeric.starting_atoms import random_atoms
from adl.analysis.learner import ADL
from adl.analysis.patch.pooling import coarsen, windows, write_roots
from adl.analysis.patch.views import PIXEL_COST, View, check_images, sample_patches, unit_range
from adl.analysis.patch.whitening import Whitened, whiten

MAX_PATCH_SIZE = 32
_CHUNK_COST = 1.5e8  # enough to hide the Python around the kernel
_ATOM_COST = 40  # of selecting and pooling a score


@parameters
class PatchADL(ImageEstimator, Transformer):
    """Image features from analysis dictionaries learned on patches.

    Each patch x loses its mean, is divided by its contrast and is whitened. ``ADL`` (Shekhar,
    Patel and Chellappa, 2014) learns W to minimise ``|Wx - z|^2`` over sparse z. An image's
    features are the square roots of the positive and negative parts of z, averaged in Gaussian
    windows, scaled to length one. They do not change with the image's brightness or contrast.

    Parameters
    ----------
    n_components : int
        Atoms in each dictionary.
    n_nonzero_coefs : int, optional
        Scores kept for each patch; by default a third of the atoms.
    patch_size : int or sequence of int
        Sides of the patches, from 2 to 32. There is one dictionary for each size and scale.
    scale : float or sequence of float
        Factors of at least 1 by which images are shrunk first.
    grid : int
        Pool in about ``grid`` x ``grid`` windows, laid out to suit the image's proportions.
    n_levels : int
        Also pool on this many grids in all, each half as fine as the last.
    intensity : {"linear", "log"}
        The logarithm turns uneven lighting into an offset, which patches lose.
    n_patches : int
        Patches sampled to learn each dictionary.
    max_iter : int
        Most passes of learning; 0 leaves the atoms random.
    tol : float
        As in ``ADL``, for the dictionaries together.
    image_shape : tuple, optional
        (height, width) or (height, width, channels), to accept images flattened into rows.
    random_state : int, Generator or RandomState, optional
    n_jobs : int, optional
        Threads; by default all usable cores.
    verbose : bool
        Show a progress bar.
    callback : callable, optional
        Called with the usable model after each pass of ``fit``. A true result stops the fit.

    Attributes
    ----------
    components_ : ndarray of shape (n_dictionaries * n_components, side * side * channels)
        Atoms as filters on pixels, whitening included. Smaller ones fill the top left corner of
        the largest side.
    views_ : ndarray of shape (n_dictionaries, 3)
        Each dictionary's patch side, and the height and width of the images that it sees.
    contrast_floors_ : ndarray of shape (n_dictionaries,)
        Added to a patch's variance before dividing by its root.
    objective_ : ndarray of shape (n_iter_,)
        The dictionaries' summed objective after each pass.
    n_iter_ : int
    image_shape_ : tuple
        (height, width, channels).
    """

    _saved = "views_ contrast_floors_"

    n_components: int = 64
    _: KW_ONLY
    n_nonzero_coefs: int | None = None
    patch_size: int | Sequence[int] = (4, 7)
    scale: float | Sequence[float] = 1
    grid: int = 4
    n_levels: int = 2
    intensity: str = "linear"
    n_patches: int = 10_000
    max_iter: int = 20
    tol: float = 1e-4
    image_shape: tuple[int, ...] | None = None
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False
    callback: Callback = None

    @fitting
    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn from images of shape (n_images, height, width[, channels])."""
        images = self._check_input(X, reset=True)
        check_images(images, self.n_jobs)
        return self._fit_checked(images)

    def _fit_checked(self, images: np.ndarray) -> Self:
        self.image_shape_, self.n_features_in_ = images.shape[1:], images[0].size
        views = self._plan(self.image_shape_)
        rng = as_generator(self.random_state)
        seeded = list(zip(views, rng.integers(2**31 - 1, size=len(views)), strict=True))
        started = map_tasks(lambda task: self._start(images, *task), seeded, self.n_jobs)
        self.views_ = np.array([view[:3] for view in views])
        self.contrast_floors_ = np.array([sample.contrast_floor for _, sample in started])

        def record() -> None:
            side, channels = max(view.side for view in views), images.shape[3]
            atoms = np.zeros((len(views), self.n_components, side, side, channels))
            for own, view, (learner, sample) in zip(atoms, views, started, strict=True):
                filters = (
                    learner.components_ if self.max_iter else learner.init
                ) @ sample.whitening
                own[:, : view.side, : view.side] = filters.reshape(
                    -1, view.side, view.side, channels
                )
            self.components_ = atoms.reshape(-1, atoms[0, 0].size).astype(working_dtype(images))

        if self.max_iter:
            passes = [learner._passes(sample.patches) for learner, sample in started]
            return iterate(self, side_by_side(passes, record, self.n_jobs))
        record()
        self.objective_, self.n_iter_ = np.zeros(0), 0
        return self

    def _plan(self, image_shape: tuple[int, ...]) -> list[View]:
        """Check the parameters, and list the dictionaries that they ask for."""
        check_integer(self.n_components, "n_components")
        check_integer(self._sparsity, "n_nonzero_coefs", high=self.n_components)
        check_integer(self.grid, "grid")
        check_integer(self.n_levels, "n_levels")
        check_integer(self.n_patches, "n_patches")
        check_integer(self.max_iter, "max_iter", low=0)
        check_option(self.intensity, "intensity", ("linear", "log"))
        sides = [
            check_integer(side, "patch_size", low=2, high=MAX_PATCH_SIZE)
            for side in _listed(self.patch_size)
        ]
        scales = [check_number(scale, "scale") for scale in _listed(self.scale)]
        if min(scales) < 1:
            raise ValueError(f"scale must be at least 1, not {self.scale!r}.")
        height, width, channels = image_shape
        check_memory((self.n_patches, max(sides) ** 2 * channels), np.float64, "The patches")
        return [
            View(side, max(1, round(height / scale)), max(1, round(width / scale)), self.intensity)
            for scale in scales
            for side in sides
        ]

    @property
    def _sparsity(self) -> int:
        given = self.n_nonzero_coefs
        return max(1, self.n_components // 3) if given is None else given

    def _start(self, images: np.ndarray, view: View, seed: int) -> tuple[ADL, Whitened]:
        """One dictionary's learner, and the patches that it learns from."""
        rng = np.random.default_rng(seed)
        sample = whiten(sample_patches(images, view, self.n_patches, rng), self.n_jobs)
        start = random_atoms(self.n_components, sample.patches.shape[1], rng)
        return ADL(n_nonzero_coefs=self._sparsity, init=start, n_jobs=self.n_jobs), sample

    def _transform(self, X: np.ndarray) -> np.ndarray:
        shape, dtype = (len(X), self._n_features_out), working_dtype(X)
        check_memory(shape, dtype, "The features")
        features = np.empty(shape, dtype)

        def fill(rows: slice) -> int:
            self._write_features(X[rows], features[rows])
            return rows.stop - rows.start

        with progress_bar(len(X), "Coding", self.verbose, "image") as bar:
            for_each(fill, self._chunks(len(X)), self.n_jobs, bar.update)
        return features

    @property
    def _views(self) -> list[View]:
        return [
            View(side, height, width, self.intensity)
            for side, height, width in self.views_.tolist()
        ]

    @property
    def _n_features_out(self) -> int:
        return count_features(self._views, self.n_components, self.grid, self.n_levels)

    def _chunks(self, n_images: int) -> list[slice]:
        size, channels = math.prod(self.image_shape_), self.image_shape_[2]
        cost = PIXEL_COST * size + self.n_components * sum(
            height * width * (side**2 * channels + _ATOM_COST)
            for side, height, width in self.views_.tolist()
        )
        rows = max(1, int(_CHUNK_COST / cost))
        return row_chunks(n_images, cost, 24 * size + 8 * self._n_features_out, rows)

    def _write_features(self, images: np.ndarray, out: np.ndarray) -> None:
        """Describe one chunk of images, in the precision of ``out``."""
        views, dtype = self._views, out.dtype
        side, channels = max(view.side for view in views), images.shape[3]
        atoms = self.components_.reshape(len(views), self.n_components, side, side, channels)
        grids = [view.grids(self.grid, self.n_levels) for view in views]
        length, start = sum(map(len, grids)) ** -0.5, 0
        block, seen = unit_range(images), {}
        for view, own, floor, levels in zip(
            views, atoms, self.contrast_floors_, grids, strict=True
        ):
            if (size := (view.height, view.width)) not in seen:
                seen[size] = view.standardise(block, dtype)
            filters = np.ascontiguousarray(own[:, : view.side, : view.side], dtype)
            weights = (windows(*axis, dtype) for axis in zip(size, levels[0], strict=True))
            sums = kernels.patch_pooling.pool_codes(
                seen[size], filters, self._sparsity, floor, *weights
            )
            sums = sums.reshape(*sums.shape[:3], -1).swapaxes(1, 2)
            for level in levels:
                sums = coarsen(sums, *level)
                write_roots(sums, length, out[:, start : start + sums[0].size])
                start += sums[0].size


def count_features(views: list[View], n_atoms: int, grid: int, n_levels: int) -> int:
    return 2 * n_atoms * sum(math.prod(own) for view in views for own in view.grids(grid, n_levels))


def _listed(value: Any) -> list:
    several = isinstance(value, list | tuple | range) or np.ndim(value) == 1
    return list(value) if several and len(value) else [value]
