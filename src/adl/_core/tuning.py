"""The crossovers between two ways of doing one job, which depend on the processor.

Either way gives the same result, up to rounding. ``python -m bench.tune`` measures each again.
"""
