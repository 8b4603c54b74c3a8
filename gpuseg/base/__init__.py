"""What every layer shares: arrays, windows, limits, sources, label streams and threads."""
