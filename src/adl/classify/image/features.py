"""The features of ``ImageClassifier``'s training images under each candidate's settings."""

import copy
from dataclasses import dataclass, field

import numpy as np

from adl._core.threads.parallel import for_each
from adl._estimator.progress import progress_bar
from adl._estimator.validation import check_memory, read_rows, working_dtype
from adl.analysis.patch.learner import PatchADL, count_features
from adl.classify.image.distortions import COPIES, with_copies
from adl.classify.image.search import Settings
from adl.classify.image.thumbnails import Thumbnails

_ATOM_BOUNDS = 16, 96
_FEATURE_BUDGETS = 7700, 24_000  # with many samples, each costs the square of the features
_KERNEL_BUDGET = 4e11  # with few, all cost samples^2 x features


@dataclass
class TrainingFeatures:
    """Candidates share dictionaries where they can.

    Coders are copies of ``template``, with ``n_atoms`` atoms or else as many as the head affords.
    """

    images: np.ndarray
    template: PatchADL
    n_atoms: int | None
    thumbnails: Thumbnails
    warps: np.ndarray
    learned: dict[tuple, PatchADL] = field(default_factory=dict)

    def coder(self, settings: Settings) -> PatchADL:
        coder = copy.copy(self.template)
        coder.scale, coder.grid, coder.intensity = settings.scale, settings.grid, settings.intensity
        coder.n_components = self.n_atoms or self._affordable_atoms(coder, settings)
        key = settings.intensity, settings.scale, coder.n_components
        if key not in self.learned:
            self.learned[key] = coder._fit_checked(self.images)
        return copy.copy(self.learned[key]).set_params(grid=settings.grid)

    def describe(self, settings: Settings, rows: np.ndarray, verbose: bool = False) -> np.ndarray:
        """For these images and their copies: codes, thumbnail, and a spare column for the head."""
        coder = self.coder(settings)
        n_codes = coder._n_features_out
        shape = (len(rows), COPIES[settings.distortion], n_codes + len(self.thumbnails.mean) + 1)
        check_memory(shape, np.float32, "The features")
        features = np.empty(shape, np.float32)

        def fill(chunk: slice) -> int:
            originals = read_rows(self.images, rows[chunk], working_dtype(self.images), None)
            block = with_copies(originals, settings.distortion, self.warps[rows[chunk]])
            target = features[chunk].reshape(len(block), -1)
            coder._write_features(block, target[:, :n_codes])
            target[:, n_codes:-1] = self.thumbnails.for_training(block)
            return len(originals)

        with progress_bar(len(rows), "Coding", verbose, "image") as bar:
            for_each(fill, coder._chunks(len(rows)), coder.n_jobs, bar.update)
        return features.reshape(-1, shape[2])

    def _affordable_atoms(self, coder: PatchADL, settings: Settings) -> int:
        n_rows = len(self.images) * COPIES[settings.distortion]
        budget = np.clip(_KERNEL_BUDGET / n_rows**2, *_FEATURE_BUDGETS)
        each = count_features(coder._plan(self.images.shape[1:]), 1, coder.grid, coder.n_levels)
        return int(np.clip(budget / each // 8 * 8, *_ATOM_BOUNDS))
