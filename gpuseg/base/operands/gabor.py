"""The limits of complex filters and of their magnitudes."""

MAX_FILTERS = 8  # that the kernel keeps in registers
MAX_SIZE = 34  # of a filter's side, which the kernel's shared memory has room for
FILTER_SUM = 1 << 13  # the most that a filter's weights add up to, signs apart: sums stay exact
MAGNITUDE_SHIFT = 11  # so a magnitude has two bits more than the plane
MAX_MAGNITUDE = (1 << 13) - 1  # four of them add up in int16
