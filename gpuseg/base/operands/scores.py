"""The units of interpolated scores."""

MAX_SCORE = 1023  # times the weights within a site of 64 pixels, this is exact in float32
