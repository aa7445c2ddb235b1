"""Inpainting, sensing and deblurring: one loop, and an operator for each."""
