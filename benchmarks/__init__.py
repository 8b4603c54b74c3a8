"""Benchmarks, and the check of a real GPU. Run them from the checkout with `python -m`."""
