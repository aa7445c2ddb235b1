"""Kernels of synthesis coding."""
