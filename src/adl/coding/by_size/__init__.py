"""Quicker ways to the same codes, over very few or very many atoms."""
