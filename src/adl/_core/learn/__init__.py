"""Kernels that update atoms."""
