"""Classifiers that code samples over a synthesis dictionary."""
