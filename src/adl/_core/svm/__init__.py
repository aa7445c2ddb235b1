"""Kernels of the support vector machine."""
