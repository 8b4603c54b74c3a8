"""The small integers that pixel values become."""

LEVEL_BITS = 10  # sums of 32 x 32 squared levels fit in 32 bits
TOP_LEVEL = (1 << LEVEL_BITS) - 1
