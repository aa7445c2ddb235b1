"""Classifiers built on sparse models."""
