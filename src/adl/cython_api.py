"""Hands this processor's kernels to extensions that ``cimport adl.cython_api``."""

from adl._core import kernels

__pyx_capi__ = kernels.cython_api.__pyx_capi__
