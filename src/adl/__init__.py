"""Learned sparse models: analysis dictionaries, K-SVD, classification and image restoration."""

# Our dependencies import these two, which Python refuses once the script has ended. Loaded now,
# they let a first call come from `atexit` or from a thread that outlives the script.
import concurrent.futures.process
import concurrent.futures.thread  # noqa: F401
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from adl._config import get_include as get_include
    from adl._config import show_config as show_config
    from adl._io.model_file import load as load
    from adl._io.model_file import save as save
    from adl.analysis.kernel import KernelADL as KernelADL
    from adl.analysis.learner import ADL as ADL
    from adl.analysis.patch.learner import PatchADL as PatchADL
    from adl.classify.adl import ADLClassifier as ADLClassifier
    from adl.classify.dpl import DPLClassifier as DPLClassifier
    from adl.classify.image.classifier import ImageClassifier as ImageClassifier
    from adl.classify.sparse_code import SparseCodeClassifier as SparseCodeClassifier
    from adl.classify.synthesis.dksvd import DKSVDClassifier as DKSVDClassifier
    from adl.classify.synthesis.dlsi import DLSIClassifier as DLSIClassifier
    from adl.classify.synthesis.fddl import FDDLClassifier as FDDLClassifier
    from adl.classify.synthesis.sdl import SDLClassifier as SDLClassifier
    from adl.classify.synthesis.src import SRCClassifier as SRCClassifier
    from adl.coding.analysis import analysis_encode as analysis_encode
    from adl.coding.basis_pursuit import basis_pursuit as basis_pursuit
    from adl.coding.bayesian import bayesian_pursuit as bayesian_pursuit
    from adl.coding.lasso import lasso as lasso
    from adl.coding.omp import omp as omp
    from adl.coding.sparse_coder import SparseCoder as SparseCoder
    from adl.synthesis.bayesian import BayesianKSVD as BayesianKSVD
    from adl.synthesis.ksvd import KSVD as KSVD
    from adl.synthesis.minibatch import MiniBatchKSVD as MiniBatchKSVD

# Names load on first use, so that a program pays only for what it calls.
_HOMES = {
    "ADL": "analysis.learner",
    "ADLClassifier": "classify.adl",
    "BayesianKSVD": "synthesis.bayesian",
    "DKSVDClassifier": "classify.synthesis.dksvd",
    "DLSIClassifier": "classify.synthesis.dlsi",
    "DPLClassifier": "classify.dpl",
    "FDDLClassifier": "classify.synthesis.fddl",
    "ImageClassifier": "classify.image.classifier",
    "KSVD": "synthesis.ksvd",
    "KernelADL": "analysis.kernel",
    "MiniBatchKSVD": "synthesis.minibatch",
    "PatchADL": "analysis.patch.learner",
    "SDLClassifier": "classify.synthesis.sdl",
    "SRCClassifier": "classify.synthesis.src",
    "SparseCodeClassifier": "classify.sparse_code",
    "SparseCoder": "coding.sparse_coder",
    "analysis_encode": "coding.analysis",
    "basis_pursuit": "coding.basis_pursuit",
    "bayesian_pursuit": "coding.bayesian",
    "get_include": "_config",
    "lasso": "coding.lasso",
    "load": "_io.model_file",
    "omp": "coding.omp",
    "save": "_io.model_file",
    "show_config": "_config",
}
_SUBMODULES = ("datasets", "image", "metrics", "plot")

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"adl.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'adl' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"adl.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_SUBMODULES])
