"""The tables and figures of both papers, rerun: python -m bench.reproduce"""
