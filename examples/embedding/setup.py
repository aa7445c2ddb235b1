import sys

from Cython.Build import cythonize
from setuptools import Extension, setup

import adl

openmp = ["-fopenmp"] if sys.platform == "linux" else []  # without it, prange is a plain loop
extension = Extension(
    "pipeline", ["pipeline.pyx"], extra_compile_args=openmp, extra_link_args=openmp
)
setup(ext_modules=cythonize(extension, include_path=[adl.get_include()]), py_modules=[])
