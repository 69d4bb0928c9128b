"""Benchmarks. Run each from the checkout, as `python -m benchmarks.NAME --help` describes."""
