"""Measuring an image's noise."""
