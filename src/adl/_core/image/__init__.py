"""Kernels of restoration."""
