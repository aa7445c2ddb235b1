"""Benchmarks. Each is written once, in cases/, for `make bench`, pytest-benchmark and asv."""
