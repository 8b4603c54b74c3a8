"""The driver for both backends: sample, fit, then label tile by tile."""
