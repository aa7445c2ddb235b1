"""Where the package is, and how it runs here."""

import platform
from importlib.metadata import version
from pathlib import Path


def get_include() -> str:
    """Return the folder to put on Cython's include path for ``cimport adl.cython_api``."""
    return str(Path(__file__).parents[1])


def show_config() -> None:
    """Print the versions, instruction set, thread count and BLAS libraries in use."""
    from threadpoolctl import threadpool_info

    from adl._core import kernels
    from adl._core.threads.budget import thread_count

    print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}")
    for package in ("adl-learn", "numpy", "scipy", "scikit-learn"):
        print(f"{package} {version(package)}")
    print(f"instruction set: {kernels.INSTRUCTION_SET} (usable: {', '.join(kernels.USABLE)})")
    print(f"threads: {thread_count(None)}")
    for pool in threadpool_info():
        if pool["user_api"] == "blas":
            print(f"BLAS: {pool['internal_api']} {pool['version']} {pool.get('architecture', '')}")
