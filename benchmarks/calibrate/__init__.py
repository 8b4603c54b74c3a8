"""Fits the weights of the hybrid's decisions. Run `python -m benchmarks.calibrate --help`."""
