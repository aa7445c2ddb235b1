"""Sparse coding with a fixed dictionary."""
