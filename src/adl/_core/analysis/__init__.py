"""Kernels of analysis coding: a product, then a threshold."""
