"""The unit of a surround's reach."""

BLOCK = 4  # pixels a side
