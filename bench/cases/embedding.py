"""One sample at a time through the Cython API."""

import sys
from functools import cache, partial
from importlib import import_module

import adl
from bench.harness import Shape, Trial


@cache
def extension():
    import pyximport

    sys.path.append(adl.get_include())  # where pyximport looks for .pxd files
    pyximport.install(language_level=3)
    return import_module("bench.one_sample")


def trial(dtype):
    X, W = Shape(1000, 256, 300, 10, dtype).problem()
    built = extension()
    return Trial(lambda: built.encode(X, W, 10), floor=lambda: built.multiply(X, W))


CASES = {
    f"1000 calls of 1x256, 300 atoms, 10 kept, {dtype}": partial(trial, dtype)
    for dtype in ("float32", "float64")
}
